#include "recognition/classification/window_paths.hpp"

#include <algorithm>
#include <cmath>
#include <utility>

#include "kinema/core/require.hpp"

namespace kinema::internal {
namespace {

using PathCoordinate = WindowFeatures::Coordinate;

UniformSeries compute_normalized_differences(const UniformSeries& series) {
  const Index count = series.sample_count();
  Matrix values = series.prefix_sums.rightCols(count) - series.prefix_sums.leftCols(count);
  double squares = 0;
  for (auto row : values.rowwise()) {
    row.array() -= double{row[0]};  // These are the prefix sums of the differences.
    squares += (row.array() - row.mean()).square().sum();
  }
  // The floor prevents amplifying the rounding error of a constant series.
  constexpr double min_amplitude = 1e-8;
  values /= std::max(std::sqrt(squares / static_cast<double>(values.size())), min_amplitude);
  return {std::move(values), series.sample_time};
}

// Writes one coordinate's increment for each step of `stride` samples, `pitch` elements apart. The
// last step may be shorter.
template <PathCoordinate coordinate>
void write_coordinate(const UniformSeries& signal, Index dimension, Index stride, float* output,
                      Index pitch) {
  const double* sums = &signal.prefix_sums(dimension, 0);
  const Index sample_count = signal.sample_count();
  const double inverse_stride = 1 / static_cast<double>(stride);
  double previous =
      sums[std::min(stride, sample_count)] / static_cast<double>(std::min(stride, sample_count));
  for (Index first = 0; first < sample_count; first += stride, output += pitch) {
    const Index count = std::min(stride, sample_count - first);
    const double sum = sums[first + count] - sums[first];
    if constexpr (coordinate == PathCoordinate::integral) {
      *output = static_cast<float>(sum * signal.sample_time);
    } else {
      const double mean = count == stride ? sum * inverse_stride : sum / static_cast<double>(count);
      const auto change = static_cast<float>(mean - previous);
      previous = mean;
      *output = coordinate == PathCoordinate::value
                    ? change
                    : std::copysign(std::sqrt(std::abs(change)), change);
    }
  }
}

}  // namespace

double WindowPathBuilder::count_samples_at_training_rate() const {
  if (preparation_->duration == 0) {
    // Without time stamps, all series are assumed to have one sample rate.
    require(!features_->normalizes_time || !series_->is_timed || series_->length() == 1,
            "series {} has times, but the training series had none and differ in length, so the "
            "model depends on their unknown sample rate; train with times or {}, or if the rates "
            "are equal, pass the values alone or read them with {}",
            index_, OptionReference{"rate", "HZ"}, OptionReference{"time", "none"});
    return static_cast<double>(series_->length());
  }
  return features_->normalizes_time
             ? 1 + series_->duration() / preparation_->training_durations.sample_period
             : static_cast<double>(features_->samples) * series_->duration() /
                   preparation_->duration;
}

UniformSeries WindowPathBuilder::resample_series(bool keeps_rate) const {
  if (!keeps_rate) {
    UniformSeries result = preparation_->resample(*series_, features_->samples, index_);
    if (features_->normalizes_time) {
      result.sample_time = 1;
    }
    return result;
  }
  const double length = count_samples_at_training_rate();
  // The cap bounds the cost of a long duration with few samples. `resample` validates the series,
  // so `length` may still be NaN here.
  const Index max_count = std::min(8 * std::max(features_->samples, series_->length()),
                                   4 * WindowFeatures::max_samples);
  const double count = std::round(std::fmin(std::fmax(length, 2), static_cast<double>(max_count)));
  UniformSeries result = preparation_->resample(*series_, static_cast<Index>(count), index_);
  result.sample_time = length / count;
  return result;
}

const UniformSeries& WindowPathBuilder::get_signal(const WindowFeatures::View& view) {
  auto& [values, differences] = signals_[view.keeps_rate ? 1 : 0];
  if (!values) {
    values = resample_series(view.keeps_rate);
  }
  if (view.is_differenced && !differences) {
    differences = compute_normalized_differences(*values);
  }
  return view.is_differenced ? *differences : *values;
}

void WindowPathBuilder::write_increments(const WindowFeatures::Bank& bank,
                                         std::vector<float>& increments) {
  const UniformSeries& signal = get_signal(bank.view);
  const Index pitch = bank.count_coordinates();
  const Index step_count = (signal.sample_count() + bank.stride - 1) / bank.stride;
  const Index padding = std::max(bank.padding, (bank.width - step_count + 1) / 2);
  increments.assign((step_count + 2 * padding) * pitch, 0);

  const auto to_time = [&](Index count) {
    return static_cast<float>(static_cast<double>(count) * signal.sample_time);
  };
  for (Index offset = 0; offset < std::ssize(increments); offset += pitch) {
    increments[offset] = to_time(bank.stride);
  }
  float* output = &increments[padding * pitch];
  output[(step_count - 1) * pitch] =
      to_time(signal.sample_count() - (step_count - 1) * bank.stride);

  static constexpr std::array writers{write_coordinate<PathCoordinate::value>,
                                      write_coordinate<PathCoordinate::integral>,
                                      write_coordinate<PathCoordinate::compressed_value>};
  for (const Index dimension : bank.dimensions) {
    for (const PathCoordinate coordinate : bank.view.coordinates) {
      writers.at(std::to_underlying(coordinate))(signal, dimension, bank.stride, ++output, pitch);
    }
  }
}

}  // namespace kinema::internal
