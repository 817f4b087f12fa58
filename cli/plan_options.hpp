#pragma once

#include <algorithm>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "command.hpp"
#include "kinema/io/csv_writer.hpp"
#include "kinema/planning/limit_enforcement.hpp"
#include "kinema/planning/motion_plan.hpp"
#include "kinema/planning/obstacle_avoidance.hpp"
#include "kinema/primitives/dmp.hpp"
#include "limit_options.hpp"
#include "notation.hpp"

namespace kinema::cli {

/// The options that plan a motion, which `generate` and `report` share.
struct PlanArguments {
  std::vector<std::string> via_positions;
  std::vector<std::string> via_velocities;
  std::vector<std::string> obstacles;
  std::optional<std::string> context;
  std::vector<std::string> frames;
  std::optional<std::string> duration;
  bool free_ends = false;
  bool without_obstacles = false;
  bool without_limits = false;
  bool reshape = false;
  bool vary_pace = false;
  LimitArguments limits;
  std::optional<std::string> phase;

  /// Their declarations, which point into this object.
  [[nodiscard]] std::vector<Option> declare_options();
  [[nodiscard]] bool is_shortest() const { return duration == "shortest"; }
};

/// The help on the notation of these options.
constexpr std::string_view plan_notes =
    "TIME is seconds, a percentage, start, end or eventN. VALUES has a number or _ (free) for\n"
    "each dimension, or NAME=NUMBER for some. A via-point without a VARIANCE is met exactly.\n"
    "A via-point leaves the ends and the events in place, unless it is at one of them.\n"
    "A DMP takes via-points at the start and the end only.\n";

std::vector<Obstacle> parse_obstacles(const auto& model, const PlanArguments& arguments) {
  const std::vector<std::string> names = make_column_names(model.names(), model.dimension());
  std::vector<Obstacle> obstacles(arguments.obstacles.size());
  std::ranges::transform(arguments.obstacles, obstacles.begin(), [&](const std::string& text) {
    return parse_obstacle(text, model.chart(), names);
  });
  return obstacles;
}

/// Applies `--without-obstacles` and `--without-limits` to a ProMP or a mixture.
template <typename Model>
Model drop_stored_requirements(Model model, const PlanArguments& arguments) {
  if (arguments.without_obstacles) {
    model = without_obstacles(model);
  }
  return arguments.without_limits ? without_limits(model) : std::move(model);
}

MotionRequest parse_request(const ProMP& model, const Limits& limits,
                            const PlanArguments& arguments);

/// Applies the options. The rollout must still be given the obstacles.
DMP adapt_dmp(const DMP& model, const Limits& limits, const PlanArguments& arguments);

}  // namespace kinema::cli
