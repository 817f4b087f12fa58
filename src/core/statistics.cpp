#include "core/statistics.hpp"

#include <algorithm>
#include <cassert>

namespace kinema {

double select_order_statistic(std::span<double> values, Index rank) {
  assert(rank >= 0 && rank < std::ssize(values));
  std::ranges::nth_element(values, values.begin() + rank);
  return values[rank];
}

double compute_quantile(std::span<double> values, double probability, QuantileMethod method) {
  const Index count = std::ssize(values) - (method == QuantileMethod::lower ? 1 : 0);
  return select_order_statistic(values,
                                static_cast<Index>(probability * static_cast<double>(count)));
}

}  // namespace kinema
