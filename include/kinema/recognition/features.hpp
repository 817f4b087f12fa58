#pragma once

#include <cstdint>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "kinema/core/trajectory.hpp"
#include "kinema/paths/augmentation.hpp"
#include "kinema/paths/group.hpp"

namespace kinema {

enum class Transform { signature, log_signature, development };

/// Throws `InvalidInput` unless `name` is `signature`, `log-signature` or `development`.
Transform parse_transform(std::string_view name);

/// A fixed feature map. Nothing is fitted, so the results of separate calls are comparable.
struct FeatureOptions {
  Transform transform = Transform::signature;
  Augmentation augmentation{};

  Index depth = 3;  ///< Of the signature or log-signature.

  // The arguments of `Generators::random`, for a development.
  Group group = Group::so;
  Index matrix_size = 8;
  Index channels = 1;
  double scale = 1.0;
  std::uint64_t seed = 0;
};

/// (series, feature). Missing values are interpolated linearly, and time is in seconds from each
/// series' start. A complex entry takes two columns.
Matrix compute_features(std::span<const Trajectory> series, const FeatureOptions& options);

/// The number of features for series of this dimension. It may exceed the range of `Index`.
double count_features(Index dimension, const FeatureOptions& options);

/// The names of the features, from the names of the series' dimensions: `S(x y)` in a signature,
/// `L(x y)` in a log-signature, and `D(channel row column)` in a development.
std::vector<std::string> make_feature_names(std::vector<std::string> dimensions,
                                            const FeatureOptions& options);

}  // namespace kinema
