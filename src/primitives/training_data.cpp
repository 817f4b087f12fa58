#include "primitives/training_data.hpp"

#include <algorithm>

#include "kinema/core/require.hpp"
#include "preprocessing/demonstrations.hpp"
#include "preprocessing/events/event_alignment.hpp"
#include "primitives/learning/event_timing.hpp"

namespace kinema {
namespace {

constexpr Index min_selected_basis_size = 20;
// The dwell around an event needs a small local error, which the mean squared error hardly shows.
// An analogue gripper's swings show in that error, but a discrete column's switches do not.
constexpr Index min_gripper_basis_size = 40;
constexpr Index min_discrete_basis_size = 56;

}  // namespace

PreprocessingOptions FitOptions::get_preprocessing_options() const {
  return {.with_velocities = with_velocities,
          .rotations = rotations,
          .remove_glitches = remove_glitches,
          .cyclic = cyclic,
          .rough_period = rough_period,
          .already_cut = already_cut,
          .trim = trim,
          .align = align,
          .events = events,
          .source_names = source_names};
}

internal::TrainingData internal::preprocess_demonstrations(
    std::span<const Trajectory> demonstrations, const FitOptions& options) {
  require(options.max_iterations > 0, "{} must be >= 1, got {}", OptionReference{"max_iterations"},
          options.max_iterations);
  require(options.tolerance >= 0, "{} must be >= 0, got {}", OptionReference{"tolerance"},
          options.tolerance);
  const Basis basis(options.n_basis.value_or(min_selected_basis_size),
                    options.cyclic ? Basis::Kind::von_mises : Basis::Kind::gaussian);
  const Phase phase = options.phase.with_cyclic(options.cyclic);
  const PreprocessingOptions preprocessing = options.get_preprocessing_options();
  TrainingData data{run_steps_before_events(demonstrations, preprocessing), options, basis, phase};
  std::vector<Vector> recorded_times;
  for (const Trajectory& demonstration : data.demonstrations()) {
    recorded_times.push_back(normalize_times(demonstration));
  }
  run_event_alignment(data, preprocessing);
  if (data.steps.align_events && data.timeline.discrete_columns.empty()) {
    data.event_warps = measure_event_warps(recorded_times, data.demonstrations(), phase);
  }
  if (!options.n_basis && data.steps.align_events) {
    data.basis = basis.with_size(data.timeline.discrete_columns.empty() ? min_gripper_basis_size
                                                                        : min_discrete_basis_size);
  }
  data.phase = phase.with_duration(compute_mean_duration(data.demonstrations()))
                   .with_timed(std::ranges::any_of(demonstrations, &Trajectory::is_timed));
  if (const Matrix& context = options.context; data.steps.cut_cycles && context.size() > 0) {
    require(context.rows() == std::ssize(demonstrations),
            "there are {} recordings but {} rows of context", demonstrations.size(),
            context.rows());
    data.options.context = context(data.recording_indices, Eigen::seqN(0, context.cols()));
  }
  return data;
}

}  // namespace kinema
