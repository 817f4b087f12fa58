#pragma once

#include <span>
#include <string>
#include <vector>

#include "kinema/primitives/promp.hpp"
#include "primitives/learning/compressed_recording.hpp"
#include "primitives/training_data.hpp"

namespace kinema::internal {

/// The input of the fit that gave a ProMP, which `add_demonstrations` extends and fits again. Its
/// size does not depend on the recordings' sample rate.
struct TrainingState {
  /// The number of samples of a demonstration that the basis selection reads.
  static constexpr Index min_length = 400;

  std::vector<CompressedRecording> recordings{};  ///< Their glitches are missing values.
  std::vector<std::string> names{};               ///< Of all their columns, or none.
  FitOptions options{};                           ///< Without `source_names`.
  /// The learned model's `weight_mean`. A model with another one has been modified since.
  Matrix model_weights{};
};

/// Sets the training state of `model`, which was learned from `data` with `options`. `indices`
/// selects its recordings in `data.input`.
void attach_training_state(ProMP::Parameters& model, const TrainingData& data,
                           const FitOptions& options, std::span<const Index> indices);

/// The training state of `model`, or null if it has none or was modified after learning.
const TrainingState* get_training_state(const ProMP::Parameters& model);

}  // namespace kinema::internal
