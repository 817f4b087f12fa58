#pragma once

#include <span>
#include <vector>

#include "primitives/correction/linear_motion.hpp"

namespace kinema::internal {

/// An interval of the phase that must last at least `duration` seconds.
struct Dwell {
  double start_phase;
  double end_phase;
  double duration;
};

/// The intervals from each event until the mean moves again, in which a gripper has time to act.
std::vector<Dwell> find_event_dwells(const ProMP& model);

/// Time-optimal path parameterisation: the phase, with its duration, that takes a ProMP's stroke
/// from rest to rest soonest within the bounds on its derivatives. The bounds hold on a grid, so
/// the caller scales the duration for continuous time. `path` has the linear phase of one second,
/// and a bounded coordinate of it must move.
Phase optimize_phase(const LinearMotion& path, std::span<const BoxConstraint> boxes,
                     std::span<const Dwell> dwells);

}  // namespace kinema::internal
