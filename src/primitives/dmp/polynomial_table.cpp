#include "kinema/primitives/polynomial_table.hpp"

#include <Eigen/Core>
#include <algorithm>

#include "kinema/core/require.hpp"

namespace kinema {
namespace {

// Horner's scheme on `width` functions at a time. The last block may overlap the previous one.
template <int width, typename Real>
void evaluate_table_blocks(const PolynomialTable<Real>& table, std::span<const Real> points,
                           Real* row) {
  using Block = Eigen::Array<Real, width, 1>;
  const auto [coefficients, interval_count, function_count] = table;
  const Index stride = interval_count * function_count;
  const auto last_interval = static_cast<Real>(interval_count - 1);
  for (const Real point : points) {
    const Real scaled = point * static_cast<Real>(interval_count);
    const auto interval = static_cast<Index>(scaled > 0 ? std::min(scaled, last_interval) : 0);
    const Real fraction = scaled - static_cast<Real>(interval);
    for (Index next = 0; next < function_count; next += width) {
      const Index first = std::min(next, function_count - width);
      Block sum = Block::Zero();
      for (Index offset = std::ssize(coefficients) - stride + interval * function_count + first;
           offset >= 0; offset -= stride) {
        sum = sum * fraction + Block::Map(&coefficients[offset]);
      }
      Block::Map(row + first) = sum;
    }
    row += function_count;
  }
}

}  // namespace

template <typename Real>
void PolynomialTable<Real>::evaluate(std::span<const Real> points, std::span<Real> values) const {
  const Index size = std::ssize(coefficients);
  require(interval_count > 0 && function_count > 0 && size > 0 &&
              size % (interval_count * function_count) == 0,
          "{} coefficients do not make a table of {} intervals and {} functions", size,
          interval_count, function_count);
  require(std::ssize(values) == std::ssize(points) * function_count,
          "values must have {} rows of {} entries, got {} entries", points.size(), function_count,
          values.size());
  if (function_count >= 4) {
    evaluate_table_blocks<4>(*this, points, values.data());
  } else {
    evaluate_table_blocks<1>(*this, points, values.data());
  }
}

template struct PolynomialTable<float>;
template struct PolynomialTable<double>;

}  // namespace kinema
