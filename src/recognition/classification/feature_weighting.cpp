#include "recognition/classification/feature_weighting.hpp"

#include <algorithm>
#include <array>
#include <cmath>
#include <limits>
#include <ranges>
#include <utility>
#include <vector>

#include "kernels/cholesky.hpp"
#include "kernels/pooled_windows.hpp"
#include "recognition/gram.hpp"

namespace kinema::recognition {
namespace {

// One pooling of one bank is a block of consecutive features.
constexpr Index feature_block_size = kernels::WindowBank::entries;
constexpr Index band_count = 3;

// The first column of each block that has one view and one pooling, by band of window widths.
using FeatureGroup = std::array<std::vector<Index>, band_count>;

// The banks are in order of width, so a band is a third of them.
std::vector<FeatureGroup> group_feature_blocks(const WindowFeatures& windows) {
  const Index pooling_count = std::ssize(windows.poolings);
  std::vector<WindowFeatures::View> views;
  std::vector<FeatureGroup> groups;
  for (const auto [index, bank] : std::views::enumerate(windows.banks)) {
    const Index view = std::ranges::find(views, bank.view) - views.begin();
    if (view == std::ssize(views)) {
      views.push_back(bank.view);
      groups.resize(groups.size() + pooling_count);
    }
    for (Index pooling = 0; pooling < pooling_count; ++pooling) {
      groups[view * pooling_count + pooling][band_count * index / std::ssize(windows.banks)]
          .push_back((index * pooling_count + pooling) * feature_block_size);
    }
  }
  return groups;
}

// The rows on which the errors are estimated.
struct ValidationRows {
  std::vector<Index> indices;
  Vector weights;
  Matrix targets;  // Centred. Each output is scaled by its deviation over all rows.
};

// The subset is random, since series are often sorted or interleaved by class.
ValidationRows select_validation_rows(const Matrix& targets, const Vector& sample_weights) {
  constexpr Index max_rows = 256;
  auto indices = std::ranges::to<std::vector>(std::views::iota(Index{0}, targets.rows()));
  Random(0).shuffle(std::span(indices));
  indices.resize(std::min(targets.rows(), max_rows));
  ValidationRows rows{indices, sample_weights(indices), targets(indices, Eigen::indexing::all)};
  for (Index output = 0; output < targets.cols(); ++output) {
    const double mean = targets.col(output).dot(sample_weights) / sample_weights.sum();
    const double norm =
        std::sqrt((targets.col(output).array() - mean).square().matrix().dot(sample_weights));
    auto column = rows.targets.col(output);
    column.array() -= column.dot(rows.weights) / rows.weights.sum();
    column /= norm > 0 ? norm : std::numeric_limits<double>::infinity();
  }
  return rows;
}

// The Gram matrix of some blocks of standardised features.
struct PartialGram {
  Matrix gram;
  double fraction = 0;  // Of all features.

  void add(const Matrix& other, double other_fraction) {
    gram += other;
    fraction += other_fraction;
  }

  // 1 − R², at most 1. A larger error says nothing about the features, and occurs whenever each
  // class has one series.
  [[nodiscard]] double compute_leave_one_out_error(const ValidationRows& rows) const {
    if (fraction == 0) {
      return 1;
    }
    constexpr double penalty = 0.1;
    constexpr double bias_variance = 1e3;
    Matrix regularized = gram.array() / fraction + bias_variance;
    regularized.diagonal() += penalty * rows.weights.cwiseInverse();
    const kernels::Cholesky factor(std::move(regularized));
    const Matrix residuals =
        factor.inverse_diagonal().cwiseInverse().asDiagonal() * factor.solve(rows.targets);
    const double error = residuals.rowwise().squaredNorm().dot(rows.weights);
    const double total = rows.targets.rowwise().squaredNorm().dot(rows.weights);
    return error < total ? error / total : 1;
  }
};

FloatMatrix gather_standardized_blocks(const Matrix& features, const Matrix& means,
                                       const Matrix& gains, std::span<const Index> rows,
                                       std::span<const Index> columns) {
  FloatMatrix selected(std::ssize(rows), std::ssize(columns) * feature_block_size);
  for (const auto [row, source_row] : std::views::enumerate(rows)) {
    for (const auto [block, column] : std::views::enumerate(columns)) {
      selected.row(row).segment(block * feature_block_size, feature_block_size) =
          (features.row(source_row) - means.row(0))
              .cwiseProduct(gains.row(0))
              .segment(column, feature_block_size)
              .cast<float>();
    }
  }
  return selected;
}

}  // namespace

void weight_feature_groups(const Encoder& encoder, const Matrix& features, const Matrix& targets,
                           const Vector& sample_weights, const Matrix& means, Matrix& gains) {
  const auto* windows = std::get_if<WindowFeatures>(&encoder.features());
  if (windows == nullptr) {
    return;
  }
  const ValidationRows rows = select_validation_rows(targets, sample_weights);
  const std::vector<FeatureGroup> groups = group_feature_blocks(*windows);
  const PartialGram zero{Matrix::Zero(rows.targets.rows(), rows.targets.rows())};
  std::vector<PartialGram> band_grams(band_count, zero);
  Matrix gram = zero.gram;
  Vector group_errors(groups.size());
  Matrix fractions = Matrix::Zero(group_errors.size(), band_count);
  for (const auto [index, group] : std::views::enumerate(groups)) {
    PartialGram group_gram = zero;
    for (const auto [band, columns] : std::views::enumerate(group)) {
      if (!columns.empty()) {
        const FloatMatrix selected =
            gather_standardized_blocks(features, means, gains, rows.indices, columns);
        gram.setZero();
        add_float_row_gram(gram, selected);
        fractions(index, band) =
            static_cast<double>(selected.cols()) / static_cast<double>(features.cols());
        group_gram.add(gram, fractions(index, band));
        band_grams[band].add(gram, fractions(index, band));
      }
    }
    group_errors[index] = group_gram.compute_leave_one_out_error(rows);
  }

  Matrix weights(fractions.rows(), band_count);
  for (Index band = 0; band < band_count; ++band) {
    const double band_error = band_grams[band].compute_leave_one_out_error(rows);
    weights.col(band) = (-20 * group_errors.array() - 10 * band_error).exp();
  }
  weights /= weights.cwiseProduct(fractions).sum();
  for (const auto [index, group] : std::views::enumerate(groups)) {
    for (const auto [band, columns] : std::views::enumerate(group)) {
      for (const Index column : columns) {
        gains.middleCols(column, feature_block_size) *= std::sqrt(weights(index, band));
      }
    }
  }
}

}  // namespace kinema::recognition
