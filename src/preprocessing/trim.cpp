#include <algorithm>
#include <cmath>
#include <optional>
#include <ranges>

#include "kinema/primitives/preparation.hpp"
#include "preprocessing/column_statistics.hpp"

namespace kinema {
namespace {

// The index of the last sample at rest, or nothing if the column never moves. There is hysteresis
// in the distance from the initial value: it must exceed `moving`, and is at most `resting` at
// rest.
std::optional<Index> find_onset(const auto& medians, double moving, double resting) {
  const auto get_distance = [&](double value) { return std::abs(value - medians.front()); };
  auto onset =
      std::ranges::find_if(medians, [&](double value) { return get_distance(value) > moving; });
  if (onset == medians.end()) {
    return std::nullopt;
  }
  while (get_distance(*onset) > resting) {
    --onset;
  }
  // The median filter cannot resolve a rest that is shorter than its window.
  const Index index = onset - medians.begin();
  return index < internal::FilteredColumn::median_window ? 0 : index;
}

}  // namespace

Trajectory trim(const Trajectory& recording) {
  recording.validate("the recording");
  const Index last_row = recording.length() - 1;
  Index first = last_row;
  Index last = 0;
  for (Index index = 0; index < recording.dimension(); ++index) {
    const internal::FilteredColumn column(recording, index);
    const double resting = column.estimate_noise(0.001 * column.range);
    if (column.has_constant_rate(recording.times, resting)) {
      continue;
    }
    const double moving = std::max(0.02 * column.range, 4 * resting);
    if (const auto onset = find_onset(column.medians, moving, resting)) {
      first = std::min(first, *onset == 0 ? 0 : column.rows[*onset]);
    }
    if (const auto onset = find_onset(std::views::reverse(column.medians), moving, resting)) {
      last = std::max(last, *onset == 0 ? last_row : column.rows.rbegin()[*onset]);
    }
  }
  if (recording.times[last] <= recording.times[first]) {
    return recording;
  }
  const Index count = last - first + 1;
  return {recording.times.segment(first, count), recording.values.middleRows(first, count),
          recording.names, recording.is_timed};
}

}  // namespace kinema
