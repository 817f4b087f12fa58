#include "kinema/planning/obstacle_avoidance.hpp"

#include <utility>

#include "kinema/core/require.hpp"
#include "primitives/correction/obstacle_scanner.hpp"
#include "primitives/correction/requirements.hpp"
#include "primitives/obstacle_validation.hpp"

namespace kinema {

ProMP avoid_obstacles(const ProMP& model, std::span<const Obstacle> obstacles) {
  if (obstacles.empty()) {
    return model;
  }
  ProMP::Parameters result = model.parameters();
  for (const Obstacle& obstacle : obstacles) {
    internal::add_obstacle(result.obstacles, obstacle);
  }
  try {
    return internal::correct_mean(ProMP(std::move(result)), model.parameters().limits);
  } catch (const InvalidInput& error) {
    fail("{}{}", error, internal::describe_requirements(model.parameters()));
  }
}

ProMP without_obstacles(const ProMP& model) {
  ProMP::Parameters result = model.parameters();
  result.obstacles.clear();
  return ProMP(std::move(result));
}

void require_clearance(const ProMP& model, std::span<const Obstacle> obstacles) {
  if (obstacles.empty()) {
    return;
  }
  for (const Obstacle& obstacle : obstacles) {
    internal::validate_model_obstacle(model, obstacle);
  }
  const internal::ObstacleScanner scanner(model.parameters(), obstacles);
  for (const internal::HalfSpace& collision :
       scanner.find_collisions(scanner.compute_path(model.parameters().weight_mean))) {
    fail("{}", scanner.describe_collision(collision));
  }
}

}  // namespace kinema
