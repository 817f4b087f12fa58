#include "recognition/segmentation/interval_decoder.hpp"

#include <algorithm>
#include <limits>

#include "kinema/recognition/segmentation.hpp"

namespace kinema::internal {
namespace {

constexpr double interval_penalty = 0.7;
/// Unlabelled runs of at most this many cells are transitions, which go to their neighbours.
constexpr Index max_transition_cells = 5;

}  // namespace

IntervalDecoder::IntervalDecoder(Index class_count, double none_cost)
    : none_cost_(none_cost),
      open_paths_(class_count, {std::numeric_limits<double>::infinity(), no_class, 0}),
      previous_costs_(Vector::Zero(class_count)) {
  for (Index boundary = 0; boundary < core_cell_count; ++boundary) {
    nodes_.push_back({none_cost * static_cast<double>(boundary), no_class, 0});
  }
}

void IntervalDecoder::add_window(const VectorView& costs) {
  constexpr double span = core_cell_count;
  const Index start = count_cells() + 1 - core_cell_count;
  const double entry_cost = get_node(start).cost + interval_penalty;
  Node best{nodes_.back().cost + none_cost_, no_class, count_cells()};
  for (Index index = 0; index < costs.size(); ++index) {
    Node& path = open_paths_[index];
    // An extension moves the interval's last half window from the previous window to this one.
    path.cost += (span + 1) / 2 * costs[index] - (span - 1) / 2 * previous_costs_[index];
    if (const double cost = entry_cost + span * costs[index]; cost < path.cost) {
      path = {cost, index, start};
    }
    best = path.cost < best.cost ? path : best;
  }
  previous_costs_ = costs;
  nodes_.push_back(best);
  if (std::ssize(nodes_) > lag + max_transition_cells + 3) {
    nodes_.pop_front();
    ++first_node_;
  }
}

Index IntervalDecoder::decode_cell(Index cell) const {
  const Index first = std::max<Index>(cell - max_transition_cells - 1, 0);
  std::vector<Index> path(count_cells() - first);
  for (Index end = count_cells(); end > first;) {
    const Node& node = get_node(end);
    const Index start = std::max(node.start, first);
    std::fill(path.begin() + (start - first), path.begin() + (end - first), node.class_index);
    end = start;
  }
  const Index offset = cell - first;
  Index before = offset;
  Index after = offset;
  while (before >= 0 && path[before] == no_class) {
    --before;
  }
  while (after < std::ssize(path) && path[after] == no_class) {
    ++after;
  }
  const bool has_before = before >= 0;
  const bool has_after = after < std::ssize(path);
  if (after - before - 1 > max_transition_cells || !(has_before || has_after)) {
    return no_class;
  }
  return path[has_before && (!has_after || offset - before <= after - offset) ? before : after];
}

}  // namespace kinema::internal
