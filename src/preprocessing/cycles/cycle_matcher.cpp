#include "preprocessing/cycles/cycle_matcher.hpp"

#include <algorithm>
#include <cmath>
#include <utility>

#include "kernels/algebra.hpp"

namespace kinema::internal {
namespace {

constexpr Index cycle_length_count = max_cycle_bins - min_cycle_bins + 1;
// A short segment's first phase is interpolated from the bin before its start.
constexpr Index window_bins = max_cycle_bins + 1;

// The position of phase `row`, in bins from the centre of the first bin.
double compute_bin_position(CycleSegment segment, Index row) {
  return segment.start + (static_cast<double>(row) + 0.5) * segment.length() / bins_per_cycle - 0.5;
}

// The sums are over valid values: of segment times template, and of the square of each.
double compute_score(double product, double energy, double template_energy, double valid_row_count,
                     double penalty) {
  const bool is_plausible = 3 * valid_row_count >= 2 * bins_per_cycle &&
                            5 * product > template_energy && product < 5 * template_energy;
  return is_plausible ? product / std::sqrt(energy * template_energy) - penalty : 0;
}

// For each start, the product of its `window_bins` concatenated rows of `terms` with `weights`.
Matrix compute_sliding_sums(const Matrix& terms, const Matrix& weights) {
  return kernels::thin_product(Eigen::Map<const Matrix, 0, Eigen::OuterStride<>>(
                                   terms.data(), terms.rows() - window_bins + 1, weights.rows(),
                                   Eigen::OuterStride<>(terms.cols())),
                               weights);
}

}  // namespace

void BinnedRecording::resample(CycleSegment segment, Matrix& output) const {
  output.resize(bins_per_cycle, bins.cols());
  for (Index row = 0; row < bins_per_cycle; ++row) {
    const double position = compute_bin_position(segment, row);
    const auto bin = static_cast<Index>(position);
    if (position < 0 || bin + 1 >= bins.rows()) {
      output.row(row).setConstant(NAN);
      continue;
    }
    const double fraction = position - static_cast<double>(bin);
    output.row(row) = (1 - fraction) * bins.row(bin) + fraction * bins.row(bin + 1);
  }
}

// The value at each phase is a + fraction · b, where a is a bin and b its difference to the next.
CycleMatcher::CycleMatcher(Matrix cycle_template, double length_penalty)
    : template_(std::move(cycle_template)), length_penalty_(length_penalty) {
  const Index columns = template_.cols();
  product_weights_ = Matrix::Zero(window_bins * 2 * columns, cycle_length_count);
  energy_weights_ = Matrix::Zero(window_bins * 3, cycle_length_count);
  template_energy_weights_ = Matrix::Zero(window_bins * columns, cycle_length_count);
  valid_weights_ = Matrix::Zero(window_bins, cycle_length_count);
  for (Index length = 0; length < cycle_length_count; ++length) {
    for (Index row = 0; row < bins_per_cycle; ++row) {
      const double position =
          compute_bin_position({1, static_cast<double>(1 + min_cycle_bins + length)}, row);
      const auto bin = static_cast<Index>(position);
      const double fraction = position - static_cast<double>(bin);
      for (Index column = 0; column < columns; ++column) {
        const double value = template_(row, column);
        product_weights_(2 * (bin * columns + column), length) += value;
        product_weights_(2 * (bin * columns + column) + 1, length) += fraction * value;
        template_energy_weights_(bin * columns + column, length) += value * value;
      }
      energy_weights_(3 * bin, length) += 1;
      energy_weights_(3 * bin + 1, length) += 2 * fraction;
      energy_weights_(3 * bin + 2, length) += fraction * fraction;
      valid_weights_(bin, length) += 1;
    }
  }
}

double CycleMatcher::compute_length_penalty(double length) const {
  return length_penalty_ * std::pow(std::log(length / bins_per_cycle), 2);
}

double CycleMatcher::score_segment(const BinnedRecording& recording, CycleSegment segment) {
  recording.resample(segment, resampled_);
  double product = 0;
  double energy = 0;
  double template_energy = 0;
  double valid_row_count = 0;
  for (Index row = 0; row < bins_per_cycle; ++row) {
    bool is_valid = false;
    for (Index column = 0; column < resampled_.cols(); ++column) {
      if (const double value = resampled_(row, column); !std::isnan(value)) {
        product += value * template_(row, column);
        energy += value * value;
        template_energy += template_(row, column) * template_(row, column);
        is_valid = true;
      }
    }
    valid_row_count += is_valid ? 1 : 0;
  }
  return compute_score(product, energy, template_energy, valid_row_count,
                       compute_length_penalty(segment.length()));
}

Matrix CycleMatcher::score_all_segments(const BinnedRecording& recording, Index first,
                                        Index count) const {
  const Index columns = template_.cols();
  const Index rows = count + window_bins - 1;
  Matrix pairs = Matrix::Zero(rows, 2 * columns);  // a and b
  Matrix squares = Matrix::Zero(rows, 3);          // a², ab and b²
  Matrix validity = Matrix::Zero(rows, columns);
  for (Index bin = std::max<Index>(first - 1, 0), row = bin - first + 1;
       row < rows && bin + 1 < recording.bins.rows(); ++bin, ++row) {
    for (Index column = 0; column < columns; ++column) {
      const double value = recording.bins(bin, column);
      if (const double step = recording.bins(bin + 1, column) - value; !std::isnan(step)) {
        pairs(row, 2 * column) = value;
        pairs(row, 2 * column + 1) = step;
        squares(row, 0) += value * value;
        squares(row, 1) += value * step;
        squares(row, 2) += step * step;
        validity(row, column) = 1;
      }
    }
  }
  Matrix scores = compute_sliding_sums(pairs, product_weights_);
  const Matrix energy = compute_sliding_sums(squares, energy_weights_);
  // Without missing values, the next two sums are the same for every start.
  const bool is_complete = validity.minCoeff() > 0;
  validity.conservativeResize(is_complete ? window_bins : rows, Eigen::NoChange);
  const Matrix template_energy = compute_sliding_sums(validity, template_energy_weights_);
  const Matrix valid_counts = compute_sliding_sums(validity.rowwise().maxCoeff(), valid_weights_);
  for (Index length = 0; length < cycle_length_count; ++length) {
    const double penalty = compute_length_penalty(static_cast<double>(min_cycle_bins + length));
    for (Index start = 0; start < count; ++start) {
      const Index sum_row = is_complete ? 0 : start;
      scores(start, length) =
          compute_score(scores(start, length), energy(start, length),
                        template_energy(sum_row, length), valid_counts(sum_row, length), penalty);
    }
  }
  return scores;
}

}  // namespace kinema::internal
