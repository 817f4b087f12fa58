#include "recognition/comparison/paired_sampling.hpp"

#include <algorithm>
#include <cmath>
#include <numeric>
#include <utility>

#include "kinema/core/interpolation.hpp"

namespace kinema::recognition {
namespace {

/// Normalised times that are closer than this differ only by rounding.
constexpr double normalized_time_tolerance = 1e-9;

/// The samples of a series that have a value in one column.
struct ValidSamples {
  std::vector<Index> rows;
  std::vector<double> times;  ///< As fractions of `duration`.

  ValidSamples(const Trajectory& series, double duration, Index column) {
    rows.reserve(series.length());
    times.reserve(series.length());
    for (Index row = 0; row < series.length(); ++row) {
      if (!std::isnan(series.values(row, column))) {
        rows.push_back(row);
        times.push_back(duration > 0 ? (series.times[row] - series.times[0]) / duration : 0);
      }
    }
  }
};

/// For each of `queries`, the index of the nearest of `times`. Both are sorted. A tie selects the
/// earlier one.
std::vector<Index> find_nearest_times(std::span<const double> queries,
                                      std::span<const double> times) {
  std::vector<Index> nearest(queries.size());
  Index upper = 0;
  for (Index index = 0; index < std::ssize(queries); ++index) {
    const double query = queries[index];
    while (upper + 1 < std::ssize(times) && times[upper] < query) {
      ++upper;
    }
    const bool is_earlier =
        upper > 0 && query - times[upper - 1] <= times[upper] - query + normalized_time_tolerance;
    nearest[index] = is_earlier ? upper - 1 : upper;
  }
  return nearest;
}

/// A sample of a series that is the nearest to a sample of its partner, and vice versa.
struct SampleMatch {
  Index row;
  double time;
  double partner_time;

  [[nodiscard]] bool is_simultaneous() const {
    return std::abs(partner_time - time) <= normalized_time_tolerance;
  }
};

/// Not empty, since nearest-neighbour maps are monotone and so have a fixed point.
std::vector<SampleMatch> match_samples(const ValidSamples& own, const ValidSamples& partner) {
  const std::vector<Index> forward = find_nearest_times(own.times, partner.times);
  const std::vector<Index> backward = find_nearest_times(partner.times, own.times);
  std::vector<SampleMatch> matches;
  matches.reserve(forward.size());
  for (Index index = 0; index < std::ssize(forward); ++index) {
    if (backward[forward[index]] == index) {
      matches.push_back({own.rows[index], own.times[index], partner.times[forward[index]]});
    }
  }
  return matches;
}

/// Resamples the matched rows of `values`. Where the partners' times differ, both are first
/// interpolated at the common time between two matches where their weights are w and 1 − w. That
/// smooths both by the same factor, w(1 − w).
Matrix resample_matches(const MatrixView& values, std::span<const SampleMatch> matches,
                        Index length) {
  const Index match_count = std::ssize(matches);
  Vector knots(2 * match_count);
  Matrix samples(2 * match_count, values.cols());
  Index count = 0;
  for (Index index = 0; index < match_count; ++index) {
    const SampleMatch& match = matches[index];
    if (match.is_simultaneous() || match_count == 1) {
      knots[count] = match.time;
      samples.row(count++) = values.row(match.row);
    }
    const SampleMatch& next = matches[std::min(index + 1, match_count - 1)];
    if (next.row != match.row && !(match.is_simultaneous() && next.is_simultaneous())) {
      const double step = next.time - match.time;
      const double weight =
          (next.partner_time - match.time) / (step + next.partner_time - match.partner_time);
      knots[count] = match.time + weight * step;
      samples.row(count++) = (1 - weight) * values.row(match.row) + weight * values.row(next.row);
    }
  }
  return resample_uniformly(knots.head(count), samples.topRows(count), length);
}

/// The durations of a pair. Recordings of one motion at two rates end up to one period of the lower
/// rate apart, so within that resolution both get the shorter duration.
std::pair<double, double> resolve_durations(const Trajectory& own, const Trajectory& partner) {
  const auto compute_period = [](const Trajectory& series) {
    return series.duration() / static_cast<double>(std::max<Index>(series.length() - 1, 1));
  };
  const double resolution = (1 - 1e-6) * std::max(compute_period(own), compute_period(partner));
  if (own.length() != partner.length() &&
      std::abs(own.duration() - partner.duration()) < resolution) {
    const double shorter = std::min(own.duration(), partner.duration());
    return {shorter, shorter};
  }
  return {own.duration(), partner.duration()};
}

Matrix resample_with_partner(const Trajectory& own, const Trajectory& partner, bool has_gaps,
                             Index length) {
  if (!has_gaps && own.length() == partner.length() && own.times == partner.times) {
    return resample_uniformly(normalize_times(own), own.values, length);
  }
  const auto [duration, partner_duration] = resolve_durations(own, partner);
  // Without gaps, all columns have the same matches.
  const Index width = has_gaps ? 1 : own.dimension();
  Matrix path = Matrix::Zero(length, own.dimension());
  for (Index column = 0; column < own.dimension(); column += width) {
    const ValidSamples samples(own, duration, column);
    const ValidSamples partner_samples(partner, partner_duration, column);
    // An embedded quaternion has no value if its components never have one at the same time.
    if (!samples.rows.empty() && !partner_samples.rows.empty()) {
      path.middleCols(column, width) = resample_matches(
          own.values.middleCols(column, width), match_samples(samples, partner_samples), length);
    }
  }
  return path;
}

/// Pairs series of the same rank by their number of values, which discards the fewest samples.
std::vector<Index> assign_partners(std::span<const Index> value_counts, Index first_count) {
  std::vector<Index> order(value_counts.size());
  std::ranges::iota(order, 0);
  const std::span first = std::span(order).first(first_count);
  const std::span second = std::span(order).subspan(first_count);
  for (const std::span set : {first, second}) {
    std::ranges::stable_sort(set, {}, [&](Index index) { return value_counts[index]; });
  }
  std::vector<Index> partners(order.size());
  for (const auto& [own, other] : {std::pair(first, second), std::pair(second, first)}) {
    for (std::size_t rank = 0; rank < own.size(); ++rank) {
      partners[own[rank]] = other[(2 * rank + 1) * other.size() / (2 * own.size())];
    }
  }
  return partners;
}

}  // namespace

PairedSamples resample_in_pairs(std::span<const Trajectory> pool, Index first_count, Index length) {
  std::vector<Index> value_counts(pool.size());
  std::ranges::transform(pool, value_counts.begin(), [](const Trajectory& series) {
    const Matrix& values = series.values;
    return values.size() - (std::isnan(values.sum()) ? values.array().isNaN().count() : 0);
  });
  const auto has_gaps = [&](Index index) {
    return value_counts[index] < pool[index].values.size();
  };
  const std::vector<Index> partners = assign_partners(value_counts, first_count);
  PairedSamples result{{}, Vector(std::ssize(pool))};
  for (Index index = 0; index < std::ssize(pool); ++index) {
    const Index partner = partners[index];
    result.paths.push_back(resample_with_partner(pool[index], pool[partner],
                                                 has_gaps(index) || has_gaps(partner), length));
    result.durations[index] = resolve_durations(pool[index], pool[partner]).first;
  }
  return result;
}

}  // namespace kinema::recognition
