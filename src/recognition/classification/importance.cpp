#include <algorithm>
#include <numeric>
#include <utility>

#include "kinema/core/random.hpp"
#include "kinema/core/require.hpp"
#include "kinema/recognition/classifier.hpp"
#include "recognition/gap_imputation.hpp"

namespace kinema {

Vector Classifier::compute_dimension_importance(std::span<const Trajectory> series) const {
  require(series.size() >= 2, "dimension importance requires at least 2 series, got {}",
          series.size());
  const SeriesPreparation& preparation = encoder_.preparation();
  const Index dimension = preparation.dimension();
  // Each dimension costs one pass over the subset.
  const Index count = std::min(std::ssize(series), std::clamp<Index>(4096 / dimension, 8, 128));
  std::vector<Index> order(series.size());
  std::ranges::iota(order, 0);
  Random(0).shuffle(std::span(order));

  // The novelty adjustment is left out, since it would respond to the permutation itself.
  const auto compute_probabilities = [&](std::span<const Trajectory> batch) -> Matrix {
    return log_softmax(head_.compute_scores(encoder_, batch)).array().exp();
  };
  std::vector<Trajectory> subset;
  for (const Index index : std::span(order).first(count)) {
    // Resampling validates the series, and reports it by its original index.
    static_cast<void>(preparation.resample(series[index], 2, index));
    subset.push_back(
        match_columns(series[index], preparation.names, format_text("series {}", index)));
  }
  std::vector<Matrix> replacements;
  replacements.reserve(count);
  for (Index index = 0; index < count; ++index) {
    replacements.push_back(recognition::resample_donor(subset[(index + 1) % count], subset[index],
                                                       recognition::DonorSampling::nearest));
  }
  const auto swap_column = [&](Index column) {
    for (Index index = 0; index < count; ++index) {
      subset[index].values.col(column).swap(replacements[index].col(column));
    }
  };
  const Matrix baseline = compute_probabilities(subset);
  Vector importance = Vector::Zero(dimension);
  for (Index column = 0; column < dimension; ++column) {
    swap_column(column);
    importance[column] = (compute_probabilities(subset) - baseline).cwiseAbs().sum();
    swap_column(column);
  }
  return importance / (2 * count);
}

}  // namespace kinema
