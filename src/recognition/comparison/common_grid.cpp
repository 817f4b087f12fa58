#include "recognition/comparison/common_grid.hpp"

#include <algorithm>

#include "core/statistics.hpp"
#include "kinema/core/require.hpp"

namespace kinema::recognition {

std::vector<Trajectory> match_set_columns(std::span<const Trajectory> series,
                                          std::string_view set_name, Index dimension,
                                          std::span<const std::string> names,
                                          std::string_view reference_name) {
  std::vector<Trajectory> result;
  for (const Trajectory& trajectory : series) {
    const std::string series_name = format_text("series {} of {}", result.size(), set_name);
    trajectory.validate(series_name);
    require(trajectory.dimension() == dimension, "{} has {} dimensions, but {} has {}", series_name,
            trajectory.dimension(), reference_name, dimension);
    for (Index column = 0; column < dimension; ++column) {
      require(!trajectory.values.col(column).array().isNaN().all(),
              "{} has only missing values in dimension {}", series_name, column);
    }
    require(trajectory.length() == 1 || trajectory.duration() > 0,
            "{} has several samples but zero duration", series_name);
    result.push_back(match_columns(trajectory, names, series_name));
  }
  return result;
}

Index choose_grid_length(std::span<const Trajectory> series, Index max_length) {
  std::vector<double> lengths(series.size());
  std::ranges::transform(series, lengths.begin(), &Trajectory::length);
  auto length = static_cast<Index>(compute_quantile(lengths, 0.1, QuantileMethod::inverted_cdf));
  if (std::ranges::min(lengths) != std::ranges::max(lengths)) {
    // Grid points that interpolate the same sample have correlated noise, so sparser series would
    // appear smoother.
    constexpr Index min_halved_length = 16;
    length = std::min(length, std::max(length / 2, min_halved_length));
  }
  return std::clamp<Index>(length, 3, max_length);
}

}  // namespace kinema::recognition
