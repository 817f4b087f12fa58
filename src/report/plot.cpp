#include "report/plot.hpp"

#include <algorithm>
#include <array>
#include <cmath>
#include <limits>
#include <ranges>
#include <utility>

#include "kinema/core/format.hpp"
#include "kinema/core/text.hpp"
#include "report/html.hpp"

namespace kinema::report {
namespace {

// Of the paths, in the order of `MarkStyle`.
constexpr std::array css_classes{"band",  "demonstration", "mistake",  "sample", "before",
                                 "route", "mean",          "obstacle", "limit"};

// Maps values to the pixels of a 600 × 380 view box, where integer coordinates suffice.
struct Axis {
  double first_pixel;
  double last_pixel;
  double low = std::numeric_limits<double>::infinity();
  double high = -std::numeric_limits<double>::infinity();

  void include(double value) {
    low = std::min(low, value);
    high = std::max(high, value);
  }
  void set_span(double span) {
    const double middle = low / 2 + high / 2;
    low = middle - span / 2;
    high = middle + span / 2;
  }
  // Adds a margin, and widens a range that is only rounding error.
  void finalize_range() {
    if (low > high) {
      low = high = 0;
    }
    const double size = std::max(std::abs(low), std::abs(high));
    const bool is_constant = high - low <= 1e-12 * size + 1e-300;
    set_span(is_constant ? std::max(0.1 * size, 1e-3) : 1.08 * (high - low));
  }
  [[nodiscard]] double length() const { return std::abs(last_pixel - first_pixel); }
  [[nodiscard]] long to_pixel(double value) const {
    return std::lround(first_pixel + (value - low) / (high - low) * (last_pixel - first_pixel));
  }
};

// Two to five round numbers, as (pixel, label).
auto compute_ticks(const Axis& axis) {
  const double min_step = (axis.high - axis.low) / 5;
  const double power = std::pow(10, std::floor(std::log10(min_step)));
  const double step = power * (min_step <= 2 * power ? 2 : (min_step <= 5 * power ? 5 : 10));
  const double size = std::max(std::abs(axis.low), std::abs(axis.high));
  const int digits = std::max(5, static_cast<int>(std::log10(size / step)) + 2);
  std::vector<std::pair<long, std::string>> ticks;
  for (auto count = std::llround(std::ceil(axis.low / step));
       static_cast<double>(count) * step <= axis.high && ticks.size() < 6; ++count) {
    const double value = static_cast<double>(count) * step;
    ticks.emplace_back(axis.to_pixel(value), format_text("{:.{}g}", value, digits));
  }
  return ticks;
}

// The opening tags of a figure, the grid lines and the tick labels.
std::string render_axes(std::string_view caption, const Axis& x, const Axis& y) {
  std::string lines;
  std::string labels;
  for (const auto& [pixel, label] : compute_ticks(x)) {
    lines += format_text("M{} {}V{}", pixel, y.first_pixel, y.last_pixel);
    labels += format_text(R"(<text x="{}" y="370" text-anchor="middle">{}</text>)", pixel, label);
  }
  long margin = 0;  // Long tick labels extend the view box to the left.
  for (const auto& [pixel, label] : compute_ticks(y)) {
    margin = std::max<long>(margin, 15 * std::ssize(label) - 80);
    lines += format_text("M{} {}H{}", x.first_pixel, pixel, x.last_pixel);
    labels += format_text(R"(<text x="{}" y="{}" text-anchor="end">{}</text>)", x.first_pixel - 8,
                          pixel + 8, label);
  }
  return format_text(R"(<figure><figcaption>{0}</figcaption><svg viewBox="{1} 0 {2} 380" )"
                     R"(role="img" aria-label="{0}"><path class="grid" d="{3}"/>{4})",
                     escape_html(caption), -margin, 600 + margin, lines, labels);
}

struct Point {
  double x;
  double y;
};

// Min-max decimation, which keeps every spike: the ends, and each bucket's extrema on both axes.
std::vector<Point> decimate_points(std::vector<Point> points) {
  constexpr Index bucket_count = 75;
  const Index count = std::ssize(points);
  if (count <= 2 * bucket_count) {
    return points;
  }
  std::vector<Index> indices{0, count - 1};
  for (Index bucket = 0; bucket < bucket_count; ++bucket) {
    const auto range =
        std::views::iota(bucket * count / bucket_count, (bucket + 1) * count / bucket_count);
    for (const auto coordinate : {&Point::x, &Point::y}) {
      const auto [low, high] =
          std::ranges::minmax(range, {}, [&](Index index) { return points[index].*coordinate; });
      indices.insert(indices.end(), {low, high});
    }
  }
  std::ranges::sort(indices);
  indices.erase(std::ranges::unique(indices).begin(), indices.end());
  return {std::from_range,
          indices | std::views::transform([&](Index index) { return points[index]; })};
}

// The finite points of a mark in one view.
std::vector<Point> project_mark(const Mark& mark, Index vertical, std::optional<Index> horizontal) {
  using enum MarkStyle;
  const auto& [style, motion] = mark;
  std::vector<Point> points;
  if (style == event || (horizontal && (style == band || style == limit))) {
    return points;
  }
  for (Index row = 0; row < motion.length(); ++row) {
    const Point point{horizontal ? motion.values(row, *horizontal) : motion.times[row],
                      motion.values(row, vertical)};
    if (std::isfinite(point.x) && std::isfinite(point.y)) {
      points.push_back(point);
    }
  }
  if (style == demonstration || style == misclassified) {
    return decimate_points(std::move(points));
  }
  return points;
}

// Extends the axes to the marks' points. A limit that would flatten the data loses its points.
void fit_axes(const Scene& scene, std::vector<std::vector<Point>>& projections, Axis& x, Axis& y) {
  constexpr double max_limit_distance = 3;  // In ranges of the data.
  for (const auto& [mark, points] : std::views::zip(scene, projections)) {
    for (const Point& point :
         points | std::views::take(mark.style == MarkStyle::limit ? 0 : std::ssize(points))) {
      x.include(point.x);
      y.include(point.y);
    }
  }
  const double margin = max_limit_distance * (y.high - y.low);
  const double low = y.low - margin;
  const double high = y.high + margin;
  for (auto&& [mark, points] : std::views::zip(scene, projections)) {
    if (mark.style == MarkStyle::limit) {
      std::erase_if(points, [&](const Point& point) { return point.y < low || point.y > high; });
      std::ranges::for_each(points, [&](const Point& point) { y.include(point.y); });
    }
  }
}

}  // namespace

std::string render_plot(std::string_view caption, const Scene& scene, Index vertical,
                        std::optional<Index> horizontal, bool same_scale) {
  std::vector<std::vector<Point>> projections;
  for (const Mark& mark : scene) {
    projections.push_back(project_mark(mark, vertical, horizontal));
  }
  Axis x{90, 580};
  Axis y{340, 12};
  fit_axes(scene, projections, x, y);
  x.finalize_range();
  y.finalize_range();
  if (same_scale) {
    const double unit = std::max((x.high - x.low) / x.length(), (y.high - y.low) / y.length());
    x.set_span(unit * x.length());
    y.set_span(unit * y.length());
  }
  std::string svg = render_axes(caption, x, y);
  for (const auto& [mark, projection] : std::views::zip(scene, projections)) {
    if (mark.style == MarkStyle::event && !horizontal) {
      svg += format_text(R"(<path class="event" d="M{} {}V{}"/>)", x.to_pixel(mark.motion.times[0]),
                         y.first_pixel, y.last_pixel);
    }
    std::string points;
    for (const auto [x_value, y_value] : projection) {
      if (mark.style == MarkStyle::via_point) {
        svg += format_text(R"(<circle class="via" cx="{}" cy="{}" r="11"/>)", x.to_pixel(x_value),
                           y.to_pixel(y_value));
      } else {
        points += format_text(" {} {}", x.to_pixel(x_value), y.to_pixel(y_value));
      }
    }
    if (!points.empty()) {
      svg += format_text(R"(<path class="{}" d="M{}"/>)",
                         css_classes[std::to_underlying(mark.style)], points);
    }
  }
  return svg + "</svg></figure>\n";
}

PlotColumns select_plot_columns(std::span<const std::string> names) {
  const auto ends_in = [&](Index column, char letter) {
    return column < std::ssize(names) && to_lower_case(names[column]).ends_with(letter);
  };
  for (Index first = 0; first < std::ssize(names); ++first) {
    if (ends_in(first, 'x') && ends_in(first + 1, 'y')) {
      return {first, first + (ends_in(first + 2, 'z') ? 3 : 2), true};
    }
  }
  return {0, std::min<Index>(std::ssize(names), 3), false};
}

}  // namespace kinema::report
