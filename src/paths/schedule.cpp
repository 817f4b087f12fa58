#include "paths/schedule.hpp"

#include <algorithm>
#include <numeric>
#include <utility>

namespace kinema {
namespace {

using kernels::Layout;

constexpr Index min_piece_steps = 4;

// The time of one matrix product and its overhead, for all the matrices that the layout holds. Only
// the ratios matter; they were fitted to timings on a Zen 5 core.
double estimate_product_seconds(const Workload& workload, Layout layout) {
  constexpr double multiply_add = 0.125e-9;
  const auto n = static_cast<double>(workload.size);
  if (layout == Layout::lanes) {
    const double cache_penalty = n < 18 ? 1 : (n < 45 ? 1.28 : 2);
    return multiply_add * (n * n * (n + 2) * cache_penalty + 40);
  }
  const Index row_vectors = divide_rounding_up(workload.size, workload.vector_lanes);
  return multiply_add * (n * static_cast<double>(row_vectors) * (n + 4) + 250);
}

void estimate_cost(const Workload& workload, Schedule& schedule) {
  const auto [products, split_products, parallel_channels] = workload.cost;
  const double step_seconds = estimate_product_seconds(workload, schedule.layout) *
                              (products + (schedule.splits_paths ? split_products : 0));
  // Setting up a call costs about as much as a few steps.
  const auto estimate_group = [&](Index group) {
    return static_cast<double>(schedule.pieces[schedule.get_group(group)[0]].steps + 3) *
           step_seconds;
  };
  const auto channels = static_cast<double>(workload.channels);
  for (Index group = 0; group < schedule.count_groups(); ++group) {
    schedule.seconds += estimate_group(group) * channels;
  }
  const Index tasks = schedule.count_groups() * (parallel_channels ? workload.channels : 1);
  const auto rounds =
      static_cast<double>(divide_rounding_up(tasks, choose_thread_count(schedule.seconds)));
  schedule.wall_seconds = std::max(estimate_group(0) * (parallel_channels ? 1 : channels),
                                   schedule.seconds / static_cast<double>(tasks) * rounds);
  if (schedule.splits_paths) {
    const auto n = static_cast<double>(workload.size);
    schedule.wall_seconds +=
        static_cast<double>(schedule.pieces.size()) * channels * (60e-9 + 0.3e-9 * n * n * n);
  }
}

Schedule make_schedule(const Workload& workload, Layout layout, Index target_piece_count) {
  Schedule schedule{layout, layout == Layout::lanes ? workload.vector_lanes : 1};
  std::vector<Piece>& pieces = schedule.pieces;
  const Index total_steps = std::reduce(workload.steps.begin(), workload.steps.end());
  pieces.reserve(std::max(target_piece_count, std::ssize(workload.steps)));
  for (Index path = 0; path < std::ssize(workload.steps); ++path) {
    const Index steps = workload.steps[path];
    const Index proportional_count = steps * target_piece_count / std::max<Index>(total_steps, 1);
    const Index count = std::max<Index>(std::min(proportional_count, steps / min_piece_steps), 1);
    for (Index piece = 0; piece < count; ++piece) {
      const Index first = steps * piece / count;
      pieces.push_back({path, first, steps * (piece + 1) / count - first});
    }
  }
  schedule.splits_paths = pieces.size() > workload.steps.size();
  schedule.order.resize(pieces.size());
  std::ranges::iota(schedule.order, 0);
  std::ranges::sort(schedule.order, {},
                    [&](Index piece) { return std::pair(-pieces[piece].steps, piece); });
  if (!pieces.empty()) {
    estimate_cost(workload, schedule);
  }
  return schedule;
}

}  // namespace

Schedule select_schedule(const Workload& workload) {
  const bool lanes_are_faster =
      estimate_product_seconds(workload, Layout::lanes) <
      estimate_product_seconds(workload, Layout::rows) * static_cast<double>(workload.vector_lanes);
  const Layout layout = workload.size > 1 && lanes_are_faster ? Layout::lanes : Layout::rows;
  Schedule best = make_schedule(workload, layout, 0);
  const Index steps = std::reduce(workload.steps.begin(), workload.steps.end());
  const Index slots = best.lanes * choose_thread_count(best.seconds);
  const double min_seconds = estimate_product_seconds(workload, layout) * workload.cost.products *
                             static_cast<double>(steps * workload.channels) /
                             static_cast<double>(slots);
  if (best.wall_seconds <= 1.1 * min_seconds) {
    return best;
  }
  const auto keep_faster = [&](Schedule candidate) {
    if (candidate.wall_seconds < best.wall_seconds) {
      best = std::move(candidate);
    }
  };
  const Index paths = std::ssize(workload.steps);
  for (const auto& [count, multiple] :
       {std::pair(paths, best.lanes), std::pair(paths, slots), std::pair(4 * paths, slots)}) {
    keep_faster(make_schedule(workload, layout, divide_rounding_up(count, multiple) * multiple));
  }
  if (layout == Layout::lanes) {
    keep_faster(make_schedule(workload, Layout::rows, 0));
  }
  return best;
}

}  // namespace kinema
