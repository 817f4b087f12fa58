#pragma once

#include <span>

#include "kinema/primitives/obstacle.hpp"
#include "kinema/primitives/promp_mixture.hpp"

// Spherical obstacles, applied to a ProMP in continuous time.
namespace kinema {

/// The model with `obstacles` added to its stored ones, and with the most probable mean found that
/// clears them all, is within its stored limits, and keeps the ends, the exact constraints and the
/// positions at events. A detour beyond the demonstrations' reach is a smooth deformation. Samples
/// and later operations clear them too. Throws `InvalidInput` if no such motion is found.
ProMP avoid_obstacles(const ProMP& model, std::span<const Obstacle> obstacles);
ProMPMixture avoid_obstacles(const ProMPMixture& model, std::span<const Obstacle> obstacles);

/// The same mean and covariance, with no stored obstacles.
ProMP without_obstacles(const ProMP& model);
ProMPMixture without_obstacles(const ProMPMixture& model);

/// Throws `InvalidInput`, with the obstacle's index and a time, if the mean enters an obstacle.
void require_clearance(const ProMP& model, std::span<const Obstacle> obstacles);

}  // namespace kinema
