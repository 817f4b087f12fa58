#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <variant>

#include "kinema/core/random.hpp"
#include "kinema/paths/generators.hpp"
#include "kinema/paths/path_batch.hpp"
#include "kinema/recognition/series_preparation.hpp"
#include "kinema/recognition/window_features.hpp"

namespace kinema {

/// The entries of a path's developments as a real feature vector, computed in single precision.
/// For a complex group, real and imaginary parts are interleaved in features and generators.
struct DevelopmentFeatures {
  Group group;
  GeneratorShape shape;
  Vector generators;  ///< (channels, d, m, m), flattened. Projected onto the algebra when used.

  /// Random generators whose scales are log-spaced over the channels.
  static DevelopmentFeatures random(Group group, GeneratorShape shape, Random& random);

  [[nodiscard]] Index feature_count() const;

  /// Throws `InvalidInput` unless the generators are finite and match `group` and `shape`.
  void validate() const;

  /// (path, feature)
  [[nodiscard]] Matrix compute_features(const PathBatch<float>& paths) const;

  /// Backpropagates `cotangents`, a gradient with respect to `features`, to `generators`.
  [[nodiscard]] Vector compute_gradient(const PathBatch<float>& paths, const Matrix& features,
                                        const Matrix& cotangents) const;
};

/// The terms of the path's truncated signature.
struct SignatureFeatures {
  Index depth;
};

struct EncoderOptions {
  /// Use the signature instead of random developments.
  bool signature = false;
  /// The number of random developments. Default: 384, or 192 above 4,000 series.
  std::optional<Index> channels{};
  /// The signature's depth. Default: the largest up to 6 with at most about 4,000 terms.
  std::optional<Index> depth{};
  std::uint64_t seed = 0;
};

/// Maps each series, of any length and timing, to a feature vector. Fitting needs no labels.
class Encoder {
 public:
  using Features = std::variant<WindowFeatures, DevelopmentFeatures, SignatureFeatures>;

  /// Throws `InvalidInput` unless both arguments are valid and have the same dimension.
  Encoder(SeriesPreparation preparation, Features features);

  static Encoder fit(std::span<const Trajectory> series, const EncoderOptions& options = {});

  /// (series, feature). Error messages count the series from `first_index`.
  [[nodiscard]] Matrix encode(std::span<const Trajectory> series, Index first_index = 0) const;

  [[nodiscard]] Index feature_count() const;
  [[nodiscard]] const SeriesPreparation& preparation() const { return preparation_; }
  [[nodiscard]] const Features& features() const { return features_; }

 private:
  [[nodiscard]] Matrix encode_block(std::span<const Trajectory> series, Index first_index) const;

  SeriesPreparation preparation_;
  Features features_;
};

}  // namespace kinema
