#pragma once

#include <span>
#include <string_view>
#include <vector>

#include "kinema/core/random.hpp"
#include "kinema/recognition/two_sample.hpp"

namespace kinema::recognition {

/// Features (series, feature) of order 1 for one aspect. An aspect may have several sets.
struct FeatureSet {
  std::string_view aspect;
  Matrix features;
};

/// The binomial coefficient, as a double because it soon exceeds the range of `Index`.
double count_splits(Index count, Index first_count);

/// Tests whether the leading `first_count` rows have the same mean features as the others. Each
/// feature set gives two statistics: the distance between the means before and after whitening by
/// the pooled covariance. The Westfall-Young min-p procedure combines them, so the test is exact
/// provided that the features do not depend on the labels.
std::vector<Aspect> run_permutation_test(std::span<const FeatureSet> feature_sets,
                                         Index first_count, Index permutations, Random& random);

}  // namespace kinema::recognition
