#include "kinema/recognition/window_features.hpp"

#include <algorithm>
#include <array>
#include <functional>
#include <utility>

#include "kernels/dispatch.hpp"
#include "kernels/pooled_windows.hpp"
#include "kinema/core/interrupt.hpp"
#include "kinema/core/require.hpp"
#include "recognition/classification/window_paths.hpp"

namespace kinema {
namespace {

using kernels::PooledResponses;
using kernels::WindowBank;

// In the order of `WindowFeatures::Pooling`.
constexpr std::array pooling_outputs{&PooledResponses::mean, &PooledResponses::max,
                                     &PooledResponses::excess, &PooledResponses::crossing_rate,
                                     &PooledResponses::argmax_rate};

void validate_bank(const WindowFeatures::Bank& bank, Index samples, Index dimension,
                   bool needs_calibration) {
  require(bank.stride >= 1 && bank.width >= 1 && bank.width <= samples / bank.stride,
          "a window bank's width={} times stride={} must be from 1 to samples={}", bank.width,
          bank.stride, samples);
  require(bank.padding >= 0 && bank.padding <= bank.width,
          "a window bank's padding must be from 0 to width={}, got {}", bank.width, bank.padding);
  require(std::ranges::all_of(bank.dimensions,
                              [&](Index index) { return index >= 0 && index < dimension; }),
          "a window bank's dimensions must be in [0, {})", dimension);
  constexpr double max_magnitude = 1e5;
  require(bank.generators.size() == bank.count_coordinates() * 3 * WindowBank::channels &&
              (bank.generators.array().abs() <= max_magnitude).all(),
          "a window bank's generators must match its {} dimensions and be at most {} in magnitude",
          bank.dimensions.size(), max_magnitude);
  require((bank.calibration.size() == 3 * WindowBank::entries ||
           (bank.calibration.size() == 0 && !needs_calibration)) &&
              (bank.calibration.array().abs() <= max_magnitude).all(),
          "a window bank's calibration must have {} values of at most {} in magnitude",
          3 * WindowBank::entries, max_magnitude);
}

}  // namespace

Index WindowFeatures::feature_count() const {
  return std::ssize(banks) * std::ssize(poolings) * WindowBank::entries;
}

void WindowFeatures::validate(Index dimension) const {
  require(samples >= 2 && samples <= max_samples && !banks.empty(),
          "window features require 2 to {} samples and at least 1 bank, got {} and {}", max_samples,
          samples, banks.size());
  require(
      !poolings.empty() &&
          std::ranges::adjacent_find(poolings, std::greater_equal{}) == poolings.end(),
      "window features require at least 1 pooling, in the order of declaration, without repeats");
  for (const Bank& bank : banks) {
    validate_bank(bank, samples, dimension, poolings.back() > Pooling::max);
  }
}

Matrix WindowFeatures::compute_features(const SeriesPreparation& preparation,
                                        std::span<const Trajectory> series,
                                        Index first_index) const {
  std::vector<internal::WindowPathBuilder> builders;
  builders.reserve(series.size());
  for (Index row = 0; row < std::ssize(series); ++row) {
    builders.emplace_back(preparation, *this, series[row], first_index + row);
  }
  Matrix features(std::ssize(series), feature_count());
  const auto& kernel = kernels::active<kernels::PooledWindowKernels>();
  std::vector<float> increments;
  for (Index index = 0; index < std::ssize(banks); ++index) {
    check_interrupt();
    const Bank& bank = banks[index];
    const Eigen::VectorXf generators = bank.generators.cast<float>();
    const Eigen::VectorXf calibration = bank.calibration.cast<float>();
    const WindowBank parameters{bank.width, bank.count_coordinates(), generators.data(),
                                calibration.size() > 0 ? calibration.data() : nullptr};
    for (Index row = 0; row < features.rows(); ++row) {
      PooledResponses outputs;
      for (Index block = index * std::ssize(poolings); const Pooling pooling : poolings) {
        outputs.*pooling_outputs.at(std::to_underlying(pooling)) =
            &features(row, block++ * WindowBank::entries);
      }
      builders[row].write_increments(bank, increments);
      kernel.pool(parameters, increments, outputs);
    }
  }
  return features;
}

}  // namespace kinema
