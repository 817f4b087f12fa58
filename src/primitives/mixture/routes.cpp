#include "primitives/mixture/routes.hpp"

#include <algorithm>
#include <array>
#include <cmath>
#include <optional>
#include <ranges>
#include <utility>

#include "kernels/algebra.hpp"
#include "kinema/core/require.hpp"
#include "kinema/core/text.hpp"
#include "kinema/primitives/promp_mixture.hpp"
#include "primitives/learning/context_regression.hpp"
#include "primitives/mixture/route_paths.hpp"

namespace kinema::internal {
namespace {

constexpr Index max_inferred_routes = 8;
// The minimum distance between two routes, as a fraction of the size of the motion.
constexpr double min_route_distance = 0.1;

// Fewer demonstrations give no reliable spread, so their routes must be opposite detours.
constexpr Index min_clustered_count = 4;

// The norm at each of `count` points of a flattened path.
Vector compute_point_norms(const Matrix& path, Index count = route_point_count) {
  return Matrix::Map(path.data(), count, path.size() / count).rowwise().norm();
}

// Farthest-first clustering, which finds well separated groups exactly.
class RouteClustering {
 public:
  explicit RouteClustering(const Matrix& paths)
      : paths_(paths),
        labels_(paths.rows(), -1),
        distances_((paths.rowwise() - paths.colwise().mean().eval()).rowwise().squaredNorm()) {
    add_route();
  }

  [[nodiscard]] const std::vector<Index>& labels() const { return labels_; }

  // Seeds a route with the path that is farthest from the other seeds.
  void add_route() {
    Index seed = 0;
    distances_.maxCoeff(&seed);
    for (Index index = 0; index < paths_.rows(); ++index) {
      const double distance = (paths_.row(index) - paths_.row(seed)).squaredNorm();
      if (count_ == 0 || distance < distances_[index]) {
        distances_[index] = distance;
        labels_[index] = count_;
      }
    }
    distances_[seed] = -1;  // Even among identical paths, a seed keeps its own route.
    labels_[seed] = count_++;
  }

 private:
  const Matrix& paths_;
  std::vector<Index> labels_;
  Vector distances_;
  Index count_ = 0;
};

// (route, column)
Matrix compute_route_means(const Matrix& rows, std::span<const Index> labels) {
  Matrix means = Matrix::Zero(std::ranges::max(labels) + 1, rows.cols());
  Vector sizes = Vector::Zero(means.rows());
  for (Index index = 0; index < rows.rows(); ++index) {
    means.row(labels[index]) += rows.row(index);
    ++sizes[labels[index]];
  }
  return means.array().colwise() / sizes.array();
}

// The pooled RMS distance of the paths from their routes at each of `count` points.
Vector compute_route_spread(const Matrix& paths, std::span<const Index> labels, const Matrix& means,
                            Index count = route_point_count) {
  Matrix squares = Matrix::Zero(1, paths.cols());
  for (Index index = 0; index < paths.rows(); ++index) {
    squares += (paths.row(index) - means.row(labels[index])).cwiseAbs2();
  }
  return compute_point_norms(
      (squares / static_cast<double>(std::max<Index>(paths.rows() - means.rows(), 1))).cwiseSqrt(),
      count);
}

// Whether two routes, where they are furthest apart, lie well to either side of the straight lines
// between their ends, as they do around an obstacle.
bool are_opposite_detours(const Matrix& means, Index first, Index second) {
  constexpr double min_detour = 1.25 * min_route_distance;
  constexpr double max_cosine = -0.3;
  Index point = 0;
  compute_point_norms(means.row(first) - means.row(second)).maxCoeff(&point);
  const double fraction = static_cast<double>(point) / (route_point_count - 1);
  const auto compute_detour = [&](Index route) -> Vector {
    const auto rows =
        Matrix::Map(&means(route, 0), route_point_count, means.cols() / route_point_count);
    return rows.row(point) - (1 - fraction) * rows.row(0) -
           fraction * rows.row(route_point_count - 1);
  };
  const Vector detour = compute_detour(first);
  const Vector other_detour = compute_detour(second);
  return std::min(detour.norm(), other_detour.norm()) > min_detour &&
         detour.dot(other_detour) < max_cosine * detour.norm() * other_detour.norm();
}

// Splitting a uniform distribution gives a ratio of 3.5 between the routes' distance and their
// spread, and few samples give more by chance.
double compute_chance_ratio(std::span<const Index> labels) {
  return 5 + 14 / static_cast<double>(std::ssize(labels) - std::ranges::max(labels) - 1);
}

bool are_routes_separated(const Matrix& paths, std::span<const Index> labels, double min_ratio) {
  const Matrix means = compute_route_means(paths, labels);
  Vector spread = compute_route_spread(paths, labels, means);
  spread = spread.cwiseMax(spread.norm() / std::sqrt(static_cast<double>(route_point_count)));
  for (Index first = 0; first < means.rows(); ++first) {
    for (Index second = 0; second < first; ++second) {
      Index point = 0;
      const double distance =
          compute_point_norms(means.row(first) - means.row(second)).maxCoeff(&point);
      if (!(distance > std::max(min_route_distance, min_ratio * spread[point]))) {
        return false;
      }
    }
  }
  return true;
}

// The finest partition whose routes are separated.
std::vector<Index> infer_routes(const Matrix& paths) {
  RouteClustering clustering(paths);
  std::vector<Index> labels = clustering.labels();
  const std::vector<Index>& split = clustering.labels();
  if (paths.rows() > 1 && paths.rows() < min_clustered_count) {
    constexpr double min_ratio = 7;
    clustering.add_route();
    return are_opposite_detours(compute_route_means(paths, split), 0, 1) &&
                   are_routes_separated(paths, split, min_ratio)
               ? split
               : labels;
  }
  for (Index count = 2; count <= std::min(paths.rows() / 2, max_inferred_routes); ++count) {
    clustering.add_route();
    if (are_routes_separated(paths, split, compute_chance_ratio(split))) {
      labels = split;
    }
  }
  return labels;
}

// Lloyd's iteration from farthest-first seeds, for routes that need not be separated.
std::vector<Index> partition_paths(const Matrix& paths, Index route_count) {
  constexpr int max_iterations = 20;
  RouteClustering clustering(paths);
  for (Index count = 1; count < route_count; ++count) {
    clustering.add_route();
  }
  std::vector<Index> labels = clustering.labels();
  for (int iteration = 0; iteration < max_iterations; ++iteration) {
    const Matrix means = compute_route_means(paths, labels);
    std::vector<Index> nearest(labels.size());
    std::vector<bool> is_used(route_count);
    for (Index index = 0; index < paths.rows(); ++index) {
      (means.rowwise() - paths.row(index)).rowwise().squaredNorm().minCoeff(&nearest[index]);
      is_used[nearest[index]] = true;
    }
    if (nearest == labels || std::ranges::contains(is_used, false)) {
      break;
    }
    labels = std::move(nearest);
  }
  return labels;
}

// Renumbers the routes by descending size, and then by their first demonstration.
std::vector<Index> sort_routes(std::vector<Index> labels) {
  std::vector<std::pair<Index, Index>> keys;
  for (Index route = 0; route <= std::ranges::max(labels); ++route) {
    keys.emplace_back(-std::ranges::count(labels, route),
                      std::ranges::find(labels, route) - labels.begin());
  }
  for (Index& label : labels) {
    label = std::ranges::count_if(keys, [own = keys[label]](auto key) { return key < own; });
  }
  return labels;
}

// Whether, at some point, the mean of all paths is far from each of them.
bool is_mean_isolated(const Matrix& paths) {
  const Matrix mean = paths.colwise().mean();
  Vector distances = compute_point_norms(paths.row(0) - mean);
  for (Index index = 1; index < paths.rows(); ++index) {
    distances = distances.cwiseMin(compute_point_norms(paths.row(index) - mean));
  }
  return distances.maxCoeff() > 0.4 * min_route_distance;
}

// Whether `context` predicts each left-out path's position along `difference`, the difference of
// two routes. Otherwise the regression gives paths between the routes.
bool is_predicted_by_context(const Matrix& paths, const Matrix& difference, const Matrix& context) {
  constexpr double max_error = 0.25;
  if (context.size() == 0) {
    return false;
  }
  const Matrix scores = kernels::product_transposed(paths, difference) / difference.squaredNorm();
  ContextRegression regression(context, paths.rows());
  regression.select_ridge(scores);
  return (regression.remove_effects(scores).array() - scores.mean()).abs().maxCoeff() < max_error;
}

// Whether some element of the frames has disjoint ranges in the routes `first` and `second`, so
// that the objects' poses may cause their difference. Frames of inconsistent sizes are refused
// later.
bool is_separated_by_frames(std::span<const ObjectFrames> frames, std::span<const Index> labels,
                            Index first, Index second) {
  if (frames.size() != labels.size()) {
    return !frames.empty();
  }
  std::array<std::vector<std::vector<double>>, 2> values;  // By route and element.
  for (const auto& [object_frames, label] : std::views::zip(frames, labels)) {
    if (label != first && label != second) {
      continue;
    }
    auto& elements = values[label == first ? 0 : 1];
    std::size_t index = 0;
    for (const Matrix& frame : object_frames) {
      elements.resize(std::max<std::size_t>(elements.size(), index + frame.size()));
      for (Index element = 0; element < frame.size(); ++element) {
        elements[index++].push_back(frame.data()[element]);
      }
    }
  }
  return std::ranges::any_of(std::views::zip(values[0], values[1]), [](const auto& pair) {
    const auto [low, high] = std::ranges::minmax(std::get<0>(pair));
    const auto [other_low, other_high] = std::ranges::minmax(std::get<1>(pair));
    return high < other_low || other_high < low;
  });
}

// Whether the only demonstration of `route` is an outlier instead. A context or frames cannot be
// validated on it. Other events, or a path much longer than that of route 0, show a retry. Unless
// it is a detour opposite to route 0, it must be one of few, and far from the others.
bool is_single_outlier(const Matrix& paths, const Matrix& means, std::span<const Index> labels,
                       Index route, const TrainingData& data) {
  constexpr Index max_demonstration_count = 6;
  constexpr double max_length_ratio = 2;
  constexpr double separation_margin = 1.5;  // A single sample is often far out by chance.
  const auto compute_length = [&](Index row) {
    const Index size = means.cols() - means.cols() / route_point_count;
    return compute_point_norms(means.row(row).tail(size) - means.row(row).head(size),
                               route_point_count - 1)
        .sum();
  };
  if (std::ranges::count(labels, route) > 1 || route == 0) {
    return false;
  }
  if (data.options.context.size() > 0 || !data.options.frames.empty() ||
      std::ranges::contains(data.timeline.mismatches,
                            std::ranges::find(labels, route) - labels.begin()) ||
      compute_length(route) > max_length_ratio * compute_length(0)) {
    return true;
  }
  return !are_opposite_detours(means, route, 0) &&
         (std::ssize(labels) > max_demonstration_count ||
          !are_routes_separated(paths, labels, separation_margin * compute_chance_ratio(labels)));
}

// Whether the mean of `route` keeps over half its mean speed at the sample `row`, so that it does
// not stop or reverse there, as it would at an object.
bool is_in_transit(const Matrix& timed_means, Index route, Index row) {
  const auto rows = Matrix::Map(&timed_means(route, 0), route_sample_count,
                                timed_means.cols() / route_sample_count);
  constexpr Index last = route_sample_count - 1;
  const double mean_step = (rows.bottomRows(last) - rows.topRows(last)).rowwise().norm().mean();
  return row > 0 && row < last && (rows.row(row + 1) - rows.row(row - 1)).norm() > mean_step;
}

// Whether two routes meet at all anchors, and neither a context nor frames select between them.
// Routes that are apart at an anchor, by more than their spread, lead to other goals or objects.
// An event in transit is no anchor, unless it is about where they are furthest apart.
bool has_alternative_routes(const RoutePaths& routes, const Matrix& paths,
                            std::span<const Index> labels, const TrainingData& data) {
  constexpr double max_anchor_fraction = 0.3;
  constexpr double max_transit_fraction = 0.85;
  const Matrix timed_means = compute_route_means(routes.samples, labels);
  const Vector spread =
      compute_route_spread(routes.samples, labels, timed_means, route_sample_count);
  const Matrix means = compute_route_means(paths, labels);
  std::vector<Index> candidates;
  for (Index route = 0; route < means.rows(); ++route) {
    if (is_single_outlier(paths, means, labels, route, data)) {
      continue;
    }
    for (const Index other : candidates) {
      const Vector distances =
          compute_point_norms(timed_means.row(route) - timed_means.row(other), route_sample_count);
      const Matrix difference = means.row(route) - means.row(other);
      const double separation = compute_point_norms(difference).maxCoeff();
      const auto is_common = [&](Index row) {
        return distances[row] < std::max(max_anchor_fraction * separation, spread[row]) ||
               (distances[row] <
                    max_transit_fraction * std::min(separation, distances.maxCoeff()) &&
                is_in_transit(timed_means, route, row) && is_in_transit(timed_means, other, row));
      };
      if (std::ranges::all_of(routes.anchors, is_common) &&
          !is_predicted_by_context(paths, difference, data.options.context) &&
          !is_separated_by_frames(data.options.frames, labels, route, other)) {
        return true;
      }
    }
    candidates.push_back(route);
  }
  return false;
}

std::string format_routes(std::span<const Index> labels) {
  std::vector<std::vector<std::string>> members(std::ranges::max(labels) + 1);
  for (const auto [index, label] : std::views::enumerate(labels)) {
    members[label].push_back(std::to_string(index));
  }
  std::vector<std::string> groups(members.size());
  std::ranges::transform(members, groups.begin(),
                         [](const auto& indices) { return join(indices, ", ", 6); });
  return format_text("{} routes ({})", groups.size(), join(groups, "; "));
}

}  // namespace

std::vector<Index> find_routes(const TrainingData& data) {
  const std::optional<Index> route_count = data.options.n_components;
  const Index count = std::ssize(data.demonstrations());
  const Index max_count = std::min(count, ProMPMixture::max_component_count);
  require(!route_count || (*route_count >= 1 && *route_count <= max_count),
          "{} must be from 1 to {} for {} demonstrations, got {}", OptionReference{"n_components"},
          max_count, count, route_count.value_or(0));
  const RoutePaths routes(data);
  std::vector<Index> labels = infer_routes(routes.variants[0]);
  if (std::vector<Index> finer = infer_routes(routes.variants[1]);
      std::ranges::max(finer) > std::ranges::max(labels)) {
    labels = std::move(finer);
  }
  if (route_count && *route_count != std::ranges::max(labels) + 1) {
    labels = partition_paths(routes.variants[0], *route_count);
  }
  return sort_routes(std::move(labels));
}

void validate_single_route(const TrainingData& data) {
  const FitOptions& options = data.options;
  if (options.average_routes || options.cyclic || data.demonstrations().size() < 2) {
    return;
  }
  const RoutePaths routes(data);
  for (const Matrix& paths : routes.variants) {
    if (!is_mean_isolated(paths)) {
      continue;
    }
    const std::vector<Index> labels = sort_routes(infer_routes(paths));
    if (has_alternative_routes(routes, paths, labels, data)) {
      fail(
          "the demonstrations take {} between the same ends, and their mean is far from all of "
          "them; {}, or set {} to average them anyway",
          format_routes(labels),
          options.context.size() > 0 || !options.frames.empty()
              ? "the context or frames do not predict the route, so learn each route separately"
              : "learn a ProMPMixture",
          OptionReference{"average_routes", "true"});
    }
  }
}

}  // namespace kinema::internal
