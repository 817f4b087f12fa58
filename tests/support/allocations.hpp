#pragma once

#include <atomic>

namespace kinema::test {

/// Every allocation in the process, including Eigen's.
inline std::atomic<long> allocations{0};

/// How many allocations `action` makes.
template <typename Action>
long allocations_in(Action action) {
  const long before = allocations;
  action();
  return allocations - before;
}

}  // namespace kinema::test
