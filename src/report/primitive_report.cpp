#include <algorithm>
#include <cmath>
#include <ranges>

#include "kinema/core/require.hpp"
#include "kinema/io/csv_writer.hpp"
#include "kinema/planning/limit_enforcement.hpp"
#include "kinema/planning/obstacle_avoidance.hpp"
#include "report/diagnostics.hpp"
#include "report/html.hpp"
#include "report/overlay.hpp"
#include "report/plan_marks.hpp"

namespace kinema {
namespace {

using namespace report;

void add_correlation(Page& page, const ProMP& model) {
  constexpr Index max_dimension = 200;
  constexpr Index max_labeled_dimension = 16;
  const Index size = model.dimension();
  page.add_heading("Correlation between dimensions");
  if (size > max_dimension) {
    page.add_paragraph(format_text("It is drawn for {} dimensions at most.", max_dimension));
    return;
  }
  const std::vector<std::string> names = make_column_names(model.names(), size);
  Matrix pooled_covariance = Matrix::Zero(size, size);
  for (const double time : Vector(Vector::LinSpaced(11, 0, model.duration()))) {
    pooled_covariance += model.covariance(time);
  }
  const Vector scales = pooled_covariance.diagonal().unaryExpr(
      [](double value) { return value > 0 ? 1 / std::sqrt(value) : 0; });
  const Matrix correlation = scales.asDiagonal() * pooled_covariance * scales.asDiagonal();
  Index first = 0;
  Index second = 0;
  Matrix magnitudes = correlation.cwiseAbs();
  magnitudes.diagonal().setConstant(-1);
  magnitudes.maxCoeff(&first, &second);
  page.add_paragraph(format_text(
      "How departures from the mean go together over the motion: blue in the same direction, red "
      "in opposite ones. The closest pair is {} and {}, at {:.2f}.",
      names[std::min(first, second)], names[std::max(first, second)], correlation(first, second)));
  std::vector<TableRow> texts(size <= max_labeled_dimension ? size : 0);
  for (Index row = 0; row < std::ssize(texts); ++row) {
    for (const double value : correlation.row(row)) {
      texts[row].push_back(format_text("{:.2f}", value));
    }
  }
  page.add_heat_map(names, names, correlation, texts);
}

// A page under construction, with the scene and legend that its plots share.
struct ReportBuilder {
  Page page;
  Scene scene;
  std::string legend;

  template <typename Model>
  ReportBuilder(const Model& model, std::string_view kind, const ReportOptions& options)
      : page(options.title.empty() ? kind : options.title) {
    page.add_paragraph(
        format_text("A {} in {}, with {} basis functions in each. {} lasts {:.4g} s.", kind,
                    format_count(model.dimension(), "dimension"), model.parameters().basis.size(),
                    model.is_cyclic() ? "One cycle" : "The motion", model.duration()));
    for (const std::string& line : model.chart().describe(model.names())) {
      page.add_paragraph(line);
    }
    for (const std::string& line : get_event_timeline(model.parameters()).describe(model.names())) {
      page.add_paragraph(line);
    }
  }

  // Adds the diagnostics to the page, and some of the demonstrations to the scene. `period`
  // is the model's duration before `options.duration` applies.
  void add_demonstrations(const PrimitiveView& model, std::span<const Trajectory> demonstrations,
                          double period, const ReportOptions& options) {
    const auto names =
        make_source_names(options.sources, std::ssize(demonstrations), "demonstration");
    const Overlay overlay = make_overlay(model, demonstrations, names, options, period);
    add_diagnostics(page, model, overlay);
    const Index total = std::ssize(overlay.motions);
    const Index shown = std::min<Index>(total, 20);
    for (Index index = 0; index < shown; ++index) {
      scene.push_back({MarkStyle::demonstration, overlay.motions[index * total / shown]});
    }
    if (shown > 0) {
      legend += format_text(" Grey: {} of the {} given, stretched to the model's duration.", shown,
                            format_count(total, "motion"));
    }
  }

  // Lists the components with their weights before and after the via-points, and draws those that
  // are not played.
  void add_routes(const ProMPMixture& learned, const Vector& posterior, Index played_index) {
    page.add_heading("Routes");
    page.add_paragraph(format_text(
        "It is a mixture of {}, and route {} is played. A motion is compared with its nearest "
        "route.",
        format_count(learned.weights().size(), "route"), played_index));
    std::vector<TableRow> rows;
    for (const auto& [index, route] : std::views::enumerate(learned.components())) {
      rows.push_back({std::to_string(index),
                      std::to_string(std::ranges::count(learned.assignments(), index)),
                      format_text("{:.1f}%", 100 * learned.weights()[index]),
                      format_text("{:.1f}%", 100 * posterior[index])});
      if (index != played_index) {
        add_model(scene, PrimitiveView(route));
        scene.back().style = MarkStyle::route;
      }
    }
    page.add_table({"route", "demonstrations", "weight", "given the via-points"}, rows);
    legend += " Purple: the other routes.";
  }

  template <typename Model>
  void add_limits_and_obstacles(const Model& model, const PrimitiveView& view, const Limits& limits,
                                std::span<const Obstacle> obstacles) {
    if (!limits.empty()) {
      add_limits(page, scene, view, limits, find_limit_violations(model, limits));
      legend += " Red dashes: the position limits that are near the motion.";
    }
    add_obstacles(scene, view, obstacles);
    legend += obstacles.empty() ? "" : " Red discs, in the path's views: obstacles.";
  }

  // Plots the scene with `model`, which is `learned` after planning.
  void add_plots(const PrimitiveView& learned, const PrimitiveView& model,
                 const Scene& via_points) {
    if (Trajectory mean = learned.sample_mean();
        !mean.values.isApprox(model.sample_mean().values, 1e-9)) {
      scene.push_back({MarkStyle::unadapted, std::move(mean)});
      legend += " Black dashes: the learned mean.";
    }
    legend += via_points.empty() ? "" : " Orange: via-points.";
    legend += model.timeline.events.empty() ? "" : " Dotted vertical lines: events.";
    add_model(scene, model);
    scene.append_range(via_points);

    const std::vector<std::string> names = make_column_names(model.names, model.dimension);
    page.add_heading("Each dimension");
    page.add_paragraph(format_text("Against time in seconds. Blue: the {}.{}",
                                   model.compute_std ? "mean and its 95% band" : "motion", legend));
    std::string figures;
    for (Index column = 0; column < model.dimension; ++column) {
      figures += render_plot(names[column], scene, column);
    }
    page.add_figures(figures);
    if (model.dimension < 2) {
      return;
    }

    const auto [first, end, is_spatial] = select_plot_columns(names);
    page.add_heading("The path in space");
    page.add_paragraph(is_spatial
                           ? "Both axes of a view have the same scale."
                           : "No columns are named x and y, so these are the first dimensions.");
    figures.clear();
    for (Index vertical = first + 1; vertical < end; ++vertical) {
      for (Index horizontal = first; horizontal < vertical; ++horizontal) {
        figures +=
            render_plot(format_text("{} (up) against {}", names[vertical], names[horizontal]),
                        scene, vertical, horizontal, is_spatial);
      }
    }
    page.add_figures(figures);
  }
};

// The start and the goal of `adapted`, where they differ from those of `model`. A cycle's goal is
// its centre, which it never passes.
Scene make_endpoint_marks(const DMP& model, const DMP& adapted) {
  Scene marks;
  const auto add_endpoint = [&](double time) {
    const Vector times = Vector::Constant(1, time);
    marks.push_back({MarkStyle::via_point, {times, adapted.rollout(times)}});
  };
  if (adapted.start() != model.start()) {
    add_endpoint(0);
  }
  if (adapted.goal() != model.goal() && !adapted.is_cyclic()) {
    add_endpoint(adapted.duration());
  }
  return marks;
}

// `plan` is the result of `request`.
std::string render_plan(const ProMPMixture& model, const MotionPlan& plan,
                        const MotionRequest& request, std::span<const Trajectory> demonstrations,
                        const ReportOptions& options) {
  const ProMP& planned = plan.model;
  const ProMPMixture unconstrained = without_obstacles(without_limits(model));
  const ProMPMixture routes = unconstrained.with_duration(planned.duration());
  const ProMP& timed = routes.components()[plan.component_index];
  PrimitiveView learned(timed);
  ReportBuilder builder(planned, "probabilistic movement primitive", options);
  if (const auto& frames = timed.parameters().frames) {
    builder.page.add_paragraph(format_text(
        "It takes {}; {}. It is drawn {}.", format_count(frames->frame_count(), "object frame"),
        frames->columns.describe(timed.names()),
        request.frames.empty() ? "over all demonstrated frames" : "for the new ones"));
  }
  for (const std::string& warning : plan.warnings) {
    builder.page.add_paragraph("Warning: " + warning);
  }
  const PrimitiveView drawn(planned);
  const Limits& limits = options.limits.empty() ? planned.parameters().limits : options.limits;
  const auto& obstacles =
      options.obstacles.empty() ? planned.parameters().obstacles : options.obstacles;
  builder.add_limits_and_obstacles(planned, drawn, limits, obstacles);
  for (const LimitViolation& violation : plan.corrected_violations) {
    builder.page.add_paragraph(format_text("The path was reshaped, since otherwise {}.",
                                           describe_violation(violation, planned.names())));
  }
  if (routes.components().size() > 1) {
    learned.routes = routes.components();
    const double* seconds = std::get_if<double>(&request.duration);  // The via-points' clock.
    builder.add_routes(routes,
                       unconstrained.with_duration(seconds != nullptr ? *seconds : model.duration())
                           .reweight(request.via_points)
                           .weights(),
                       plan.component_index);
  }
  if (timed.parameters().weight_covariance.pinned_latents.rows() > 0) {
    builder.page.add_paragraph(
        "It is already conditioned, so its band need not hold the demonstrations.");
  }
  builder.add_demonstrations(learned, demonstrations, model.duration(), options);
  if (limits.empty() && obstacles.empty()) {  // Otherwise each sample needs a correction.
    const Vector times = Vector::LinSpaced(plot_sample_count, 0, timed.duration());
    for (Matrix& sample : planned.sample(times, 3)) {
      builder.scene.push_back({MarkStyle::sample, {times, std::move(sample)}});
    }
    builder.legend += " Green: three samples.";
  }
  builder.add_plots(learned, drawn, make_via_point_marks(drawn, planned.constraints()));
  if (timed.dimension() > 1) {
    add_correlation(builder.page, timed);
  }
  return builder.page.render();
}

}  // namespace

std::string html_report(const ProMP& model, std::span<const Trajectory> demonstrations,
                        const ReportOptions& options, std::span<const ViaPoint> via_points) {
  return html_report(ProMPMixture({model}, Vector::Ones(1)), demonstrations, options, via_points);
}

std::string html_report(const ProMPMixture& model, std::span<const Trajectory> demonstrations,
                        const ReportOptions& options, std::span<const ViaPoint> via_points) {
  return html_report(model, demonstrations, options,
                     MotionRequest{.via_points = {via_points.begin(), via_points.end()}});
}

std::string html_report(const ProMP& model, std::span<const Trajectory> demonstrations,
                        const ReportOptions& options, MotionRequest request) {
  return html_report(ProMPMixture({model}, Vector::Ones(1)), demonstrations, options,
                     std::move(request));
}

std::string html_report(const ProMPMixture& model, std::span<const Trajectory> demonstrations,
                        const ReportOptions& options, MotionRequest request) {
  if (options.duration && std::holds_alternative<std::monostate>(request.duration)) {
    request.duration = *options.duration;
  }
  const MotionPlan plan = model.components().size() == 1
                              ? plan_motion(model.components().front(), request)
                              : plan_motion(model, request);
  return render_plan(model, plan, request, demonstrations, options);
}

std::string html_report(const DMP& model, std::span<const Trajectory> demonstrations,
                        const ReportOptions& options, const std::optional<DMP>& adapted) {
  const DMP timed = options.apply_duration(model);
  const DMP drawn = adapted ? options.apply_duration(*adapted) : timed;
  const PrimitiveView learned(timed);
  require(drawn.dimension() == learned.dimension,
          "the adapted model has {} dimensions, but the model has {}", drawn.dimension(),
          learned.dimension);
  ReportBuilder builder(timed, "dynamic movement primitive", options);
  const PrimitiveView view(drawn, options.obstacles);
  builder.add_limits_and_obstacles(drawn, view, options.limits, options.obstacles);
  builder.add_demonstrations(learned, demonstrations, model.duration(), options);
  builder.add_plots(learned, view, make_endpoint_marks(timed, drawn));
  return builder.page.render();
}

}  // namespace kinema
