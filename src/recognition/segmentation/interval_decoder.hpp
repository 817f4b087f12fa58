#pragma once

#include <deque>
#include <vector>

#include "kinema/core/matrix.hpp"

namespace kinema::internal {

/// Time is divided into cells, and a window starts at each.
constexpr Index cells_per_window = 16;
/// The cells of a window that are read from the recording. Its margins are their reflections, so a
/// window that is misaligned with a clip by less than one cell contains none of its neighbours.
constexpr Index core_cell_count = 14;

/// Fixed-lag Viterbi decoding of a semi-Markov model.
///
/// An interval of a class spans the cores of one or more consecutive windows. Each of its cells
/// costs as much as the most nearly centred of those windows, so windows that straddle a boundary
/// count for neither side. A cell outside all intervals costs `none_cost`.
class IntervalDecoder {
 public:
  IntervalDecoder(Index class_count, double none_cost);

  /// Appends the next window's cost for each class.
  void add_window(const VectorView& costs);

  /// The number of cells that the windows cover.
  [[nodiscard]] Index count_cells() const { return first_node_ + std::ssize(nodes_) - 1; }
  /// The number of cells whose class is final.
  [[nodiscard]] Index count_final_cells() const { return count_cells() - lag; }
  /// The class index of `cell`, or `no_class`, on the best path so far. `cell` must be below
  /// `count_cells()` and at least `count_final_cells() - 1`.
  [[nodiscard]] Index decode_cell(Index cell) const;

 private:
  static constexpr Index lag = 2 * cells_per_window;

  /// The best path that ends at a cell boundary, and its last interval.
  struct Node {
    double cost;
    Index class_index;
    Index start;
  };

  [[nodiscard]] const Node& get_node(Index boundary) const {
    return nodes_[boundary - first_node_];
  }

  double none_cost_;
  std::deque<Node> nodes_;
  Index first_node_ = 0;
  std::vector<Node> open_paths_;  ///< For each class, the best path that ends in that class.
  Vector previous_costs_;
};

}  // namespace kinema::internal
