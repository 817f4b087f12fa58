#pragma once

#include <functional>

#include "kinema/core/index.hpp"

namespace kinema {

/// The most threads that one call uses. It starts as `OMP_NUM_THREADS` where that is set, which is
/// how job schedulers share out a machine, and otherwise as the cores this process may run on.
int num_threads();
void set_num_threads(int count);
/// Lowers that for calls made from this thread, as a host with its own setting may. 0 lifts the
/// cap.
void cap_threads(int count);

/// How many threads are worth using on work that would take one thread about `seconds`.
int choose_thread_count(double seconds);

/// Calls `task(0)` to `task(count - 1)`, in any order, and returns when all have. `seconds` is a
/// rough cost of them all: small work, and work started from inside a task, stays on the calling
/// thread. If a task throws, those not yet begun are dropped and the exception is thrown here.
/// Safe in a forked child.
void parallel_for(Index count, double seconds, const std::function<void(Index)>& task);

}  // namespace kinema
