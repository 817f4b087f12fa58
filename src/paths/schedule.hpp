#pragma once

#include <span>
#include <vector>

#include "kernels/development/table.hpp"
#include "paths/batch.hpp"

namespace kinema {

/// Consecutive steps of one path.
struct Piece {
  Index path;
  Index first_step;
  Index steps;
};

struct StepCost {
  double products;                ///< Matrix products in one step.
  double split_products;          ///< Additional ones if paths are split into pieces.
  bool parallel_channels = true;  ///< Whether different threads may process a path's channels.
};

struct Workload {
  std::vector<Index> steps;  ///< For each path.
  Index channels;
  Index size;  ///< Of the real matrices.
  Index vector_lanes;
  StepCost cost;
};

/// The assignment of a batch to SIMD lanes and threads. The product is associative, so paths that
/// are too few to fill them are split into pieces, whose developments are then multiplied.
struct Schedule {
  kernels::Layout layout;
  Index lanes;
  std::vector<Piece> pieces{};  ///< In order of path, then time.
  std::vector<Index> order{};   ///< Indices into `pieces`, by decreasing length.
  bool splits_paths = false;
  double seconds = 0;       ///< The estimated cost on one thread.
  double wall_seconds = 0;  ///< The estimated time on the available threads.

  /// A group is the pieces of one kernel call: a range of `order`.
  [[nodiscard]] Index count_groups() const { return divide_rounding_up(std::ssize(order), lanes); }
  [[nodiscard]] std::span<const Index> get_group(Index index) const {
    const std::span remaining = std::span(order).subspan(index * lanes);
    return remaining.first(std::min(lanes, std::ssize(remaining)));
  }
};

/// The schedule with the lowest estimated wall time.
Schedule select_schedule(const Workload& workload);

}  // namespace kinema
