#pragma once

#include <algorithm>
#include <optional>
#include <span>
#include <string_view>

#include "kinema/core/require.hpp"
#include "kinema/recognition/series_preparation.hpp"

// Checks on series without times, whose placeholder durations must never be taken for seconds.
namespace kinema::recognition {

/// The index of the first untimed series, if another one is timed. Single samples are ignored.
inline std::optional<Index> find_untimed_among_timed(std::span<const Trajectory> series) {
  const auto find_series = [&](bool is_timed) {
    return std::ranges::find_if(series, [&](const Trajectory& item) {
      return item.length() > 1 && item.is_timed == is_timed;
    });
  };
  if (find_series(false) == series.end() || find_series(true) == series.end()) {
    return std::nullopt;
  }
  return find_series(false) - series.begin();
}

[[noreturn]] inline void fail_on_mixed_times(std::string_view untimed_name) {
  fail(
      "{} has no times, but other series have, so their durations cannot be compared; give times "
      "or {} for all, or ignore all times with {}",
      untimed_name, OptionReference{"rate", "HZ"}, OptionReference{"time", "none"});
}

/// Refuses an untimed series if the model depends on duration.
inline void require_duration_ignored(const SeriesPreparation& preparation,
                                     std::string_view untimed_name) {
  require(preparation.duration == 0,
          "this model depends on the series' durations, so it needs times, and {} has none: give "
          "them, or read it with {} or {}",
          untimed_name, OptionReference{"rate", "HZ"}, OptionReference{"time", "COLUMN"});
}

}  // namespace kinema::recognition
