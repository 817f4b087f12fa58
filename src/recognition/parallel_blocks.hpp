#pragma once

#include <algorithm>

#include "kinema/core/parallel.hpp"

namespace kinema::recognition {

/// `parallel_for` over consecutive blocks of `total` items. Calls `task(first, count)`.
template <typename Task>
void parallel_for_blocks(Index total, Index block_size, double seconds, const Task& task) {
  parallel_for((total + block_size - 1) / block_size, seconds, [&](Index block) {
    task(block * block_size, std::min(block_size, total - block * block_size));
  });
}

}  // namespace kinema::recognition
