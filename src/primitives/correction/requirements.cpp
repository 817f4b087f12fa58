#include "primitives/correction/requirements.hpp"

#include <algorithm>
#include <cmath>
#include <string_view>
#include <utility>

#include "kinema/core/require.hpp"
#include "primitives/correction/correction_problem.hpp"
#include "primitives/promp/moments.hpp"

namespace kinema::internal {

std::string describe_requirements(const ProMP::Parameters& model) {
  const auto describe = [](bool is_stored, std::string_view kind, std::string_view option) {
    return is_stored
               ? format_text("; the model stores {}, which {} drops", kind, OptionReference{option})
               : "";
  };
  return describe(!model.obstacles.empty(), "obstacles", "without_obstacles") +
         describe(!model.limits.empty(), "limits", "without_limits");
}

ProMP restore_requirements(ProMP model) {
  const ProMP::Parameters& stored = model.parameters();
  if (!has_requirements(stored)) {
    return model;
  }
  try {
    return correct_mean(model, stored.limits);
  } catch (const InvalidInput& error) {
    fail("{}{}", error, describe_requirements(stored));
  }
}

ProMP correct_mean(const ProMP& model, const Limits& limits) {
  return ProMP(replace_mean(model.parameters(), CorrectionProblem(model, limits).solve(), limits));
}

ProMP::Parameters replace_mean(ProMP::Parameters model, Matrix weights, const Limits& limits) {
  model.weight_mean = std::move(weights);
  model.limits = keep_finite_bounds(limits);
  // Each of these would replace the mean again.
  model.context = {};
  model.frames = {};
  if (has_requirements(model)) {
    model.training_state.reset();
  }
  return model;
}

void add_obstacle(std::vector<Obstacle>& obstacles, Obstacle obstacle) {
  const auto is_equal = [&](const Obstacle& other) {
    return other.radius == obstacle.radius &&
           std::ranges::equal(other.centre, obstacle.centre, [](double left, double right) {
             return left == right || (std::isnan(left) && std::isnan(right));
           });
  };
  if (std::ranges::none_of(obstacles, is_equal)) {
    obstacles.push_back(std::move(obstacle));
  }
}

void draw_corrected_weights(const ProMP& model, const Limits& limits, Index count,
                            std::uint64_t seed,
                            const std::function<void(const MatrixView&)>& callback) {
  // A mean on the boundary of the feasible set often has room on only one side.
  constexpr double retry_factor = -0.7;
  constexpr double min_fraction = 0.02;
  const CorrectionProblem problem(model, limits);
  const Matrix mean = problem.solve();
  draw_weights(model.parameters(), count, seed, [&](const MatrixView& sample) {
    auto weights = problem.try_solve(sample);
    for (double fraction = retry_factor; !weights && std::abs(fraction) > min_fraction;
         fraction *= retry_factor) {
      weights = problem.try_solve(mean + fraction * (sample - problem.get_weights()));
    }
    callback(weights ? *weights : mean);
  });
}

}  // namespace kinema::internal
