#include "preprocessing/events/event_alignment.hpp"

#include <algorithm>
#include <cmath>
#include <optional>
#include <ranges>
#include <set>

#include "core/statistics.hpp"
#include "kinema/core/interpolation.hpp"
#include "kinema/core/require.hpp"
#include "kinema/core/text.hpp"
#include "preprocessing/demonstrations.hpp"
#include "preprocessing/events/event_columns.hpp"
#include "preprocessing/events/transitions.hpp"
#include "preprocessing/glitches.hpp"

namespace kinema {
namespace internal {
namespace {

// The smallest swing of a gripper, as a fraction of its range over all demonstrations.
constexpr double min_swing_fraction = 0.1;

// The interval between closer events, such as the edges of a pulse, is mostly sampling jitter.
constexpr double min_knot_spacing = 0.01;

// An event's normalised time in one motion, and in the timeline.
struct WarpKnot {
  double source;
  double target;
};

// A monotone cubic Hermite spline from [0, 1] to itself.
class TimeWarp {
 public:
  explicit TimeWarp(std::vector<WarpKnot> knots) {
    std::ranges::stable_sort(knots, {}, &WarpKnot::target);
    std::vector<double> sources{0};
    for (const auto& [source, target] : knots) {
      if (std::min({source - sources.back(), target - targets_.back(), 1 - source, 1 - target}) >=
          min_knot_spacing) {
        sources.push_back(source);
        targets_.push_back(target);
      }
    }
    sources.push_back(1);
    targets_.push_back(1);
    sources_ = Vector::Map(sources.data(), std::ssize(sources));
    // Catmull–Rom slopes follow the longer interval. The bound keeps each cubic increasing.
    constexpr double max_slope_ratio = 2;
    for (Index knot = 0; knot < sources_.size(); ++knot) {
      const Index left = std::max<Index>(knot - 1, 0);
      const Index right = std::min(knot + 1, sources_.size() - 1);
      const double min_secant =
          std::min(compute_secant(left, left + 1), compute_secant(right - 1, right));
      slopes_.push_back(std::min(compute_secant(left, right), max_slope_ratio * min_secant));
    }
  }

  // The value and the slope.
  [[nodiscard]] std::pair<double, double> evaluate(double time) const {
    const auto [left, right, fraction] = find_interval(sources_, time);
    if (left == right) {
      return {targets_[left], slopes_[left]};
    }
    const double secant = compute_secant(left, right);
    const double quadratic = 3 * secant - 2 * slopes_[left] - slopes_[right];
    const double cubic = slopes_[left] + slopes_[right] - 2 * secant;
    return {targets_[left] + (time - sources_[left]) *
                                 (slopes_[left] + fraction * (quadratic + fraction * cubic)),
            slopes_[left] + fraction * (2 * quadratic + 3 * fraction * cubic)};
  }

 private:
  [[nodiscard]] double compute_secant(Index left, Index right) const {
    return (targets_[right] - targets_[left]) / (sources_[right] - sources_[left]);
  }

  Vector sources_;
  std::vector<double> targets_{0};
  std::vector<double> slopes_;
};

// Adds fixed points around the onset and the end of a motion that is already on `interval`. Several
// keep the slope at 1 there. The events take precedence, and may only stretch idle time freely.
void add_motion_landmarks(std::vector<WarpKnot>& knots, MotionInterval interval) {
  constexpr double max_stretch = 2;
  const Index event_count = std::ssize(knots);
  for (const double fraction : {-0.3, -0.1, 0.0, 0.1, 0.9, 1.0, 1.1, 1.3}) {
    const double time = std::lerp(interval.onset, interval.end, fraction);
    const auto is_compatible = [&](const WarpKnot& event) {
      const double stretch = (event.target - time) / (event.source - time);
      const bool is_idle = event.target < interval.onset || event.target > interval.end;
      return std::min(std::abs(event.source - time), std::abs(event.target - time)) >
                 min_knot_spacing &&
             (is_idle ? stretch > 0 : stretch > 1 / max_stretch && stretch < max_stretch);
    };
    if (std::ranges::all_of(std::span(knots).first(event_count), is_compatible)) {
      knots.push_back({time, time});
    }
  }
}

void warp_times(Trajectory& motion, std::vector<WarpKnot> knots, bool has_velocities) {
  const TimeWarp warp(std::move(knots));
  const Vector times = normalize_times(motion);
  const double duration = motion.duration();
  for (Index row = 0; row < motion.length(); ++row) {
    const auto [time, slope] = warp.evaluate(times[row]);
    // Rounding must not make the times decrease.
    motion.times[row] = std::clamp(duration * time, row > 0 ? motion.times[row - 1] : 0, duration);
    if (has_velocities) {
      motion.values.row(row).tail(motion.dimension() / 2) /= slope;
    }
  }
}

// Infers a timeline one column at a time.
struct TimelineBuilder {
  std::span<const Trajectory> motions;
  const Chart& chart;
  bool is_cyclic;
  EventTimeline timeline{.duration = compute_mean_duration(motions)};
  std::vector<std::vector<WarpKnot>> knots{motions.size()};  // For each motion.
  std::set<Index> mismatches{};

  // Returns each motion's transitions if they are exact switches, and nothing otherwise.
  std::vector<TransitionSequence> add_column(Index column, bool is_discrete) {
    const Index coordinate = chart.get_coordinate(column);
    const bool is_exact = is_discrete && std::ranges::all_of(motions, [&](const auto& motion) {
                            return has_exact_levels(motion, coordinate);
                          });
    std::vector<TransitionSequence> sequences = find_sequences(coordinate, is_exact);
    const TransitionSequence& modal = sequences[find_modal_sequence(sequences, is_exact)];
    const std::size_t first_event = timeline.events.size();
    add_events(column, sequences, modal, is_exact);
    if (is_discrete) {
      const std::span events = std::span(timeline.events).subspan(first_event);
      std::ranges::stable_sort(events, {}, &Event::time);
      double initial_value =
          is_cyclic && !events.empty() ? events.back().value : modal.initial_value;
      if (!is_exact) {  // A noisy column alternates between two levels.
        initial_value = events.size() > 1 ? events[1].value : initial_value;
        for (std::size_t index = 2; index < events.size(); ++index) {
          events[index].value = events[index - 2].value;
        }
      }
      timeline.discrete_columns.push_back({column, initial_value});
    }
    sequences.resize(is_exact ? sequences.size() : 0);
    return sequences;
  }

  [[nodiscard]] std::vector<TransitionSequence> find_sequences(Index coordinate,
                                                               bool is_exact) const {
    double min_step = 0;
    if (const auto values =
            is_exact ? std::vector<double>() : collect_valid_values(motions, coordinate);
        !values.empty()) {
      const auto [low, high] = std::ranges::minmax(values);
      min_step = min_swing_fraction * (high - low);
    }
    std::vector<TransitionSequence> sequences;
    for (const Trajectory& motion : motions) {
      auto& [initial_value, transitions] = sequences.emplace_back(
          is_exact ? find_switches(motion, coordinate) : find_swings(motion, coordinate, min_step));
      if (is_cyclic && is_exact && !transitions.empty() &&
          !is_same_level(initial_value, transitions.back().value)) {
        transitions.push_back({1, initial_value, initial_value - transitions.back().value});
      }
    }
    return sequences;
  }

  // Also records the demonstrations that differ from `modal`.
  std::vector<std::vector<Index>> match_sequences(std::span<const TransitionSequence> sequences,
                                                  const TransitionSequence& modal, bool is_exact) {
    std::vector<std::vector<Index>> matches;
    for (const auto& [index, sequence] : std::views::enumerate(sequences)) {
      matches.push_back(match_transitions(sequence, modal, is_cyclic));
      if (!std::isnan(sequence.initial_value) &&
          (is_cyclic ? sequence.size() != modal.size()
                     : !is_same_sequence(sequence, modal, is_exact))) {
        mismatches.insert(index);
      }
    }
    return matches;
  }

  // An event has the duration-weighted mean time of its matches, and their median value.
  void add_events(Index column, std::span<const TransitionSequence> sequences,
                  const TransitionSequence& modal, bool is_exact) {
    const auto matches = match_sequences(sequences, modal, is_exact);
    double previous_time = 0;
    for (const auto& [event, expected] : std::views::enumerate(modal.transitions)) {
      std::vector<double> values;
      double offset_sum = 0;
      double weight_sum = 0;
      for (const auto& [motion, sequence, match] : std::views::zip(motions, sequences, matches)) {
        if (match[event] >= 0 && (is_cyclic || sequence.size() == modal.size())) {
          const Transition& transition = sequence.transitions[match[event]];
          const double offset = transition.time - expected.time;
          offset_sum += motion.duration() * (is_cyclic ? std::remainder(offset, 1) : offset);
          weight_sum += motion.duration();
          values.push_back(transition.value);
        }
      }
      double time = expected.time + (values.empty() ? 0 : offset_sum / weight_sum);
      time = is_cyclic ? time - std::floor(time) : std::clamp(time, previous_time, 1.0);
      previous_time = time;
      timeline.events.push_back(
          {column, time * timeline.duration,
           is_exact || values.empty() ? expected.value : compute_quantile(values, 0.5)});
      for (const auto& [motion_knots, sequence, match] :
           std::views::zip(knots, sequences, matches)) {
        if (match[event] >= 0) {
          motion_knots.push_back({sequence.transitions[match[event]].time, time});
        }
      }
    }
  }

  EventTimeline take_timeline() {
    std::ranges::stable_sort(timeline.events, {}, &Event::time);
    timeline.mismatches.assign(mismatches.begin(), mismatches.end());
    return std::move(timeline);
  }
};

// "2 (levels 0, 1, 0)"
std::string format_switches(const TransitionSequence& sequence) {
  std::vector<std::string> levels{format_text("{:.6g}", sequence.initial_value)};
  for (const Transition& transition : sequence.transitions) {
    levels.push_back(format_text("{:.6g}", transition.value));
  }
  return format_text("{} (levels {})", sequence.size(), join(levels));
}

void validate_same_switches(std::span<const TransitionSequence> sequences,
                            const std::string& column_label,
                            std::span<const std::string> source_names) {
  const auto get_name = [&](Index index) {
    return source_names.size() == sequences.size() ? source_names[index]
                                                   : format_text("demonstration {}", index);
  };
  const Index modal = find_modal_sequence(sequences, true);
  std::vector<std::string> mismatches;
  for (const auto& [index, sequence] : std::views::enumerate(sequences)) {
    if (!std::isnan(sequence.initial_value) &&
        !is_same_sequence(sequence, sequences[modal], true)) {
      mismatches.push_back(format_text("{} has {}", get_name(index), format_switches(sequence)));
    }
  }
  if (!mismatches.empty()) {
    fail(
        "the demonstrations differ in the events of the discrete {}: the most common number is {}, "
        "but {}. Remove those, or set {} to use the most common events without aligning on them, "
        "or {} to learn the column as continuous",
        column_label, format_switches(sequences[modal]), join(mismatches, "; "),
        OptionReference{"align_events", "false"}, OptionReference{"discrete", "none"});
  }
}

std::set<Index> list_event_columns(const EventTimeline& timeline) {
  std::set<Index> columns(std::from_range, timeline.events | std::views::transform(&Event::column));
  columns.insert_range(timeline.discrete_columns | std::views::transform(&DiscreteColumn::column));
  return columns;
}

// The recordings before their idle times were retimed, which biases the mean time of an event in
// them. It is empty if there was no such retiming, or if other steps changed the times too.
std::vector<Trajectory> restore_recorded_timing(const PreprocessedData& data) {
  if (!data.steps.motion_interval || data.steps.trim || data.steps.align) {
    return {};
  }
  std::vector<Trajectory> recordings = mask_glitches(data.input, data.glitches);
  for (auto&& [recording, motion] : std::views::zip(recordings, data.modified)) {
    recording.times = motion.duration() * normalize_times(recording);
  }
  return recordings;
}

// A knot for each event that a motion shares with a timeline.
std::vector<WarpKnot> match_timeline(const Trajectory& motion, const EventTimeline& timeline,
                                     const Chart& chart) {
  std::vector<WarpKnot> knots;
  for (const Index column : list_event_columns(timeline)) {
    const auto discrete =
        std::ranges::find(timeline.discrete_columns, column, &DiscreteColumn::column);
    const bool is_discrete = discrete != timeline.discrete_columns.end();
    const Index coordinate = chart.get_coordinate(column);
    const bool is_exact = is_discrete && has_exact_levels(motion, coordinate);
    const TransitionSequence sequence =
        is_exact ? find_switches(motion, coordinate) : find_swings(motion, coordinate, 0);
    TransitionSequence expected{is_discrete ? discrete->initial_value : sequence.initial_value};
    double level = expected.initial_value;
    for (const Event& event : timeline.events) {
      if (event.column == column) {
        expected.transitions.push_back(
            {event.time / timeline.duration, event.value, event.value - level});
        level = event.value;
      }
    }
    if (!is_discrete && expected.size() > 1) {  // A gripper's swings alternate.
      expected.transitions[0].step = -expected.transitions[1].step;
    }
    for (const auto& [event, match] :
         std::views::zip(expected.transitions, match_transitions(sequence, expected, false))) {
      if (match >= 0) {
        knots.push_back({sequence.transitions[match].time, event.time});
      }
    }
  }
  return knots;
}

}  // namespace

void add_gripper_columns(PreprocessedData& data, const PreprocessingOptions& options) {
  std::vector<Index> excluded = data.chart.list_rotation_columns();
  for (const DiscreteColumn& discrete : data.timeline.discrete_columns) {
    excluded.push_back(discrete.column);
  }
  const Index dimension = data.input[0].dimension() / (options.with_velocities ? 2 : 1);
  for (const Index column : select_gripper_columns(
           {data.input, dimension, data.names, options.cyclic}, options.events, excluded)) {
    data.timeline.events.push_back({column, 0, 0});
  }
}

std::vector<Index> list_event_coordinates(const EventTimeline& timeline, const Chart& chart) {
  std::vector<Index> coordinates;
  for (const Index column : list_event_columns(timeline)) {
    coordinates.push_back(chart.get_coordinate(column));
  }
  return coordinates;
}

void run_event_alignment(PreprocessedData& data, const PreprocessingOptions& options) {
  if (data.timeline.events.empty() && data.timeline.discrete_columns.empty()) {
    return;
  }
  if (data.modified.empty()) {
    data.modified.assign(data.input.begin(), data.input.end());
  }
  const bool should_align = options.events.align && !options.cyclic;
  const std::vector<Trajectory> recordings = restore_recorded_timing(data);
  const Chart identity;
  TimelineBuilder builder{recordings.empty() ? data.modified : recordings,
                          recordings.empty() ? data.chart : identity, options.cyclic};
  for (const DiscreteColumn& discrete : data.timeline.discrete_columns) {
    const std::vector<TransitionSequence> switches = builder.add_column(discrete.column, true);
    const std::string label = format_dimension(discrete.column, data.names);
    require(!std::isnan(builder.timeline.discrete_columns.back().initial_value),
            "{} has no value in any demonstration: all are missing", label);
    if (should_align) {
      validate_same_switches(switches, label, options.source_names);
    }
  }
  for (const Event& placeholder : data.timeline.events) {
    builder.add_column(placeholder.column, false);
  }
  data.timeline = builder.take_timeline();
  data.steps.align_events = should_align && !data.timeline.events.empty();
  for (auto&& [motion, knots] : std::views::zip(data.modified, builder.knots)) {
    if (data.steps.align_events && data.steps.motion_interval) {
      align_to_timeline(motion, data.timeline, data.chart, data.steps.motion_interval,
                        options.with_velocities);
    } else if (data.steps.align_events) {
      warp_times(motion, std::move(knots), options.with_velocities);
    }
    flatten_discrete_columns(motion, data.timeline.discrete_columns, data.chart,
                             options.with_velocities);
  }
}

void align_to_timeline(Trajectory& motion, const EventTimeline& timeline, const Chart& chart,
                       std::optional<MotionInterval> interval, bool has_velocities) {
  std::vector<WarpKnot> knots = match_timeline(motion, timeline, chart);
  if (interval) {
    add_motion_landmarks(knots, *interval);
  }
  warp_times(motion, std::move(knots), has_velocities);
}

void flatten_discrete_columns(Trajectory& motion, std::span<const DiscreteColumn> columns,
                              const Chart& chart, bool has_velocities) {
  for (const auto& [column, initial_value] : columns) {
    const Index coordinate = chart.get_coordinate(column);
    motion.values.col(coordinate).setConstant(initial_value);
    if (has_velocities) {
      motion.values.col(motion.dimension() / 2 + coordinate).setZero();
    }
  }
}

}  // namespace internal

EventTimeline find_events(std::span<const Trajectory> recordings, const EventOptions& options) {
  const std::vector<std::string> names = internal::validate_demonstrations(recordings);
  const internal::PositionColumns data{recordings, recordings[0].dimension(), names};
  const std::vector<Index> discrete_columns = select_discrete_columns(data, options);
  const Chart identity;
  internal::TimelineBuilder builder{recordings, identity, false};
  for (const Index column : discrete_columns) {
    builder.add_column(column, true);
  }
  for (const Index column : select_gripper_columns(data, options, discrete_columns)) {
    builder.add_column(column, false);
  }
  return builder.take_timeline();
}

std::vector<std::string> EventTimeline::describe(std::span<const std::string> names) const {
  std::vector<std::string> lines;
  for (const Index column : internal::list_event_columns(*this)) {
    std::vector<std::string> items;
    for (const auto& [index, event] : std::views::enumerate(events)) {
      if (event.column == column) {
        items.push_back(
            format_text("event{} to {:.4g} at {:.4g} s", index, event.value, event.time));
      }
    }
    const auto discrete = std::ranges::find(discrete_columns, column, &DiscreteColumn::column);
    lines.push_back(format_text("{}: {}; {}", format_dimension(column, names),
                                discrete == discrete_columns.end()
                                    ? std::string("an analogue gripper")
                                    : format_text("discrete, from {:.4g}", discrete->initial_value),
                                items.empty() ? "no events" : join(items)));
  }
  return lines;
}

}  // namespace kinema
