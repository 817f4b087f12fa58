#pragma once

#include <span>

#include "kinema/core/index.hpp"

// Order statistics. `values` must be non-empty and free of NaN, and is reordered.
namespace kinema {

/// The value at index `rank` in ascending order. No value before that index is then greater, and
/// none after it is smaller.
double select_order_statistic(std::span<double> values, Index rank);

/// Which of n sorted values is the quantile p.
enum class QuantileMethod {
  lower,         ///< Index ⌊p (n − 1)⌋. The median of an even count is the lower middle value.
  inverted_cdf,  ///< Index ⌊p n⌋: the smallest value at which the empirical CDF exceeds p < 1.
};

double compute_quantile(std::span<double> values, double probability,
                        QuantileMethod method = QuantileMethod::lower);

}  // namespace kinema
