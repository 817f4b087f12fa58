#include "primitives/learning/training_state.hpp"

#include <algorithm>
#include <limits>
#include <memory>
#include <optional>
#include <ranges>
#include <utility>

#include "kinema/core/interrupt.hpp"

namespace kinema::internal {

void attach_training_state(ProMP::Parameters& model, const TrainingData& data,
                           const FitOptions& options, std::span<const Index> indices) {
  constexpr Index samples_per_weight = 4;
  const Index length = std::max(TrainingState::min_length, samples_per_weight * model.basis.size());
  TrainingState state{.options = options, .model_weights = model.weight_mean};
  state.options.source_names.clear();
  for (const auto& [position, index] : std::views::enumerate(indices)) {
    check_interrupt();
    const Trajectory& recording = data.input[index];
    if (!recording.names.empty()) {
      state.names = recording.names;
    }
    std::optional<Trajectory> masked;
    for (const Glitch& glitch :
         std::ranges::equal_range(data.glitches, index, {}, &Glitch::demonstration)) {
      if (!masked) {
        masked = recording;
      }
      masked->values(glitch.row, glitch.column) = std::numeric_limits<double>::quiet_NaN();
    }
    // `length` applies to what is left after trimming, or to each cycle.
    const std::vector<Index>& sources = data.recording_indices;
    const Index motion =
        data.steps.cut_cycles ? std::ranges::find(sources, index) - sources.begin() : position;
    const std::span motions = data.demonstrations();
    const Index motion_length = motions[motion < std::ssize(motions) ? motion : 0].length();
    state.recordings.push_back(
        compress_recording(masked ? *masked : recording,
                           std::max(length, length * recording.length() / motion_length)));
  }
  model.training_state = std::make_shared<const TrainingState>(std::move(state));
}

const TrainingState* get_training_state(const ProMP::Parameters& model) {
  const TrainingState* state = model.training_state.get();
  if (state == nullptr) {
    return nullptr;
  }
  const FitOptions& options = state->options;
  const Matrix& weights = model.weight_mean;
  const bool is_current = model.constraints.empty() && model.weight_covariance.n_pins() == 0 &&
                          options.frames.empty() == (model.frames == nullptr) &&
                          (options.context.size() > 0) == (model.context.size() > 0) &&
                          options.with_velocities == (model.velocity_noise.size() > 0) &&
                          state->model_weights.rows() == weights.rows() &&
                          state->model_weights.cols() == weights.cols() &&
                          state->model_weights == weights;
  return is_current ? state : nullptr;
}

}  // namespace kinema::internal
