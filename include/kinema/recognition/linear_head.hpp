#pragma once

#include "kinema/recognition/encoder.hpp"

namespace kinema {

/// An affine map from features to class scores or regression outputs.
struct LinearHead {
  Matrix weights;  ///< (output, feature)
  Vector biases;   ///< One for each output.

  /// Throws `InvalidInput` unless the parameters are finite and have this shape.
  void validate(Index output_count, Index feature_count) const;

  /// (example, output), from `features` (example, feature).
  [[nodiscard]] Matrix compute_scores(const Matrix& features) const;
  /// (series, output). Encodes in blocks, so the full feature matrix is never stored.
  [[nodiscard]] Matrix compute_scores(const Encoder& encoder,
                                      std::span<const Trajectory> series) const;
};

/// Converts each row of scores to log-probabilities.
Matrix log_softmax(Matrix scores);

}  // namespace kinema
