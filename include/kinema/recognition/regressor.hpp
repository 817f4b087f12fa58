#pragma once

#include "kinema/recognition/encoder.hpp"
#include "kinema/recognition/linear_head.hpp"

namespace kinema {

/// A linear regression model on an encoder's features.
class Regressor {
 public:
  /// Throws `InvalidInput` unless `head` matches the encoder's feature count.
  Regressor(Encoder encoder, LinearHead head);

  /// Ridge regression, with a cross-validated penalty. `targets` is (series, output).
  /// `sample_weight` is as in `TrainingOptions`.
  static Regressor fit(std::span<const Trajectory> series, const Matrix& targets,
                       const EncoderOptions& options = {}, const Vector& sample_weight = {});

  /// (series, output)
  [[nodiscard]] Matrix predict(std::span<const Trajectory> series) const;

  [[nodiscard]] const Encoder& encoder() const { return encoder_; }
  [[nodiscard]] const LinearHead& head() const { return head_; }

 private:
  Encoder encoder_;
  LinearHead head_;
};

}  // namespace kinema
