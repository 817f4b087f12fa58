#pragma once

#include <optional>
#include <span>
#include <vector>

#include "kinema/preprocessing/pipeline.hpp"

// The pipeline's last step. Motions are in the coordinates of `chart`, optionally followed by their
// velocities. Events refer to its columns.
namespace kinema::internal {

/// `preprocess` without `run_event_alignment`. It is defined with the pipeline.
PreprocessedData run_steps_before_events(std::span<const Trajectory> recordings,
                                         const PreprocessingOptions& options);

/// Adds a placeholder event to `data.timeline` for each analogue gripper.
void add_gripper_columns(PreprocessedData& data, const PreprocessingOptions& options);

/// The coordinates of the columns that are discrete or have events.
std::vector<Index> list_event_coordinates(const EventTimeline& timeline, const Chart& chart);

/// Completes `data.timeline`, which has only its columns, from the demonstrations, aligns them
/// on it if `options` say so, and replaces each discrete column by its initial value. Throws
/// `InvalidInput` if demonstrations that are to be aligned differ in a discrete column's switches.
void run_event_alignment(PreprocessedData& data, const PreprocessingOptions& options);

/// Warps the times of `motion` so that the events that it shares with `timeline` have their
/// normalised times there. The warp has a continuous slope, and keeps both ends. It also
/// keeps `interval` wherever the events allow that.
void align_to_timeline(Trajectory& motion, const EventTimeline& timeline, const Chart& chart,
                       std::optional<MotionInterval> interval, bool has_velocities = false);

/// Replaces each discrete column of `motion` by its initial value, and its velocity by zero.
void flatten_discrete_columns(Trajectory& motion, std::span<const DiscreteColumn> columns,
                              const Chart& chart, bool has_velocities = false);

}  // namespace kinema::internal
