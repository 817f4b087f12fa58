#pragma once

#include "kinema/recognition/encoder.hpp"

namespace kinema::recognition {

/// Weights `WindowFeatures` by the leave-one-out errors of ridge regressions on parts of them: one
/// factor for each combination of a view and a pooling, and one for each band of window widths.
/// `means` and `gains` are rows that standardise `features`. The weights multiply `gains`, and
/// preserve the mean squared norm of a row. Other kinds of features are left unweighted.
void weight_feature_groups(const Encoder& encoder, const Matrix& features, const Matrix& targets,
                           const Vector& sample_weights, const Matrix& means, Matrix& gains);

}  // namespace kinema::recognition
