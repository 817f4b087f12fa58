#include "report/timeline.hpp"

#include <algorithm>
#include <cmath>
#include <limits>
#include <map>
#include <ranges>

#include "kinema/core/format.hpp"
#include "kinema/io/csv_writer.hpp"
#include "report/plot.hpp"

namespace kinema::report {
namespace {

constexpr Index lane_width = 2000;  // Of the view box, which is stretched to the page's width.

struct TimelineAxis {
  double start;
  double end;

  [[nodiscard]] Index to_pixel(double time) const {
    const double fraction = end > start ? (time - start) / (end - start) : 0;
    return std::min(static_cast<Index>(fraction * lane_width), lane_width - 1);
  }
};

std::string render_lane(std::string_view label, std::string_view css_class, std::string_view path) {
  return format_text(R"(<div>{0}</div><svg class="{1}" viewBox="0 0 {2} 100" )"
                     R"(preserveAspectRatio="none" role="img" aria-label="{0}">)"
                     R"(<path d="{3}"/></svg>)"
                     "\n",
                     escape_html(label), css_class, lane_width, path);
}

/// The path through the minimum and the maximum of `column` in each pixel.
std::string trace_envelope(const Trajectory& recording, Index column, const TimelineAxis& axis,
                           bool is_timed) {
  constexpr double infinity = std::numeric_limits<double>::infinity();
  Vector lows = Vector::Constant(lane_width, infinity);
  Vector highs = -lows;
  for (Index row = 0; row < recording.length(); ++row) {
    const Index pixel = axis.to_pixel(is_timed ? recording.times[row] : static_cast<double>(row));
    const double value = recording.values(row, column) / 2;  // Differences cannot overflow.
    lows[pixel] = std::fmin(lows[pixel], value);
    highs[pixel] = std::fmax(highs[pixel], value);
  }
  const double top = highs.maxCoeff();
  const double range = top - lows.minCoeff();
  const auto to_height = [&](double value) {
    return range > 0 ? std::lround(3 + 94 * ((top - value) / range)) : 50;
  };
  std::string path;
  for (Index pixel = 0; pixel < lane_width; ++pixel) {
    if (lows[pixel] <= highs[pixel]) {
      path += format_text("{0}{1} {2} {1} {3}", path.empty() ? 'M' : ' ', pixel,
                          to_height(lows[pixel]), to_height(highs[pixel]));
    }
  }
  return path;
}

struct LabelLane {
  std::string path;
  Index end_pixel = 0;
  Index interval_count = 0;
  double total = 0;
};

std::map<Index, LabelLane> trace_label_lanes(const Segmentation& segmentation,
                                             const TimelineAxis& axis) {
  std::map<Index, LabelLane> lanes;
  for (const LabelledInterval& interval : segmentation.intervals) {
    LabelLane& lane = lanes[interval.class_index];
    ++lane.interval_count;
    lane.total += interval.end - interval.start;
    const Index first = axis.to_pixel(interval.start);
    if (const Index end = std::max(axis.to_pixel(interval.end), first + 1); end > lane.end_pixel) {
      lane.path += format_text("M{0} 0H{1}V100H{0}", first, end);
      lane.end_pixel = end;
    }
  }
  return lanes;
}

}  // namespace

void add_timeline(Page& page, const Trajectory& recording, const Segmentation& segmentation) {
  constexpr Index max_listed = 200;
  const std::vector<LabelledInterval>& intervals = segmentation.intervals;
  const TimelineAxis axis{intervals.front().start, intervals.back().end};
  const std::string_view unit = segmentation.is_timed ? "s" : "samples";
  const auto format_length = [&](double length) {
    return format_text("{:.10g} {}", std::round(length * 1e6) / 1e6, unit);
  };
  page.add_paragraph(
      format_text(R"({} in {}, counted from the first sample. "{}" marks what matches no class.)",
                  format_count(std::ssize(intervals), "interval"),
                  format_length(axis.end - axis.start), segmentation.none_label));

  std::string markup;
  const std::vector<std::string> names = make_column_names(recording.names, recording.dimension());
  const PlotColumns columns = select_plot_columns(names);
  for (Index column = columns.first; column < columns.end; ++column) {
    markup += render_lane(names[column], "signal",
                          trace_envelope(recording, column, axis, segmentation.is_timed));
  }
  std::vector<TableRow> totals;
  for (const auto& [class_index, lane] : trace_label_lanes(segmentation, axis)) {
    const std::string& label = segmentation.get_label(class_index);
    markup += render_lane(label, class_index == no_class ? "unlabelled" : "labelled", lane.path);
    totals.push_back({label, format_text("{}", lane.interval_count), format_length(lane.total),
                      format_text("{:.1f}%", 100 * lane.total / (axis.end - axis.start))});
  }
  markup += R"(<div></div><div class="ticks">)";
  for (const double fraction : {0.0, 0.5, 1.0}) {
    markup += format_text("<span>{:.6g} {}</span>", fraction * (axis.end - axis.start), unit);
  }
  page.add_lanes(markup + "</div>");
  page.add_table({"label", "intervals", "total", "fraction"}, totals);

  page.add_paragraph(format_text("The intervals, up to the first {}:", max_listed));
  std::vector<TableRow> rows;
  for (const LabelledInterval& interval : intervals | std::views::take(max_listed)) {
    rows.push_back({format_length(interval.start - axis.start),
                    format_length(interval.end - axis.start),
                    segmentation.get_label(interval.class_index)});
  }
  page.add_table({"start", "end", "label"}, rows);
}

}  // namespace kinema::report
