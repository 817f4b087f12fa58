#include "control/chunks/chunk_fusion.hpp"

#include <algorithm>
#include <cmath>
#include <numeric>
#include <ranges>

namespace kinema::internal {
namespace {

// An action is clamped to the distance that the velocity bound allows by its time plus these
// seconds, so that one huge value cannot outweigh all later chunks.
constexpr double reach_margin = 1;
// It keeps the weight of a covered knot positive.
constexpr double min_chunk_weight = 1e-100;
// The relative weight of a chunk's last action after its time, where other chunks take precedence.
constexpr double held_action_weight = 1e-9;
// An outlier differs from each neighbour by this many times the changes beside it. Actions that are
// further apart than `max_outlier_spacing` seconds are waypoints, and never outliers.
constexpr double min_outlier_ratio = 5;
constexpr double max_outlier_spacing = 0.15;

// The index of the last of `times` that is at or before `time`, or -1.
Index find_preceding_sample(const VectorView& times, double time) {
  return std::upper_bound(times.begin(), times.end(), time) - times.begin() - 1;
}

template <typename Rows>
void shift_rows(Rows& rows, Index offset, Index count) {
  std::shift_left(rows.data(), rows.data() + (offset + count) * rows.cols(), offset * rows.cols());
}

}  // namespace

ChunkFusion::ChunkFusion(const ChunkSettings& settings)
    : settings_(settings),
      targets_(settings.knot_capacity, settings.column_count),
      weights_(Vector::Zero(settings.knot_capacity)),
      levels_(settings),
      observed_levels_(settings.level_columns.size(), {std::nan(""), std::nan("")}),
      window_(Matrix::Zero(4, settings.column_count)),
      segment_(4, settings.column_count),
      cell_mean_(settings.column_count),
      costates_(3, settings.column_count) {}

double ChunkFusion::get_cell_start(Index row) const noexcept {
  return (static_cast<double>(first_knot_ + row) - 0.5) * settings_.knot_spacing;
}

// The row whose cell contains `time`, or the first for an earlier time.
Index ChunkFusion::find_row(double time) const noexcept {
  return static_cast<Index>(std::max(0.0, (time - get_cell_start(0)) / settings_.knot_spacing));
}

void ChunkFusion::discard_past_knots(double now) noexcept {
  const auto knot = static_cast<Index>(now / settings_.knot_spacing);
  const Index offset = std::max<Index>(knot - first_knot_, 0);
  first_knot_ += offset;
  if (offset < knot_count_) {
    knot_count_ -= offset;
    shift_rows(targets_, offset, knot_count_);
    shift_rows(weights_, offset, knot_count_);
    shift_rows(levels_.values, offset, knot_count_);
    shift_rows(levels_.times, offset, knot_count_);
  } else {
    knot_count_ = 0;
  }
}

// Returns the weight of a chunk with `start_time`, relative to the newest one.
double ChunkFusion::discount_older_chunks(double start_time) noexcept {
  // Of two chunks with one start time, the later call counts as newer by one `memory`.
  const double lead = start_time == newest_start_time_
                          ? 1
                          : (start_time - newest_start_time_) / settings_.options.memory;
  const double factor = std::exp(-std::abs(lead));
  if (lead < 0) {
    return std::clamp(factor, min_chunk_weight, std::nextafter(1.0, 0.0));
  }
  newest_start_time_ = start_time;
  for (double& weight : weights_.head(knot_count_)) {
    weight = weight > 0 ? std::max(weight * factor, min_chunk_weight) : 0;
  }
  return 1;
}

// The action, or the mean of its neighbours if it is an isolated outlier. The first and the last
// have one neighbour, so they must also be beyond the reach of the velocity bound.
double ChunkFusion::get_action(const Chunk& chunk, Index row, Index column) const noexcept {
  const Index last = chunk.times.size() - 1;
  const double action = chunk.actions(row, column);
  if (last < 3) {
    return action;
  }
  const auto mirror = [&](Index index) { return last - std::abs(last - std::abs(index)); };
  const auto get_neighbour = [&](Index offset) {
    return chunk.actions(mirror(row + offset), column);
  };
  const double before = get_neighbour(-1);
  const double after = get_neighbour(1);
  if ((action > before) != (action > after)) {
    return action;
  }
  // Beside an end, the mirrored second neighbour would be the action itself.
  const double nearby_change =
      std::max({std::abs(after - before), row == 1 ? 0 : std::abs(get_neighbour(-2) - before),
                row == last - 1 ? 0 : std::abs(get_neighbour(2) - after)});
  const double spacing = std::max(std::abs(chunk.times[mirror(row - 1)] - chunk.times[row]),
                                  std::abs(chunk.times[mirror(row + 1)] - chunk.times[row]));
  const double reach =
      row == 0 || row == last ? spacing * settings_.bounds.max_derivatives(0, column) : 0;
  const bool is_outlier = spacing <= max_outlier_spacing &&
                          std::min(std::abs(action - before), std::abs(action - after)) >
                              min_outlier_ratio * nearby_change + reach;
  return is_outlier ? std::midpoint(before, after) : action;
}

// Moves `window_` by one action, so that it ends at `row`.
void ChunkFusion::push_action(const Chunk& chunk, Index row) noexcept {
  row = std::clamp<Index>(row, 0, chunk.times.size() - 1);
  shift_rows(window_, 1, 3);
  window_times_ = {window_times_[1], window_times_[2], window_times_[3], chunk.times[row]};
  const double reach_time =
      reach_margin + std::min(std::abs(chunk.times[row] - chunk.now), settings_.options.horizon);
  const MotionBounds& bounds = settings_.bounds;
  for (Index column = 0; column < window_.cols(); ++column) {
    const double reach = reach_time * bounds.max_derivatives(0, column);
    window_(3, column) =
        std::clamp(get_action(chunk, row, column),
                   std::max(chunk.position[column] - reach, bounds.min_position[column]),
                   std::min(chunk.position[column] + reach, bounds.max_position[column]));
  }
}

// The monotone cubic Hermite interpolant from `sample` to the next. It is constant before the first
// sample, where `sample` is -1, and after the last. `window_` must end at `sample + 1`.
void ChunkFusion::load_segment(const Chunk& chunk, Index sample) noexcept {
  push_action(chunk, sample + 2);
  const std::array<double, 4>& times = window_times_;
  const double length = times[2] - times[1];
  const double start_ratio = length > 0 ? length / (times[2] - times[0]) : 0;
  const double end_ratio = length > 0 ? length / (times[3] - times[1]) : 0;
  for (Index column = 0; column < segment_.cols(); ++column) {
    const Eigen::Vector4d values = window_.col(column);
    const double change = values[2] - values[1];
    const auto limit_slope = [&](double slope) {
      return std::clamp(slope, std::min(0.0, 3 * change), std::max(0.0, 3 * change));
    };
    const double start_slope = limit_slope(start_ratio * (values[2] - values[0]));
    const double end_slope = limit_slope(end_ratio * (values[3] - values[1]));
    segment_(0, column) = values[1];
    segment_(1, column) = start_slope;
    segment_(2, column) = 3 * change - 2 * start_slope - end_slope;
    segment_(3, column) = start_slope + end_slope - 2 * change;
  }
}

// A knot observes the interpolant's mean over its cell, so the weight of a chunk does not depend on
// its sample rate. The midpoint rule integrates each part of the cell between two samples.
void ChunkFusion::accumulate_targets(const Chunk& chunk, double weight) noexcept {
  const VectorView& times = chunk.times;
  const Index last = times.size() - 1;
  const double spacing = settings_.knot_spacing;
  // A chunk that is shorter than a cell still counts as one.
  const double min_coverage = std::max(held_action_weight, 1 - (times[last] - times[0]) / spacing);
  double time = get_cell_start(chunk.first_row);
  Index sample = find_preceding_sample(times, time);
  for (const Index row : {sample - 1, sample, sample + 1}) {
    push_action(chunk, row);
  }
  load_segment(chunk, sample);
  for (Index row = chunk.first_row; row <= chunk.last_row; ++row) {
    const double cell_start = time;
    const double cell_end = get_cell_start(row + 1);
    double coverage = 0;
    cell_mean_.setZero();
    while (time < cell_end) {
      if (sample < last && times[sample + 1] <= time) {
        load_segment(chunk, ++sample);
      }
      const double end = sample < last ? std::min(cell_end, times[sample + 1]) : cell_end;
      const double part = (end - time) / (cell_end - cell_start);
      double fraction = 0;
      if (sample >= 0 && sample < last) {
        fraction = ((time + end) / 2 - times[sample]) / (times[sample + 1] - times[sample]);
        coverage += part;
      }
      cell_mean_ += part * (segment_.row(0) +
                            fraction * (segment_.row(1) +
                                        fraction * (segment_.row(2) + fraction * segment_.row(3))));
      time = end;
    }
    const double cell_weight = weight * std::max(coverage, min_coverage);
    const double total = weights_[row] + cell_weight;
    targets_.row(row) =
        weights_[row] / total * targets_.row(row) + cell_weight / total * cell_mean_.transpose();
    weights_[row] = total;
  }
}

// The newest chunk that covers a knot decides its levels.
void ChunkFusion::accumulate_levels(const Chunk& chunk, bool is_newest) noexcept {
  const std::vector<Index>& columns = settings_.level_columns;
  Index sample =
      std::max<Index>(find_preceding_sample(chunk.times, get_cell_start(chunk.first_row)), 0);
  double switch_time = chunk.times[sample];
  const auto is_switching = [&](Index index) {
    return levels_.is_discrete[index] &&
           chunk.actions(sample, columns[index]) != chunk.actions(sample - 1, columns[index]);
  };
  for (Index row = chunk.first_row; row <= chunk.last_row; ++row) {
    while (sample + 1 < chunk.times.size() && chunk.times[sample + 1] < get_cell_start(row + 1)) {
      ++sample;
      if (std::ranges::any_of(std::views::iota(Index{0}, std::ssize(columns)), is_switching)) {
        switch_time = chunk.times[sample];
      }
    }
    if (!is_newest && levels_.times[row] != LevelSchedule::no_level) {
      continue;
    }
    levels_.times[row] = switch_time;
    for (Index index = 0; index < std::ssize(columns); ++index) {
      const Index column = columns[index];
      levels_.values(row, index) =
          std::clamp(chunk.actions(sample, column), settings_.bounds.min_position[column],
                     settings_.bounds.max_position[column]);
    }
  }
}

// A third value makes a column continuous from then on.
void ChunkFusion::infer_discrete_columns(const MatrixView& actions) noexcept {
  for (Index index = 0; index < std::ssize(observed_levels_); ++index) {
    std::array<double, 2>& observed = observed_levels_[index];
    const auto is_level = [&](double value) {
      for (double& level : observed) {
        level = std::isnan(level) ? value : level;
        if (level == value) {
          return true;
        }
      }
      return false;
    };
    const auto values = actions.col(settings_.level_columns[index]);
    levels_.is_discrete[index] = (levels_.is_discrete[index] || !has_chunk_) &&
                                 std::all_of(values.begin(), values.end(), is_level);
  }
  has_chunk_ = true;
}

// Joins covered knots by straight lines. The first row always has a target, and so has the last.
void ChunkFusion::interpolate_gaps() noexcept {
  for (Index previous = 0, row = 1; row < knot_count_; ++row) {
    if (weights_[row] == 0) {
      continue;
    }
    for (Index gap = previous + 1; gap < row; ++gap) {
      const double fraction =
          static_cast<double>(gap - previous) / static_cast<double>(row - previous);
      targets_.row(gap) =
          targets_.row(previous) + fraction * (targets_.row(row) - targets_.row(previous));
    }
    previous = row;
  }
}

bool ChunkFusion::add_chunk(const VectorView& times, const MatrixView& actions, double now,
                            const Vector& position) noexcept {
  const double end_time = times[times.size() - 1];
  if (end_time < std::min(now, end_time_)) {
    return false;
  }
  end_time_ = std::max(end_time_, end_time);
  discard_past_knots(now);
  const double weight = discount_older_chunks(std::min(times[0], now));
  // The last cell is after the last action, so that it holds exactly that.
  const Chunk chunk{times, actions, now, position, find_row(times[0]), find_row(end_time) + 1};
  for (; knot_count_ <= chunk.last_row; ++knot_count_) {
    weights_[knot_count_] = 0;
    targets_.row(knot_count_) = position;  // A gap before a chunk in the future starts there.
    levels_.times[knot_count_] = LevelSchedule::no_level;
  }
  accumulate_targets(chunk, weight);
  interpolate_gaps();
  if (!settings_.options.discrete) {
    infer_discrete_columns(actions);
  }
  if (!settings_.level_columns.empty()) {
    accumulate_levels(chunk, /*is_newest=*/weight == 1);
  }
  return true;
}

void ChunkFusion::write_plan(ChunkPlan& plan) noexcept {
  plan.first_knot = first_knot_;
  plan.knot_count = knot_count_;
  plan.end_time = end_time_;
  plan.targets.topRows(knot_count_) = targets_.topRows(knot_count_);
  settings_.smoother.compute_setpoints(targets_.topRows(knot_count_), plan.setpoints, costates_);
  plan.levels.values.topRows(knot_count_) = levels_.values.topRows(knot_count_);
  plan.levels.times.head(knot_count_) = levels_.times.head(knot_count_);
  plan.levels.is_discrete = levels_.is_discrete;
}

}  // namespace kinema::internal
