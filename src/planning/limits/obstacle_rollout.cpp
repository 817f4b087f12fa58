// Limits for a DMP's rollout with obstacles, which is not linear in the weights.

#include <algorithm>
#include <array>
#include <cmath>

#include "kinema/core/require.hpp"
#include "kinema/core/text.hpp"
#include "kinema/planning/limit_enforcement.hpp"
#include "primitives/correction/linear_motion.hpp"
#include "primitives/promp/constraints.hpp"

namespace kinema {

double find_min_rollout_duration(const DMP& model, const Limits& limits,
                                 std::span<const Obstacle> obstacles) {
  if (obstacles.empty() || limits.empty()) {
    return 0;
  }
  // Several points for each step of the avoidance term, and a margin for the time between them.
  constexpr Index points_per_cycle = 16'000;
  constexpr double duration_margin = 1.002;
  const Index cycle_count = model.is_cyclic() ? 4 : 1;  // The response to a start has then decayed.
  const Vector times = Vector::LinSpaced(cycle_count * points_per_cycle + 1, 0,
                                         static_cast<double>(cycle_count) * model.duration());
  const internal::LinearMotion motion(model);
  const auto boxes = internal::list_box_constraints(
      motion.parameters(),
      internal::resolve_limits(limits, model.chart(), model.dimension(), model.names(),
                               model.parameters().discrete_columns, model.events()));
  std::array<Matrix, 3> rollouts;
  double factor = 0;
  for (const internal::BoxConstraint& box : boxes) {
    if (std::ranges::none_of(obstacles, [&](const Obstacle& obstacle) {
          return box.coordinate < obstacle.centre.size() &&
                 !std::isnan(obstacle.centre[box.coordinate]);
        })) {
      continue;
    }
    const Index column = internal::get_column(model.chart(), box.coordinate);
    require(box.order() < 3,
            "a DMP's obstacle avoidance has unbounded jerk in {}: set {} to inf, or use a ProMP",
            format_dimension(column, model.names()), OptionReference{"max_jerk"});
    Matrix& rollout = rollouts[box.order()];
    if (rollout.size() == 0) {
      rollout = model.rollout(times, box.derivative, obstacles);
    }
    const auto values = rollout.col(column).array();
    Index row = 0;
    const double excess = (values - box.upper).max(box.lower - values).maxCoeff(&row);
    if (box.order() > 0) {
      factor =
          std::max(factor, std::pow(1 + excess / box.upper, 1 / static_cast<double>(box.order())));
    } else {
      require(excess <= internal::exact_tolerance * box.scale,
              "obstacle avoidance moves {} to {:.4g} at {:.4g} s, outside its position limits "
              "[{}, {}]: widen them, or use a ProMP",
              format_dimension(column, model.names()), values[row], times[row], box.lower,
              box.upper);
    }
  }
  return duration_margin * factor * model.duration();
}

}  // namespace kinema
