#pragma once

#include <cstdint>
#include <functional>
#include <string>
#include <vector>

#include "kinema/primitives/promp.hpp"

// A ProMP's requirements are its stored obstacles and limits. Its mean and its samples meet them.
namespace kinema::internal {

inline bool has_requirements(const ProMP::Parameters& model) {
  return !model.obstacles.empty() || !model.limits.empty();
}

/// The end of an error message, which names the options that drop the requirements; or nothing.
std::string describe_requirements(const ProMP::Parameters& model);

/// The last step of every operation that changes a mean or its timing: the model with its mean
/// corrected to meet its requirements. Throws `InvalidInput`, with the cause, if none is found.
ProMP restore_requirements(ProMP model);

/// The model that stores `limits` instead of its own, and whose mean meets those and its obstacles.
ProMP correct_mean(const ProMP& model, const Limits& limits);

/// The parameters with this mean, which must meet `limits`, and with `limits` stored.
ProMP::Parameters replace_mean(ProMP::Parameters model, Matrix weights, const Limits& limits);

/// Appends `obstacle` unless an equal one is there.
void add_obstacle(std::vector<Obstacle>& obstacles, Obstacle obstacle);

/// As `draw_weights`, but each draw is corrected to meet `limits` and the model's obstacles. If it
/// cannot be, it is reflected about the corrected mean and moved towards it, until it can.
void draw_corrected_weights(const ProMP& model, const Limits& limits, Index count,
                            std::uint64_t seed,
                            const std::function<void(const MatrixView&)>& callback);

/// `ProMP::with_duration` and `ProMP::with_phase`, without restoring the requirements.
void set_duration(ProMP::Parameters& model, double seconds);
void set_phase_shape(ProMP::Parameters& model, const Phase& shape);

}  // namespace kinema::internal
