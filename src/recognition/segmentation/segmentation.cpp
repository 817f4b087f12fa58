#include "kinema/recognition/segmentation.hpp"

#include <algorithm>
#include <cmath>

#include "core/statistics.hpp"
#include "kinema/core/require.hpp"
#include "recognition/segmentation/interval_decoder.hpp"
#include "recognition/segmentation/sliding_window.hpp"

namespace kinema {
namespace {

/// The median of the positive time steps, or 0 if there are none.
double compute_median_time_step(const Vector& times) {
  std::vector<double> steps;
  for (Index row = 1; row < times.size(); ++row) {
    if (times[row] > times[row - 1]) {
      steps.push_back(times[row] - times[row - 1]);
    }
  }
  return steps.empty() ? 0 : compute_quantile(steps, 0.5);
}

/// `step` is the recording's typical sample spacing, in positions.
void require_window_fits(const internal::WindowGeometry& geometry, const Trajectory& recording,
                         double step) {
  const std::string_view unit = geometry.is_timed ? "s" : "samples";
  const double length =
      geometry.is_timed ? recording.duration() + step : static_cast<double>(recording.length());
  require(length * internal::cells_per_window >= geometry.length * internal::core_cell_count,
          "the recording's length is {:.6g} {}, which is less than the {} of {:.6g} {}; classify a "
          "single clip instead",
          length, unit, OptionReference{"window"}, geometry.length, unit);
  require(step <= geometry.max_gap,
          "the recording's sample spacing of {:.6g} {} is too coarse for the {} of {:.6g} {}; its "
          "times must be in seconds",
          step, unit, OptionReference{"window"}, geometry.length, unit);
}

/// `times` is empty for a recording without times. A longer step than `max_step` is a gap.
std::vector<LabelledInterval> merge_samples(std::span<const Index> class_indices,
                                            const Vector& times, double max_step) {
  const bool is_timed = times.size() > 0;
  std::vector<LabelledInterval> intervals;
  const auto extend_interval = [&](Index class_index, double start, double end, Index row,
                                   Index count) {
    if (intervals.empty() || intervals.back().class_index != class_index) {
      intervals.push_back({start, end, class_index, row, 0});
    }
    intervals.back().end = end;
    intervals.back().sample_count += count;
  };
  for (Index row = 0; row < std::ssize(class_indices); ++row) {
    const double start = is_timed ? times[row] : static_cast<double>(row);
    const double next = is_timed ? times[std::min(row + 1, times.size() - 1)] : start + 1;
    const bool precedes_gap = next - start > max_step;
    extend_interval(class_indices[row], start, precedes_gap ? start : next, row, 1);
    if (precedes_gap) {
      extend_interval(no_class, start, next, row + 1, 0);
    }
  }
  return intervals;
}

}  // namespace

std::string choose_none_label(std::span<const std::string> classes) {
  std::string label = "none";
  while (std::ranges::contains(classes, label)) {
    label = format_text("({})", label);
  }
  return label;
}

Segmentation segment(const Classifier& model, const Trajectory& recording,
                     const SegmentationOptions& options) {
  recording.validate("the recording");
  const bool is_timed = recording.is_timed;
  const internal::WindowGeometry geometry(model, options, is_timed);
  Trajectory matched =
      match_columns(recording, model.encoder().preparation().names, "the recording");
  if (!is_timed) {
    matched.times.resize(0);
  }
  const double step = is_timed ? compute_median_time_step(recording.times) : 1;
  Segmenter segmenter(model, options);
  segmenter.push(matched.values.topRows(0));  // A wrong dimension explains a wrong length.
  require_window_fits(geometry, recording, step);

  std::vector<Index> class_indices = segmenter.push(matched.values, matched.times);
  class_indices.append_range(segmenter.finish());
  return {merge_samples(class_indices, matched.times, geometry.max_gap),
          std::move(class_indices),
          model.classes(),
          choose_none_label(model.classes()),
          is_timed,
          std::lround(geometry.length / step)};
}

}  // namespace kinema
