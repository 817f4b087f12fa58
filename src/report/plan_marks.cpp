#include "report/plan_marks.hpp"

#include <algorithm>
#include <array>
#include <cmath>
#include <limits>
#include <map>
#include <numbers>
#include <ranges>

#include "kinema/core/format.hpp"
#include "kinema/core/text.hpp"
#include "kinema/io/csv_writer.hpp"
#include "primitives/correction/coordinate_limits.hpp"

namespace kinema::report {
namespace {

constexpr double undrawn = std::numeric_limits<double>::quiet_NaN();

// The column of each coordinate outside the quaternions.
std::vector<Index> list_flat_columns(const PrimitiveView& model) {
  return model.chart.is_plain()
             ? std::vector<Index>(std::from_range, std::views::iota(Index{0}, model.dimension))
             : model.chart.flat_columns();
}

std::string format_bound(double bound) {
  return std::isfinite(bound) ? format_text("{:.4g}", bound) : "none";
}

void add_limit_table(Page& page, const PrimitiveView& model,
                     const internal::CoordinateLimits& bounds) {
  constexpr Index sample_count = 2001;
  const Vector times = Vector::LinSpaced(sample_count, 0, model.duration);
  const std::vector<std::string> names = make_column_names(model.names, model.dimension);
  const std::vector<Index> columns = list_flat_columns(model);
  const Matrix positions = model.compute_mean(times);
  TableRow header{"column", "positions", "limits"};
  std::vector<TableRow> rows;
  for (const auto [coordinate, column] : std::views::enumerate(columns)) {
    rows.push_back({names[column],
                    format_text("{:.4g} to {:.4g}", positions.col(column).minCoeff(),
                                positions.col(column).maxCoeff()),
                    format_text("{} to {}", format_bound(bounds.min_position[coordinate]),
                                format_bound(bounds.max_position[coordinate]))});
  }
  using enum Derivative;
  for (const auto [index, derivative] :
       std::views::enumerate(std::array{velocity, acceleration, jerk})) {
    if (derivative == jerk && !bounds.max_derivatives.row(index).array().isFinite().any()) {
      break;
    }
    header.insert(header.end(), {format_text("peak {}", to_string(derivative)), "limit"});
    const Matrix magnitudes = model.evaluate(times, derivative).cwiseAbs();
    for (const auto [coordinate, column] : std::views::enumerate(columns)) {
      rows[coordinate].push_back(format_text("{:.4g}", magnitudes.col(column).maxCoeff()));
      rows[coordinate].push_back(format_bound(bounds.max_derivatives(index, coordinate)));
    }
  }
  page.add_table(header, rows);
}

}  // namespace

Scene make_via_point_marks(const PrimitiveView& model, std::span<const Constraint> constraints) {
  const std::vector<Index> columns = list_flat_columns(model);
  std::map<double, Matrix> points;
  for (const auto& [time, derivative, coordinate, target, variance] : constraints) {
    if (derivative != Derivative::position) {
      continue;
    }
    Matrix& point =
        points.try_emplace(time, Matrix::Constant(1, model.dimension, undrawn)).first->second;
    if (const Index offset = coordinate - std::ssize(columns); offset < 0) {
      point(0, columns[coordinate]) = target;
    } else {  // A quaternion's target is in tangent coordinates, so the mean stands in for it.
      const auto& components = model.chart.quaternions()[offset / 3].columns;
      point(0, components) = model.compute_mean(Vector::Constant(1, time))(0, components);
    }
  }
  Scene scene;
  for (auto& [time, point] : points) {
    const bool is_other_cycle = time < 0 || time > model.duration * (1 + 1e-9);
    const double offset = is_other_cycle ? model.duration * std::floor(time / model.duration) : 0;
    scene.push_back({MarkStyle::via_point, {Vector::Constant(1, time - offset), std::move(point)}});
  }
  return scene;
}

void add_obstacles(Scene& scene, const PrimitiveView& model, std::span<const Obstacle> obstacles) {
  constexpr Index vertex_count = 49;
  const Eigen::ArrayXd angles = Eigen::ArrayXd::LinSpaced(vertex_count, 0, 2 * std::numbers::pi);
  const std::vector<Index> columns = list_flat_columns(model);
  const PlotColumns plotted = select_plot_columns(make_column_names(model.names, model.dimension));
  for (const Obstacle& obstacle : obstacles) {
    validate_obstacle(obstacle, model.chart, model.dimension);
    Vector centre = Vector::Constant(model.dimension, undrawn);
    for (Index index = 0; index < std::min(obstacle.centre.size(), std::ssize(columns)); ++index) {
      centre[columns[index]] = obstacle.centre[index];
    }
    // Each circle has values in two columns only, so no other view draws it.
    for (Index vertical = plotted.first + 1; vertical < plotted.end; ++vertical) {
      for (Index horizontal = plotted.first; horizontal < vertical; ++horizontal) {
        Trajectory circle{Vector::Constant(vertex_count, undrawn),
                          Matrix::Constant(vertex_count, model.dimension, undrawn)};
        circle.values.col(horizontal) = centre[horizontal] + obstacle.radius * angles.cos();
        circle.values.col(vertical) = centre[vertical] + obstacle.radius * angles.sin();
        scene.push_back({MarkStyle::obstacle, std::move(circle)});
      }
    }
  }
}

void add_limits(Page& page, Scene& scene, const PrimitiveView& model, const Limits& limits,
                std::span<const LimitViolation> violations) {
  std::vector<LimitViolation> level_violations;  // `violations` has these too.
  const internal::CoordinateLimits bounds = internal::resolve_limits(
      limits, model.chart, model.dimension, model.names, model.timeline.discrete_columns,
      model.timeline.events, &level_violations);
  page.add_heading("Limits");
  if (violations.empty()) {
    page.add_paragraph("The motion is within all of its limits.");
  }
  for (const LimitViolation& violation : violations) {
    page.add_paragraph(format_text("Violation: {}.", describe_violation(violation, model.names)));
  }
  add_limit_table(page, model, bounds);

  const std::vector<Index> columns = list_flat_columns(model);
  for (const Vector* bound : {&bounds.min_position, &bounds.max_position}) {
    Trajectory line{Vector::LinSpaced(2, 0, model.duration),
                    Matrix::Constant(2, model.dimension, undrawn)};
    for (const auto [coordinate, column] : std::views::enumerate(columns)) {
      line.values.col(column).setConstant((*bound)[coordinate]);
    }
    scene.push_back({MarkStyle::limit, std::move(line)});
  }
}

std::string describe_violation(const LimitViolation& violation,
                               std::span<const std::string> names) {
  const auto& [dimension, derivative, time, value, limit] = violation;
  return format_text("the {} of {} is {:.4g} at {:.4g} s, past its limit of {:.4g}",
                     to_string(derivative), format_dimension(dimension, names), value, time, limit);
}

}  // namespace kinema::report
