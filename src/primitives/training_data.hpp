#pragma once

#include <optional>
#include <span>
#include <string>

#include "kinema/preprocessing/pipeline.hpp"
#include "kinema/primitives/basis.hpp"
#include "kinema/primitives/fit_options.hpp"

namespace kinema::internal {

/// The input of any primitive's learning.
struct TrainingData : PreprocessedData {
  FitOptions options;  ///< If recordings were cut, `context` has a row for each cycle.
  Basis basis;         ///< Its size is a lower bound unless `options.n_basis` is set.
  Phase phase;         ///< With the demonstrations' mean duration.
  /// Set once gaps in time are interpolated. It describes one that is too long for the basis, if
  /// any.
  std::optional<std::string> unresolved_gap{};
  /// (demonstration, point): the phase to which the alignment on events moved each of the
  /// `PointwiseMoments`' phases. It is empty without that alignment, and with a discrete column,
  /// whose switches fix the timing of every sample.
  Matrix event_warps{};
  /// Whether to cross-validate the prior and to summarise the fit. Otherwise the prior is the
  /// default one.
  bool should_validate = true;

  /// Without those of the velocities.
  [[nodiscard]] Index count_coordinates() const {
    return demonstrations()[0].dimension() / (options.with_velocities ? 2 : 1);
  }
};

TrainingData preprocess_demonstrations(std::span<const Trajectory> demonstrations,
                                       const FitOptions& options);

/// Checks that the mean motion with `weights`, as (coordinate, basis function), stays near the
/// range of the demonstrations. If it does not and they have gaps in time, this interpolates those
/// and returns the data to fit instead. Throws `InvalidInput` if there is no gap to repair and the
/// motion is far outside.
[[nodiscard]] std::optional<TrainingData> check_fitted_range(const TrainingData& data,
                                                             const Basis& basis,
                                                             const Matrix& weights);

}  // namespace kinema::internal
