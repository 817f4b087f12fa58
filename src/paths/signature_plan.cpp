#include <algorithm>
#include <cmath>
#include <limits>
#include <numeric>

#include "paths/batch.hpp"
#include "paths/signature_internal.hpp"

namespace kinema {
namespace {

constexpr double cycle_seconds = 0.3e-9;
constexpr double product_setup_seconds = 150e-9;
/// The terms of a lane that a second-level cache holds with a margin.
constexpr Index cached_terms = 6000;

Index count_pieces(Index steps, Index piece_steps) {
  return steps <= piece_steps ? 1 : divide_rounding_up(steps, piece_steps);
}

/// The cost of one vector of lanes.
struct GroupCost {
  double step = 0;
  double setup = 0;
  Index terms = 0;

  GroupCost(const Levels& levels, Index prefix_length) {
    const Index dimension = levels.dimension();
    Index half_cycles = (12 + 2 * prefix_length) * dimension;
    for (Index level = 1; level <= levels.depth(); ++level) {
      const Index words = level > prefix_length ? levels.words(level - prefix_length) : 1;
      const Index above = levels.depth() - level;
      half_cycles += words * (above < 2 ? above + 1 : 3 * above + 3);
      terms += words;
    }
    step = cycle_seconds * static_cast<double>(half_cycles) / 2;
    setup = cycle_seconds * static_cast<double>(11 * terms + 200 * levels.depth());
  }
};

}  // namespace

double estimate_chen_seconds(const Levels& levels) {
  return 5e-11 * static_cast<double>(levels.depth() * (levels.size() + 100));
}

double estimate_short_path_seconds(const Levels& levels, Index paths, Index steps, Index width) {
  auto cycles = static_cast<double>(30 * (levels.depth() - 1) * paths);
  for (Index level = 1; level <= levels.depth(); ++level) {
    const Index vectors = levels.dimension() * count_pieces(levels.words(level - 1), width);
    const Index above = levels.depth() - level;
    const double step = above == 0 ? 0.5 : 2 + 2.5 * static_cast<double>(above);
    cycles += static_cast<double>(vectors) *
              (2 * static_cast<double>(paths) + step * static_cast<double>(steps));
  }
  return cycle_seconds * cycles;
}

SignaturePlan::SignaturePlan(const Levels& levels, std::span<const Index> steps, Index width)
    : shape{levels.dimension(), levels.depth(), 0} {
  const Index max_steps = std::ranges::fold_left(steps, Index{1}, std::ranges::max);
  const auto total_steps = static_cast<double>(std::reduce(steps.begin(), steps.end()));

  const Index total_lanes = width * num_threads();
  Index piece_steps = max_steps;
  double min_wall_seconds = std::numeric_limits<double>::infinity();
  const Index max_prefix_length = std::max<Index>(shape.depth - 2, 0);
  for (Index split_count = 1; split_count <= std::min(max_steps, total_lanes); split_count *= 2) {
    const Index limit = count_pieces(max_steps, split_count);
    Index extra_pieces = 0;
    for (Index path = 0; split_count > 1 && path < std::ssize(steps); ++path) {
      extra_pieces += count_pieces(steps[path], limit) - 1;
    }
    const auto total_pieces = static_cast<double>(std::ssize(steps) + extra_pieces);
    const double product_seconds =
        static_cast<double>(extra_pieces) * estimate_chen_seconds(levels) +
        (split_count > 1 ? static_cast<double>(steps.size()) * product_setup_seconds : 0);
    for (Index length = 0; length <= max_prefix_length; ++length) {
      const GroupCost cost(levels, length);
      if (cost.terms > cached_terms && length < max_prefix_length) {
        continue;
      }
      const Index lanes = levels.words(length);
      const double groups =
          std::ceil(total_pieces * static_cast<double>(lanes) / static_cast<double>(width));
      const double slowest = static_cast<double>(limit) * cost.step + cost.setup;
      const double typical = total_steps / std::max(total_pieces, 1.0) * cost.step + cost.setup;
      const double work = slowest + (groups - 1) * typical;
      const double wall_seconds =
          slowest + (std::ceil(groups / choose_thread_count(work)) - 1) * typical + product_seconds;
      if (wall_seconds < min_wall_seconds) {
        min_wall_seconds = wall_seconds;
        seconds = work;
        piece_steps = limit;
        prefixes = lanes;
        shape.prefix_length = length;
      }
    }
    if (total_steps >= static_cast<double>(4 * total_lanes * limit)) {
      break;  // The lanes are full.
    }
  }
  split(steps, piece_steps);
}

void SignaturePlan::split(std::span<const Index> steps, Index piece_steps) {
  pieces.reserve(steps.size());
  for (Index path = 0; path < std::ssize(steps); ++path) {
    const Index parts = count_pieces(steps[path], piece_steps);
    if (parts > 1) {
      split_paths.push_back({path, slots, parts});
    }
    for (Index part = 0; part < parts; ++part) {
      const Index first = part * piece_steps;
      pieces.push_back(
          {path, first, std::min(piece_steps, steps[path] - first), parts > 1 ? slots++ : -1});
    }
  }
  if (!std::ranges::is_sorted(pieces, std::greater{}, &SignaturePiece::steps)) {
    std::ranges::sort(pieces, std::greater{}, &SignaturePiece::steps);
  }
}

}  // namespace kinema
