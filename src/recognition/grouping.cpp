#include "kinema/recognition/grouping.hpp"

#include <algorithm>
#include <cmath>
#include <limits>
#include <ranges>

#include "kinema/core/interpolation.hpp"
#include "kinema/core/interrupt.hpp"
#include "kinema/core/parallel.hpp"
#include "kinema/core/require.hpp"
#include "kinema/paths/augmentation.hpp"
#include "kinema/paths/development.hpp"
#include "preprocessing/column_statistics.hpp"
#include "preprocessing/demonstrations.hpp"
#include "preprocessing/rotations/rotation_detection.hpp"
#include "recognition/gap_imputation.hpp"
#include "recognition/gram.hpp"
#include "recognition/parallel_blocks.hpp"
#include "recognition/rotation_embedding.hpp"

namespace kinema {
namespace {

constexpr Index segment_count = 8;
constexpr Index steps_per_segment = 4;

// A motion with embedded rotations and without missing values.
struct FilteredPath {
  Matrix points;
  Vector jitter;  // The noise amplitude of each coordinate.
};

// A short recording has too few samples to separate spikes or noise from the motion.
FilteredPath filter_path(Trajectory motion) {
  constexpr Index min_length_for_noise = 8;
  constexpr Index min_length_for_median = 40;
  Vector jitter = Vector::Zero(motion.dimension());
  for (Index column = 0; column < motion.dimension(); ++column) {
    const internal::FilteredColumn signal(motion, column);
    const Index valid_count = std::ssize(signal.rows);
    if (valid_count >= min_length_for_median) {
      for (Index index = 0; index < valid_count; ++index) {
        motion.values(signal.rows[index], column) = signal.medians[index];
      }
      jitter[column] = 2 * signal.estimate_noise();
    } else if (valid_count >= min_length_for_noise) {
      jitter[column] = 3 * signal.estimate_noise();
    }
    if (valid_count < motion.length()) {
      bridge_gaps(motion.times, motion.values, column);
    }
  }
  return {std::move(motion.values), std::move(jitter)};
}

// Centres the paths and scales them to radius 1, using their extrema, which pauses do not affect.
// Plain columns have equal weights, reduced by their noise fraction.
void normalise_paths(std::span<FilteredPath> paths, const Chart& chart, Index plain_count) {
  // About 25°, so that small rotations are not amplified.
  constexpr double min_rotation_radius = 0.3;
  constexpr double tolerance = 1e-12;
  const Index count = std::ssize(paths);
  Matrix extrema(2 * count, paths[0].points.cols());
  Vector jitter = Vector::Zero(extrema.cols());
  for (Index index = 0; index < count; ++index) {
    extrema.row(2 * index) = paths[index].points.colwise().minCoeff();
    extrema.row(2 * index + 1) = paths[index].points.colwise().maxCoeff();
    jitter += paths[index].jitter / static_cast<double>(count);
  }
  const Eigen::RowVectorXd centre = extrema.colwise().mean();
  extrema.rowwise() -= centre;
  const Vector radii = extrema.colwise().stableNorm() / std::sqrt(extrema.rows());

  Vector scales = Vector::Zero(radii.size());
  double degrees_of_freedom = 0;
  Index next = 0;
  for (; next < plain_count; ++next) {
    if (radii[next] > std::max(jitter[next], tolerance * std::abs(centre[next]))) {
      const double weight = 1 - std::pow(jitter[next] / radii[next], 2);
      scales[next] = weight / radii[next];
      degrees_of_freedom += weight * weight;
    }
  }
  const auto add_rotation = [&](Index size, double axis_count) {
    const double radius = radii.segment(next, size).norm() / std::sqrt(axis_count);
    const double scale = 1 / std::max(radius, min_rotation_radius);
    scales.segment(next, size).setConstant(scale);
    degrees_of_freedom += axis_count * std::pow(scale * radius, 2);
    next += size;
  };
  for (Index index = 0; index < recognition::count_embedded_quaternions(chart); ++index) {
    add_rotation(recognition::embedded_quaternion_size, 3);
  }
  while (next < scales.size()) {
    add_rotation(2, 1);
  }
  scales /= std::sqrt(std::max(degrees_of_freedom, 1.0));
  for (FilteredPath& path : paths) {
    for (Index column = 0; column < scales.size(); ++column) {
      auto values = path.points.col(column).array();
      values = (values - centre[column]) * scales[column];
    }
    path.jitter.array() *= scales.array();
  }
}

// Steps within the noise amplitude are merged, so that jitter adds no arc length.
Matrix resample_by_arc_length(const FilteredPath& path) {
  constexpr double min_step = 0.05;
  const double threshold = std::max(min_step, 1.5 * path.jitter.norm());
  const Matrix& points = path.points;
  std::vector<Index> rows{0};
  std::vector<double> lengths{0};
  for (Index row = 1; row < points.rows(); ++row) {
    const double step = (points.row(row) - points.row(rows.back())).norm();
    if (step > threshold || row == points.rows() - 1) {
      rows.push_back(row);
      lengths.push_back(lengths.back() + step);
    }
  }
  const Vector fractions =
      Vector::Map(lengths.data(), std::ssize(lengths)) / std::max(lengths.back(), 1e-300);
  return resample_uniformly(fractions, points(rows, Eigen::indexing::all),
                            segment_count * steps_per_segment + 1);
}

Matrix develop_paths(std::span<const FilteredPath> paths) {
  constexpr Index channels = 4;
  constexpr Index size = 5;
  constexpr Index entries = channels * size * size;
  constexpr double scale = 0.5;  // Larger rotations would fold a continuum of paths into clusters.
  const Index dimension = paths[0].points.cols();
  Random random(0);
  const auto generators = Generators<float>::random(
      Group::so, {.channels = channels, .dimension = dimension, .matrix_size = size}, random,
      scale);

  constexpr Index length = segment_count * steps_per_segment + 2;  // With the base point.
  const auto gain =
      static_cast<float>(1 / (scale * std::sqrt((segment_count + 1) * channels * size)));
  const Index total = std::ssize(paths);
  Matrix features(total, (segment_count + 1) * entries);
  const double seconds = 1e-5 * static_cast<double>(total);
  recognition::parallel_for_blocks(total, 16, seconds, [&](Index first, Index count) {
    std::vector<float> points;
    for (const FilteredPath& path : paths.subspan(first, count)) {
      const Matrix resampled =
          augment(Vector(), resample_by_arc_length(path), {.base_point = true});
      points.insert(points.end(), resampled.data(), resampled.data() + resampled.size());
    }
    const std::vector<float> states =
        develop(PathBatch<float>(points, count, length, dimension), generators, Output::sequence);
    for (Index index = 0; index < count; ++index) {
      for (Index segment = 0; segment <= segment_count; ++segment) {
        const float* state = &states[(index * length + 1 + segment * steps_per_segment) * entries];
        std::transform(state, state + entries, &features(first + index, segment * entries),
                       [&](float entry) { return gain * entry; });
      }
    }
  });
  return features;
}

// (motion, feature), invariant to speed: developments of increasing prefixes of each path, with
// the centre of all motions as the base point. The distance between two rows approximates the RMS
// distance between the paths, relative to the radius of all motions.
Matrix compute_path_features(std::span<const Trajectory> motions,
                             const RotationOptions& rotations) {
  const std::vector<std::string> names = internal::validate_demonstrations(motions);
  const Index dimension = motions[0].dimension();
  for (Index index = 0; index < std::ssize(motions); ++index) {
    for (Index column = 0; column < dimension; ++column) {
      require(!motions[index].values.col(column).array().isNaN().all(),
              "demonstration {} has no value in column {}", index, column);
    }
  }
  const Chart chart = internal::detect_rotations(motions, dimension, names, rotations);
  const Vector constants = internal::find_constant_columns(motions);

  std::vector<Trajectory> embedded(motions.size());
  const double seconds = 5e-8 * static_cast<double>(std::ssize(motions) * motions[0].values.size());
  parallel_for(std::ssize(motions), seconds, [&](Index index) {
    Matrix filled = internal::fill_constant_columns(motions[index].values, constants);
    embedded[index] = {motions[index].times,
                       recognition::embed_rotations(chart, std::move(filled))};
  });
  recognition::impute_long_gaps(embedded);
  std::vector<FilteredPath> paths(motions.size());
  parallel_for(std::ssize(motions), seconds,
               [&](Index index) { paths[index] = filter_path(std::move(embedded[index])); });
  normalise_paths(paths, chart, recognition::count_plain_columns(chart, dimension));
  Matrix features = develop_paths(paths);
  require(std::isfinite(features.sum()),
          "the motions' values are too large: their features overflow");
  return features;
}

struct Cluster {
  std::vector<Index> members;
  Eigen::RowVectorXd centre;

  [[nodiscard]] double size() const { return static_cast<double>(members.size()); }
};

// A subtree of the dendrogram, as its list of separated clusters.
using Subtree = std::vector<Cluster>;

// The members' sum of squares along the line between the centres. Each member is excluded from its
// own projection line, since in high dimensions any few points are separable along a fitted one.
// Returns early once the sum exceeds `limit`.
double compute_projected_scatter(const Matrix& features, const Cluster& cluster,
                                 const Cluster& other, double limit) {
  const double other_count = cluster.size() - 1;
  if (other_count == 0) {
    return 0;
  }
  const Eigen::RowVectorXd line = cluster.centre - other.centre;
  const double squared_length = line.squaredNorm();
  double sum = 0;
  for (const Index member : cluster.members) {
    // Without the member, the line is `line` − `offset`/`other_count`.
    const auto offset = features.row(member) - cluster.centre;
    const double projection = offset.dot(line);
    const double self_term = offset.squaredNorm() / other_count;
    const double reduced_squared_length =
        squared_length + (self_term - 2 * projection) / other_count;
    sum += reduced_squared_length > 1e-12 * squared_length
               ? std::pow(projection - self_term, 2) / reduced_squared_length
               : 0;
    if (sum > limit) {
      break;
    }
  }
  return sum * (other_count + 1) / other_count;
}

// Whether two clusters are separated, as opposed to two parts of one distribution.
bool are_separated(const Matrix& features, const Cluster& first, const Cluster& second) {
  // Relative to the radius of all motions. Below `min_distance` clusters always merge, and below
  // `reference_distance` the required separation grows in inverse proportion to the distance.
  constexpr double min_distance = 0.05;
  constexpr double reference_distance = 0.25;
  // The halves of a uniform distribution are √12 standard deviations apart, a Gaussian's less.
  constexpr double min_separation = 3.8;

  const double total_size = first.size() + second.size();
  const double distance = (first.centre - second.centre).norm();
  if (total_size < 3 || distance < min_distance) {
    return false;
  }
  // A margin for sampling error in small clusters, and for multiple testing over subtrees.
  const double smaller_size = std::min(first.size(), second.size());
  const double test_count = static_cast<double>(features.rows()) / total_size;
  const double margin = (10 / (total_size - 2) + 3 / smaller_size) * (1 + std::log(test_count) / 2);
  const double proximity_factor = std::max(1.0, reference_distance / distance);
  const double max_scatter =
      (total_size - 2) * std::pow(distance / (proximity_factor * (min_separation + margin)), 2);
  const double remaining =
      max_scatter - compute_projected_scatter(features, first, second, max_scatter);
  return remaining > 0 && compute_projected_scatter(features, second, first, remaining) < remaining;
}

// Two subtrees merge into one cluster only if each is one cluster and they are not separated.
Subtree merge_subtrees(const Matrix& features, Subtree first, Subtree second) {
  if (first.size() == 1 && second.size() == 1 && !are_separated(features, first[0], second[0])) {
    const double weight = second[0].size() / (first[0].size() + second[0].size());
    first[0].centre += weight * (second[0].centre - first[0].centre);
    first[0].members.append_range(second[0].members);
  } else {
    std::ranges::move(second, std::back_inserter(first));
  }
  return first;
}

// Ward's linkage (1963) by the nearest-neighbour chain (Murtagh 1983), in quadratic time.
Subtree cluster_by_ward(const Matrix& features) {
  const Index count = features.rows();
  Matrix costs = recognition::compute_row_gram(features);
  const Vector squares = costs.diagonal();
  for (Index row = 0; row < count; ++row) {
    for (Index column = 0; column < row; ++column) {
      costs(row, column) = squares[row] + squares[column] - 2 * costs(row, column);
      costs(column, row) = costs(row, column);
    }
  }
  costs.diagonal().setConstant(std::numeric_limits<double>::infinity());

  auto active = std::ranges::to<std::vector>(std::views::iota(Index{0}, count));
  std::vector<Subtree> subtrees(count);
  const auto take_subtree = [&](Index row) {  // Leaves are created lazily, to save memory.
    if (subtrees[row].empty()) {
      subtrees[row].push_back({{row}, features.row(row)});
    }
    return std::move(subtrees[row]);
  };
  Vector sizes = Vector::Ones(count);
  std::vector<Index> chain;
  while (active.size() > 1) {
    check_interrupt();
    if (chain.empty()) {
      chain.push_back(active[0]);
    }
    const Index last = chain.back();
    const Index nearest = std::ranges::min(active, {}, [&](Index row) { return costs(last, row); });
    const Index previous = chain.size() > 1 ? chain[chain.size() - 2] : last;
    if (costs(last, nearest) < costs(last, previous)) {
      chain.push_back(nearest);
      continue;
    }
    chain.resize(chain.size() - 2);
    std::erase(active, last);
    for (const Index other : active) {  // The Lance-Williams update.
      costs(previous, other) = ((sizes[previous] + sizes[other]) * costs(previous, other) +
                                (sizes[last] + sizes[other]) * costs(last, other) -
                                sizes[other] * costs(last, previous)) /
                               (sizes[previous] + sizes[last] + sizes[other]);
      costs(other, previous) = costs(previous, other);
    }
    sizes[previous] += sizes[last];
    subtrees[previous] = merge_subtrees(features, take_subtree(previous), take_subtree(last));
  }
  return take_subtree(active[0]);
}

}  // namespace

Grouping group_motions(std::span<const Trajectory> motions, const RotationOptions& rotations) {
  require(!motions.empty(), "there are no motions to group");
  require(std::ssize(motions) <= Grouping::max_motions,
          "at most {} motions can be grouped, got {}; group a subset, and train a classifier on it "
          "for the rest",
          Grouping::max_motions, motions.size());
  Subtree groups = cluster_by_ward(compute_path_features(motions, rotations));
  std::ranges::sort(groups, {},
                    [](const Cluster& group) { return std::ranges::min(group.members); });

  Grouping grouping{.groups = std::vector<Index>(motions.size()), .count = std::ssize(groups)};
  for (Index group = 0; group < grouping.count; ++group) {
    for (const Index member : groups[group].members) {
      grouping.groups[member] = group;
    }
  }
  return grouping;
}

}  // namespace kinema
