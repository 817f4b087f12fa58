#include "preprocessing/dropouts.hpp"

#include <algorithm>
#include <cmath>
#include <map>
#include <ranges>

#include "kinema/core/text.hpp"
#include "preprocessing/column_statistics.hpp"
#include "preprocessing/demonstrations.hpp"

namespace kinema::internal {
namespace {

// The rows from `first` to before `end`.
struct ZeroRun {
  Index recording;
  Index first;
  Index end;

  auto operator<=>(const ZeroRun&) const = default;
};

// A command or a force can be zero at any time, whereas a position cannot jump there.
enum class SignalKind { unknown, position, command };

SignalKind infer_signal_kind(std::span<const Trajectory> recordings, Index column) {
  const auto named = std::ranges::find_if(
      recordings, [&](const Trajectory& other) { return column < std::ssize(other.names); });
  const std::string name = named == recordings.end() ? "" : to_lower_case(named->names[column]);
  const auto is_axis_name = [&](std::string_view prefix) {
    return name.size() == prefix.size() + 1 && name.starts_with(prefix) && name.back() >= 'x' &&
           name.back() <= 'z';
  };
  if (contains_any_word(name, {"vel", "speed", "rate", "linear", "angular", "twist", "acc", "cmd",
                               "command", "force", "torque", "wrench", "effort", "current"}) ||
      is_axis_name("v") || is_axis_name("w") || is_axis_name("f")) {
    return SignalKind::command;
  }
  return is_axis_name("") || contains_any_word(name, {"pos", "marker", "track"})
             ? SignalKind::position
             : SignalKind::unknown;
}

// The runs of zeros in one column. There are none if it is mostly zero or constant.
struct ColumnZeros {
  ColumnZeros(std::span<const Trajectory> recordings, Index column) {
    constexpr double min_steps_per_range = 12;
    double step_sum = 0;
    Index step_count = 0;
    Index zero_count = 0;
    double minimum = INFINITY;
    double maximum = -INFINITY;
    for (const auto& [index, recording] : std::views::enumerate(recordings)) {
      const Index previous_zero_count = zero_count;
      double previous = NAN;
      for (Index row = 0; row < recording.length(); ++row) {
        const double value = recording.values(row, column);
        if (value == 0) {
          if (previous != 0) {
            runs.push_back({index, row, row});
          }
          ++runs.back().end;
          ++zero_count;
        } else if (const double step = std::abs(value - previous); previous != 0 && step > 0) {
          step_sum += step;
          ++step_count;
          minimum = std::min(minimum, value);
          maximum = std::max(maximum, value);
        }
        previous = value;
      }
      recording_count += zero_count > previous_zero_count ? 1 : 0;
    }
    mean_step = step_sum / static_cast<double>(step_count);
    is_smooth = maximum - minimum > min_steps_per_range * mean_step;
    if (step_count < zero_count) {
      runs.clear();
    }
  }

  std::vector<ZeroRun> runs;
  Index recording_count = 0;  // Of those with a zero.
  double mean_step = 0;       // Of the nonzero steps between nonzero values.
  bool is_smooth = false;
};

// Whether the jump between zero and the value at `row` is far larger than both the mean step and
// the steps from `row` on in `direction`. It is true where there is no value.
bool is_jump(const ColumnView& values, Index row, Index direction, double mean_step) {
  constexpr Index window = 4;
  const auto get_value = [&](Index offset) {
    const Index index = row + offset * direction;
    return index >= 0 && index < values.size() && values[index] != 0 ? values[index] : NAN;
  };
  double max_step = 2 * mean_step;
  for (Index offset = 0; offset < window; ++offset) {
    max_step = std::max(max_step, std::abs(get_value(offset + 1) - get_value(offset)));
  }
  return std::isnan(get_value(0)) || std::abs(get_value(0)) > 4 * max_step;
}

// Whether the zeros of a position are a dropout. Those that most recordings have at one phase, or
// that last long at either end, are part of the task, but not those of a tracker that starts late.
bool is_position_dropout(std::span<const Trajectory> recordings, Index column, const ZeroRun& run) {
  constexpr Index max_comparisons = 32;
  const Index length = recordings[run.recording].length();
  if (run.first == 0 || run.end == length) {
    return 10 * (run.end - run.first) < length;
  }
  const double phase = static_cast<double>(run.first + run.end) / (2.0 * length);
  const std::span others = recordings.first(std::min(std::ssize(recordings), max_comparisons));
  const Index count = std::ranges::count_if(others, [&](const Trajectory& other) {
    return other.values(static_cast<Index>(phase * other.length()), column) == 0;
  });
  return count < 2 || 2 * count <= std::ssize(others);
}

bool is_abrupt_run(const ColumnView& values, const ZeroRun& run, double mean_step) {
  const bool has_neighbour = (run.first > 0 && !std::isnan(values[run.first - 1])) ||
                             (run.end < values.size() && !std::isnan(values[run.end]));
  return has_neighbour && is_jump(values, run.first - 1, -1, mean_step) &&
         is_jump(values, run.end, 1, mean_step);
}

}  // namespace

bool has_genuine_zeros(std::span<const Trajectory> recordings, Index column) {
  const auto has_stop = [&](const Trajectory& recording) {
    const auto values = recording.values.col(column);
    const auto start = std::ranges::find_if(values, [](double value) { return value != 0; });
    return std::ranges::contains(start, values.end(), 0.0);
  };
  return infer_signal_kind(recordings, column) == SignalKind::command ||
         (recordings.size() > 1 &&
          2 * std::ranges::count_if(recordings, has_stop) > std::ssize(recordings));
}

std::vector<Glitch> find_zero_dropouts(std::span<const Trajectory> recordings) {
  const auto has_zero = [](const Trajectory& recording) {
    return std::ranges::count(std::span(recording.values.data(), recording.values.size()), 0.0) > 0;
  };
  if (std::ranges::none_of(recordings, has_zero)) {
    return {};
  }
  std::vector<ColumnZeros> columns;
  std::map<ZeroRun, bool> candidates;  // Whether at most half of the recordings have such zeros.
  for (Index column = 0; column < recordings[0].dimension(); ++column) {
    const ColumnZeros& zeros = columns.emplace_back(recordings, column);
    const SignalKind kind = infer_signal_kind(recordings, column);
    if (!zeros.is_smooth || kind == SignalKind::command) {
      continue;
    }
    const bool is_rare = 2 * zeros.recording_count <= std::ssize(recordings);
    for (const ZeroRun& run : zeros.runs) {
      if (is_abrupt_run(recordings[run.recording].values.col(column), run, zeros.mean_step) &&
          (is_rare ||
           (kind == SignalKind::position && is_position_dropout(recordings, column, run)))) {
        candidates[run] |= is_rare;
      }
    }
  }
  std::vector<Glitch> glitches;
  for (const auto& [run, is_rare] : candidates) {
    std::vector<Index> members;
    for (const auto& [column, zeros] : std::views::enumerate(columns)) {
      if (std::ranges::binary_search(zeros.runs, run)) {
        members.push_back(column);
      }
    }
    if (is_rare || members.size() > 1) {
      for (const auto [row, column] :
           std::views::cartesian_product(std::views::iota(run.first, run.end), members)) {
        glitches.push_back({run.recording, row, column, 0});
      }
    }
  }
  return glitches;
}

}  // namespace kinema::internal
