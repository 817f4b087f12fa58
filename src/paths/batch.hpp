#pragma once

#include <algorithm>
#include <span>
#include <string_view>

#include "kinema/core/parallel.hpp"
#include "kinema/core/require.hpp"

// Size checks and work partitioning for arrays that have a row for each item of a batch.
namespace kinema {

inline void require_rows(std::size_t size, Index row_count, Index row_size, std::string_view name) {
  require(static_cast<Index>(size) == row_count * row_size,
          "the {} must have {} rows of {} values, got {} values", name, row_count, row_size, size);
}

template <typename Scalar>
bool is_all_zero(std::span<const Scalar> values) {
  return std::ranges::all_of(values, [](Scalar value) { return value == Scalar{}; });
}

/// Zeroes each of the `row_count` rows of `gradients` whose row of `cotangents` is zero. For an
/// item that is not finite and is left out of the loss, the kernels compute 0·NaN.
template <typename Real>
void clear_unused_gradients(Index row_count, std::span<const Real> cotangents,
                            std::span<Real> gradients) {
  const Index cotangent_size = std::ssize(cotangents) / std::max<Index>(row_count, 1);
  const Index gradient_size = std::ssize(gradients) / std::max<Index>(row_count, 1);
  for (Index row = 0; row < row_count; ++row) {
    if (is_all_zero(cotangents.subspan(row * cotangent_size, cotangent_size))) {
      std::ranges::fill(gradients.subspan(row * gradient_size, gradient_size), 0);
    }
  }
}

constexpr Index divide_rounding_up(Index value, Index divisor) {
  return (value + divisor - 1) / divisor;
}

/// Calls `visit(first, end)` on ranges that partition `count` items, which are too small to be a
/// task each. `seconds` is their estimated cost on one thread.
void parallel_for_chunks(Index count, double seconds, auto visit) {
  constexpr double seconds_per_chunk = 1e-3;
  const Index threads = choose_thread_count(seconds);
  const Index chunks = std::min(count, std::max(threads == 1 ? 1 : 4 * threads,
                                                static_cast<Index>(seconds / seconds_per_chunk)));
  parallel_for(chunks, seconds,
               [&](Index chunk) { visit(count * chunk / chunks, count * (chunk + 1) / chunks); });
}

}  // namespace kinema
