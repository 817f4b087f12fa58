#pragma once

#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "kinema/core/trajectory.hpp"

namespace kinema::report {

/// `band` is a filled polygon, `via_point` is dots, `event` is a vertical line at a time without
/// values, and the others are lines. A `limit` is drawn only against time, and only near the data.
enum class MarkStyle {
  band,
  demonstration,
  misclassified,
  sample,
  unadapted,
  route,
  mean,
  obstacle,
  limit,
  via_point,
  event
};

struct Mark {
  MarkStyle style;
  Trajectory motion;  ///< A point with a NaN is skipped.
};

/// Marks with the same columns, which are drawn in order.
using Scene = std::vector<Mark>;

/// An SVG figure of the column `vertical` against time or, without the band, against `horizontal`.
std::string render_plot(std::string_view caption, const Scene& scene, Index vertical,
                        std::optional<Index> horizontal = {}, bool same_scale = false);

/// The columns to plot: three adjacent spatial ones whose names end in x, y and z, or two in x and
/// y, or else the first three.
struct PlotColumns {
  Index first;
  Index end;
  bool is_spatial;
};

PlotColumns select_plot_columns(std::span<const std::string> names);

}  // namespace kinema::report
