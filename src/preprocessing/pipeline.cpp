#include "kinema/preprocessing/pipeline.hpp"

#include <algorithm>
#include <cmath>
#include <map>
#include <ranges>
#include <set>
#include <utility>

#include "core/statistics.hpp"
#include "geometry/chart_fit.hpp"
#include "kinema/core/require.hpp"
#include "kinema/core/text.hpp"
#include "kinema/primitives/cycles.hpp"
#include "kinema/primitives/preparation.hpp"
#include "preprocessing/cycles/closure.hpp"
#include "preprocessing/demonstrations.hpp"
#include "preprocessing/events/event_alignment.hpp"
#include "preprocessing/events/event_columns.hpp"
#include "preprocessing/events/transitions.hpp"
#include "preprocessing/glitches.hpp"
#include "preprocessing/idle_time.hpp"
#include "preprocessing/rotations/rotation_detection.hpp"

namespace kinema {
namespace {

using namespace internal;

void validate_options(const PreprocessingOptions& options) {
  require(options.cyclic || !(options.rough_period || options.already_cut),
          "{} is for a cyclic model only, and requires {}",
          OptionReference{options.rough_period ? "rough_period" : "already_cut"},
          OptionReference{"cyclic", "true"});
  require(!(options.rough_period && options.already_cut), "{} cannot be combined with {}",
          OptionReference{"rough_period"}, OptionReference{"already_cut", "true"});
  require(!(options.align && options.with_velocities),
          "{} cannot be combined with {}: aligning changes the times, which invalidates recorded "
          "velocities; learn from the positions alone",
          OptionReference{"align", "true"}, OptionReference{"with_velocities", "true"});
}

// The least-squares ratio of displacement to integrated velocity, if the two are clearly
// proportional. Sums over segments average out the noise.
std::optional<double> estimate_velocity_gain(const Trajectory& motion, Index column) {
  constexpr Index segment_count = 16;
  if (motion.length() < segment_count) {
    return std::nullopt;
  }
  const auto position = motion.values.col(column);
  const auto velocity = motion.values.col(motion.dimension() / 2 + column);
  Vector displacements = Vector::Zero(segment_count);
  Vector integrals = Vector::Zero(segment_count);
  for (Index row = 1; row < motion.length(); ++row) {
    const double step = position[row] - position[row - 1];
    const double area =
        (velocity[row] + velocity[row - 1]) / 2 * (motion.times[row] - motion.times[row - 1]);
    if (!std::isnan(step + area)) {
      const Index segment = row * segment_count / motion.length();
      displacements[segment] += step;
      integrals[segment] += area;
    }
  }
  const double product = displacements.dot(integrals);
  // With fewer than four moving segments, the two can be proportional by chance.
  if (displacements.count() < 4 ||
      std::abs(product) <= 0.95 * displacements.norm() * integrals.norm()) {
    return std::nullopt;
  }
  return product / integrals.squaredNorm();
}

// Rejects velocities, in the second half of the columns, that are proportional to the positions'
// derivative with a gain other than 1, as with a wrong sample rate or unit.
void validate_velocity_scale(std::span<const Trajectory> demonstrations) {
  for (const auto& [index, demonstration] : std::views::enumerate(demonstrations)) {
    std::vector<double> gains;
    for (Index column = 0; column < demonstration.dimension() / 2; ++column) {
      if (const auto gain = estimate_velocity_gain(demonstration, column)) {
        gains.push_back(*gain);
      }
    }
    const double median_gain =
        gains.empty() ? 1 : compute_quantile(gains, 0.5, QuantileMethod::inverted_cdf);
    require(median_gain > 0.8 && median_gain < 1.25,
            "demonstration {}: over its {:.6g} s, the positions move {:.3g} times as far as the "
            "integrated velocities, expected 0.8 to 1.25; check its times or sample rate, and that "
            "the velocities are in position units per second",
            index, demonstration.duration(), median_gain);
  }
}

// Calls `visit` with each class's recordings and their indices. Without labels there is one class,
// and no indices.
void for_each_class(std::span<const Trajectory> recordings, std::span<const std::string> labels,
                    const auto& visit) {
  if (labels.empty()) {
    visit(recordings, std::span<const Index>());
  }
  std::map<std::string_view, std::vector<Index>> classes;
  for (Index index = 0; index < std::ssize(labels); ++index) {
    classes[labels[index]].push_back(index);
  }
  for (const auto& [label, indices] : classes) {
    const auto get_recording = [&](Index index) { return recordings[index]; };
    visit(std::vector(std::from_range, indices | std::views::transform(get_recording)), indices);
  }
}

// Sets the chart and the discrete columns. A declared rotation or a quaternion takes precedence
// over a detected discrete column, and that over any other detected rotation.
void classify_columns(PreprocessedData& data, Index dimension, const PreprocessingOptions& options,
                      std::span<const std::string> labels) {
  std::vector<Index> columns;
  for_each_class(data.demonstrations(), labels,
                 [&](std::span<const Trajectory> members, std::span<const Index> /*indices*/) {
                   columns.append_range(select_discrete_columns(
                       {members, dimension, data.names, options.cyclic}, options.events));
                 });
  data.chart =
      detect_rotations(data.demonstrations(), dimension, data.names, options.rotations, columns);
  const std::vector<Index> rotation_columns = data.chart.list_rotation_columns();
  data.timeline.discrete_columns.clear();
  for (const Index column : std::set(columns.begin(), columns.end())) {
    if (!std::ranges::contains(rotation_columns, column)) {
      data.timeline.discrete_columns.push_back({column});
    } else {
      require(options.events.discrete.empty(), "{} lists {}, which is part of a rotation",
              OptionReference{"discrete"}, format_dimension(column, data.names));
    }
  }
}

// A value that is normal in one class may be far from all the values of the others.
void run_glitch_removal(PreprocessedData& data, std::span<const std::string> labels = {}) {
  if (!data.steps.remove_glitches) {
    return;
  }
  const auto add_glitches = [&](std::span<const Trajectory> members,
                                std::span<const Index> indices) {
    for (Glitch glitch : find_glitches(members, data.chart)) {
      if (!std::ranges::contains(data.timeline.discrete_columns, glitch.column,
                                 &DiscreteColumn::column)) {
        glitch.demonstration =
            indices.empty() ? glitch.demonstration : indices[glitch.demonstration];
        data.glitches.push_back(glitch);
      }
    }
  };
  for_each_class(data.input, labels, add_glitches);
  std::ranges::stable_sort(data.glitches, {}, &Glitch::demonstration);
  if (!data.glitches.empty()) {
    data.modified = mask_glitches(data.input, data.glitches);
  }
}

// This step and the next take coordinates, where a sign flip or an angle's wrap is not a motion.
void run_cycle_cutting(PreprocessedData& data, std::optional<double> rough_period) {
  if (data.steps.cut_cycles) {
    Cycles cycles = find_cycles(data.demonstrations(), rough_period, data.steps.remove_glitches);
    data.modified = std::move(cycles.cycles);
    data.recording_indices = std::move(cycles.recordings);
    data.steps.trim = false;
  }
}

// Keeps a row on both sides of each switch, since `trim` takes a short pulse for noise.
Trajectory trim_between_switches(const Trajectory& motion, const PreprocessedData& data) {
  Trajectory trimmed = trim(motion);
  Index first = std::ranges::lower_bound(motion.times, trimmed.times[0]) - motion.times.begin();
  Index end = first + trimmed.length();
  for (const DiscreteColumn& discrete : data.timeline.discrete_columns) {
    const Index coordinate = data.chart.get_coordinate(discrete.column);
    if (const auto switches = find_switches(motion, coordinate).transitions;
        !switches.empty() && has_exact_levels(motion, coordinate)) {
      first = std::min(first, switches.front().row - 1);
      end = std::max(end, switches.back().row + 1);
    }
  }
  if (end - first == trimmed.length()) {
    return trimmed;
  }
  return {motion.times.segment(first, end - first), motion.values.middleRows(first, end - first),
          motion.names, motion.is_timed};
}

// Among timed motions, an untimed one gets their mean duration in place of its placeholder.
void scale_untimed_motions(PreprocessedData& data) {
  const std::span motions = data.demonstrations();
  const Index timed_count = std::ranges::count_if(motions, &Trajectory::is_timed);
  if (timed_count == 0 || timed_count == std::ssize(motions)) {
    return;
  }
  double duration = 0;
  for (const Trajectory& motion : motions) {
    duration += motion.is_timed ? motion.duration() / static_cast<double>(timed_count) : 0;
  }
  if (data.modified.empty()) {
    data.modified.assign_range(data.input);
  }
  for (Trajectory& motion : data.modified) {
    if (!std::exchange(motion.is_timed, true)) {
      motion.times = duration * normalize_times(motion);
    }
  }
}

void transform_motions(PreprocessedData& data, const auto& function) {
  data.modified = {std::from_range, data.demonstrations() | std::views::transform(function)};
}

void run_trimming(PreprocessedData& data) {
  if (data.steps.trim) {
    transform_motions(
        data, [&](const Trajectory& motion) { return trim_between_switches(motion, data); });
  }
}

void run_alignment(PreprocessedData& data, bool has_velocities = false) {
  if (const auto interval = data.steps.motion_interval) {
    const std::vector<Index> event_coordinates = list_event_coordinates(data.timeline, data.chart);
    transform_motions(data, [&](const Trajectory& motion) {
      return align_motion_interval(motion, *interval, event_coordinates, has_velocities);
    });
  }
  if (data.steps.align) {
    data.modified = align(data.demonstrations(), data.steps.remove_glitches);
  }
}

}  // namespace

PreprocessedData clean_recordings(std::span<const Trajectory> recordings,
                                  const PreprocessingOptions& options,
                                  std::span<const std::string> labels) {
  validate_options(options);
  PreprocessedData data{.input = recordings,
                        .steps = {.remove_glitches = options.remove_glitches},
                        .names = validate_demonstrations(recordings)};
  require(labels.empty() || labels.size() == recordings.size(),
          "there are {} demonstrations but {} labels", recordings.size(), labels.size());
  Index dimension = recordings[0].dimension();
  constexpr Index max_dimension = 2000;
  require(
      dimension <= max_dimension,
      "the demonstrations have {} dimensions, and the limit is {}; are rows and columns swapped?",
      dimension, max_dimension);
  if (options.with_velocities) {
    require(dimension % 2 == 0, "{} requires an even number of columns, got {}",
            OptionReference{"with_velocities", "true"}, dimension);
    dimension /= 2;
    data.names.resize(data.names.empty() ? 0 : dimension);
  }
  classify_columns(data, dimension, options, labels);
  run_glitch_removal(data, labels);
  if (!data.glitches.empty()) {  // A glitch hides a wrapping angle or a discrete column.
    classify_columns(data, dimension, options, labels);
  }
  return data;
}

PreprocessedData internal::run_steps_before_events(std::span<const Trajectory> recordings,
                                                   const PreprocessingOptions& options) {
  PreprocessedData data = clean_recordings(recordings, options);
  reject_rotation_matrices(data.demonstrations(),
                           recordings[0].dimension() / (options.with_velocities ? 2 : 1),
                           data.names, options.rotations);
  data.steps.cut_cycles = options.cyclic && !options.already_cut;
  data.steps.trim = options.trim.value_or(false);
  data.steps.align = options.align;
  add_pose_angles(data, options.rotations);
  if (!data.chart.is_plain()) {
    data.modified = fit_chart(data.chart, data.demonstrations(), data.names);
  }
  run_cycle_cutting(data, options.rough_period);
  if (options.cyclic) {
    validate_closed_cycles(data, options.with_velocities);
  }
  run_trimming(data);
  scale_untimed_motions(data);
  if (options.with_velocities) {
    validate_velocity_scale(data.demonstrations());
  }
  add_gripper_columns(data, options);
  const std::vector<Index> event_coordinates = list_event_coordinates(data.timeline, data.chart);
  // Trimming leaves the idle time between an event and the motion.
  if (!options.cyclic &&
      (!options.trim.has_value() || (data.steps.trim && !event_coordinates.empty()))) {
    data.steps.motion_interval =
        select_motion_interval(data.demonstrations(), event_coordinates, options.with_velocities);
  }
  run_alignment(data, options.with_velocities);
  return data;
}

PreprocessedData preprocess(std::span<const Trajectory> recordings,
                            const PreprocessingOptions& options) {
  PreprocessedData data = run_steps_before_events(recordings, options);
  run_event_alignment(data, options);
  return data;
}

PreprocessedData apply_preprocessing(std::span<const Trajectory> recordings,
                                     const PreprocessingSteps& steps, const Chart& chart,
                                     std::optional<double> rough_period,
                                     const EventTimeline& timeline) {
  require(!recordings.empty(), "there are no recordings to preprocess");
  const Index dimension = chart.is_plain() ? recordings[0].dimension() : chart.column_count();
  for (const auto& [index, recording] : std::views::enumerate(recordings)) {
    require(recording.dimension() == dimension, "recording {} has {} dimensions, expected {}",
            index, recording.dimension(), dimension);
    require(recording.values.size() > 0 && recording.times.size() == recording.length(),
            "recording {} must have values and one time for each sample", index);
  }
  PreprocessedData data{recordings, steps, chart, recordings[0].names};
  data.timeline = timeline;
  run_glitch_removal(data);
  const bool needs_coordinates = !chart.is_plain() && steps.changes_timing();
  if (needs_coordinates) {
    data.modified = apply_chart(chart, data.demonstrations());
  }
  run_cycle_cutting(data, rough_period);
  run_trimming(data);
  run_alignment(data);
  if (steps.align_events && !timeline.events.empty()) {
    if (data.modified.empty()) {
      data.modified.assign(recordings.begin(), recordings.end());
    }
    for (Trajectory& demonstration : data.modified) {
      align_to_timeline(demonstration, timeline, chart, steps.motion_interval);
    }
  }
  if (needs_coordinates) {
    for (Trajectory& demonstration : data.modified) {
      demonstration.values = convert_to_columns(chart, demonstration.values);
      demonstration.names = data.names;
    }
  }
  return data;
}

}  // namespace kinema
