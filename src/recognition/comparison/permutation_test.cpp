#include "recognition/comparison/permutation_test.hpp"

#include <algorithm>
#include <cmath>
#include <utility>

#include <ranges>
#include "kernels/algebra.hpp"
#include "kernels/cholesky.hpp"
#include "kinema/core/interrupt.hpp"
#include "recognition/gram.hpp"

namespace kinema::recognition {
namespace {

/// Statistics closer than this differ only by rounding, and count as tied.
constexpr double tie_tolerance = 1e-8;

/// Centred features of unit total variance, or one zero column if they vary only by rounding.
Matrix normalise_features(const Matrix& features) {
  Matrix result = features.rowwise() - features.colwise().mean();
  const double variance = result.squaredNorm() / static_cast<double>(result.rows());
  if (variance < 1e-10) {
    return Matrix::Zero(result.rows(), 1);
  }
  result /= std::sqrt(variance);
  if (result.cols() <= result.rows()) {
    return result;
  }
  // Only the Gram matrix matters, and its Cholesky factor has fewer columns.
  Matrix gram = compute_row_gram(result);
  gram.diagonal().array() += 1e-6;
  return kernels::Cholesky(std::move(gram)).lower();
}

/// Centred features, and the inverse Cholesky factor of their regularised covariance.
struct WhitenedSet {
  Matrix centred;
  Matrix whitening;

  explicit WhitenedSet(const Matrix& features) : centred(normalise_features(features)) {
    const Index size = centred.cols();
    // The regularisation decays as 1 / series count.
    Matrix scatter = 0.5 * Matrix::Identity(size, size);
    add_column_gram(scatter, centred);
    whitening = kernels::Cholesky(scatter / static_cast<double>(centred.rows()))
                    .whiten(Matrix::Identity(size, size));
  }
};

/// (statistic, split): the squared norm of the sum of the first set's rows, plain and whitened for
/// each feature set. Split 0 is the observed labelling.
Matrix compute_split_statistics(std::span<const WhitenedSet> sets, Index first_count,
                                Index permutations, Random& random) {
  const Index count = sets.front().centred.rows();
  const double split_count = count_splits(count, first_count);
  const bool is_exhaustive = split_count <= static_cast<double>(permutations + 1);
  Matrix result(2 * sets.size(), is_exhaustive ? std::lround(split_count) : permutations + 1);
  // Most feature sets are too narrow for an efficient product, so they are concatenated.
  std::vector<Index> offsets{0};
  for (const WhitenedSet& set : sets) {
    offsets.push_back(offsets.back() + set.centred.cols());
  }
  Matrix features(count, offsets.back());
  for (Index index = 0; index < std::ssize(sets); ++index) {
    features.middleCols(offsets[index], sets[index].centred.cols()) = sets[index].centred;
  }
  std::vector<double> membership(count);
  std::fill_n(membership.begin(), first_count, 1.0);
  const Index batch_size = std::clamp<Index>(1'000'000 / count, 16, 250);
  for (Index start = 0; start < result.cols(); start += batch_size) {
    Matrix splits(std::min(batch_size, result.cols() - start), count);
    for (Index row = 0; row < splits.rows(); ++row) {
      std::ranges::copy(membership, &splits(row, 0));
      if (is_exhaustive) {
        std::ranges::prev_permutation(membership);
      } else {
        random.shuffle(std::span(membership));
      }
    }
    check_interrupt();
    const Matrix all_sums = kernels::product(splits, features);
    for (Index index = 0; index < std::ssize(sets); ++index) {
      auto statistics = result.block(2 * index, start, 2, splits.rows());
      const auto sums = all_sums.middleCols(offsets[index], sets[index].centred.cols());
      statistics.row(0) = sums.rowwise().squaredNorm();
      statistics.row(1) =
          kernels::product_transposed(sums, sets[index].whitening).rowwise().squaredNorm();
    }
  }
  return result;
}

/// For each split, the number of splits with an equal or greater statistic. Every statistic has a
/// split of rank 1, so a fractional term that decreases with the z-score breaks those ties.
Vector compute_ranks(Vector statistics) {
  const Index count = statistics.size();
  statistics.array() -= statistics.mean();
  statistics /= std::max(statistics.norm() / std::sqrt(static_cast<double>(count)), 1e-3);
  std::vector<std::pair<double, Index>> sorted(count);
  for (Index split = 0; split < count; ++split) {
    sorted[split] = {statistics[split], split};
  }
  std::ranges::sort(sorted, {}, &std::pair<double, Index>::first);
  Index smaller_count = 0;
  for (const auto& [score, split] : sorted) {
    while (sorted[smaller_count].first < score - tie_tolerance) {
      ++smaller_count;
    }
    statistics[split] = static_cast<double>(count - smaller_count) + 1 / (2 + std::max(score, 0.0));
  }
  return statistics;
}

}  // namespace

double count_splits(Index count, Index first_count) {
  double coefficient = 1;
  for (Index chosen = 1; chosen <= first_count; ++chosen) {
    coefficient = coefficient * static_cast<double>(count - first_count + chosen) /
                  static_cast<double>(chosen);
  }
  return coefficient;
}

std::vector<Aspect> run_permutation_test(std::span<const FeatureSet> feature_sets,
                                         Index first_count, Index permutations, Random& random) {
  const auto matrices = feature_sets | std::views::transform(&FeatureSet::features);
  const std::vector<WhitenedSet> whitened(matrices.begin(), matrices.end());
  Matrix ranks = compute_split_statistics(whitened, first_count, permutations, random);
  for (auto statistic : ranks.rowwise()) {
    statistic = compute_ranks(statistic);
  }
  const Vector min_ranks = ranks.colwise().minCoeff();

  std::vector<Aspect> aspects;
  for (Index index = 0; index < std::ssize(feature_sets); ++index) {
    const double rank = std::min(ranks(2 * index, 0), ranks(2 * index + 1, 0));
    const double p_value = (min_ranks.array() <= rank + tie_tolerance).cast<double>().mean();
    if (aspects.empty() || aspects.back().name != feature_sets[index].aspect) {
      aspects.push_back({std::string(feature_sets[index].aspect), p_value});
    }
    aspects.back().p_value = std::min(aspects.back().p_value, p_value);
  }
  return aspects;
}

}  // namespace kinema::recognition
