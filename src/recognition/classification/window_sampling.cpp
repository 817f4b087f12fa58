// Draws the banks of `WindowFeatures`, and scales and calibrates them on training series.
#include <algorithm>
#include <array>
#include <cmath>
#include <functional>
#include <ranges>

#include "kernels/dispatch.hpp"
#include "kernels/pooled_windows.hpp"
#include "kinema/core/require.hpp"
#include "kinema/recognition/window_features.hpp"
#include "recognition/classification/window_paths.hpp"

namespace kinema {
namespace {

using kernels::WindowBank;

// One bank's path increments, (step, coordinate), for each of some training series.
using ExamplePaths = std::vector<std::vector<float>>;

// The RMS displacement of each path coordinate over one window, estimated from half-windows.
Vector estimate_displacements(const WindowFeatures::Bank& bank, const ExamplePaths& paths) {
  const Index pitch = bank.count_coordinates();
  const Index half = std::max<Index>(bank.width / 2, 1);
  Vector squares = Vector::Zero(pitch);
  double count = 0;
  for (const std::vector<float>& path : paths) {
    const Index end = std::ssize(path) / pitch - bank.padding;
    for (Index first = bank.padding; first + half <= end; first += half, ++count) {
      for (Index coordinate = 0; coordinate < pitch; ++coordinate) {
        double sum = 0;
        for (Index step = first; step < first + half; ++step) {
          sum += path[step * pitch + coordinate];
        }
        squares[coordinate] += sum * sum;
      }
    }
  }
  // The floor prevents amplifying noise in a nearly constant coordinate.
  constexpr double min_displacement = 1e-3;
  return (2 / std::max(count, 1.0) * squares).cwiseSqrt().cwiseMax(min_displacement);
}

double sample_log_uniform(double low, double high, Random& random) {
  return low * std::pow(high / low, random.uniform());
}

// Samples one channel's generators. It uses time and one kind of coordinate. Even channels use all
// of the bank's dimensions, and odd ones a random subset.
void sample_channel(WindowFeatures::Bank& bank, Index channel, const Vector& displacements,
                    Random& random) {
  const auto sample_generator = [&](Index coordinate, double deviation) {
    for (Index axis = 0; axis < 3; ++axis) {
      bank.generators[(3 * coordinate + axis) * WindowBank::channels + channel] =
          deviation * random.normal();
    }
  };
  // Time's generator sets the frequency to which the channel responds.
  sample_generator(0, 10 * random.uniform() / static_cast<double>(bank.width * bank.stride));

  auto selected = std::ranges::to<std::vector>(std::views::iota(0Z, std::ssize(bank.dimensions)));
  if (channel % 2 == 1) {
    random.shuffle(std::span(selected));
    selected.resize(static_cast<Index>(
        sample_log_uniform(1, static_cast<double>(selected.size()) + 1, random)));
  }
  const double gain =
      sample_log_uniform(0.3, 1.5, random) / std::sqrt(static_cast<double>(selected.size()));
  const Index kind_count = std::ssize(bank.view.coordinates);
  for (const Index index : selected) {
    const Index coordinate = 1 + index * kind_count + channel / 2 % kind_count;
    sample_generator(coordinate, gain / displacements[coordinate]);
  }
}

// Standardises each entry over random windows, and takes its threshold from one of them.
Vector calibrate_responses(const WindowFeatures::Bank& bank, const ExamplePaths& paths,
                           Random& random) {
  constexpr Index window_count = 64;
  const Index pitch = bank.count_coordinates();
  const Eigen::VectorXf generators = bank.generators.cast<float>();
  Matrix entries(window_count, WindowBank::entries);
  for (Index window = 0; window < window_count; ++window) {
    const std::span<const float> path = paths[window % std::ssize(paths)];
    const Index first = random.below(std::ssize(path) / pitch - bank.width + 1);
    kernels::active<kernels::PooledWindowKernels>().pool(
        {bank.width, pitch, generators.data()}, path.subspan(first * pitch, bank.width * pitch),
        {.mean = &entries(window, 0)});
  }
  Vector calibration(3 * WindowBank::entries);
  for (Index entry = 0; entry < WindowBank::entries; ++entry) {
    const auto values = entries.col(entry).array();
    const double mean = values.mean();
    constexpr double min_deviation = 1e-2;
    const double gain = 1 / (std::sqrt((values - mean).square().mean()) + min_deviation);
    calibration[entry] = gain;
    calibration[WindowBank::entries + entry] = -gain * mean;
    // Without the jitter, rounding errors would cross a threshold taken from a constant stretch.
    const double jitter = random.below(2) == 0 ? -0.01 : 0.01;
    calibration[2 * WindowBank::entries + entry] =
        gain * (values[random.below(window_count)] - mean) + jitter;
  }
  return calibration;
}

// The indices of the non-constant dimensions, or only 0 if there are none.
std::vector<Index> find_varying_dimensions(const Vector& deviations) {
  auto dimensions = std::ranges::to<std::vector>(std::views::iota(Index{0}, deviations.size()));
  std::erase_if(dimensions, [&](Index dimension) { return deviations[dimension] <= 0; });
  return dimensions.empty() ? std::vector<Index>{0} : dimensions;
}

// Whether stretching the series to one length changes their time scales relative to each other.
bool has_unequal_extents(const SeriesPreparation& preparation, std::span<const Trajectory> series) {
  if (preparation.training_durations.is_timed) {
    return preparation.duration > 0;
  }
  return std::ranges::adjacent_find(series, std::not_equal_to{}, &Trajectory::length) !=
         series.end();
}

// The windows and the view of bank `index`. Widths are stratified log-uniform, and the views,
// the padding and the clocks take turns, so that each covers all widths.
WindowFeatures::Bank sample_bank_layout(Index index, Index bank_count, Index samples,
                                        bool has_two_clocks, Random& random) {
  using enum WindowFeatures::Coordinate;
  const std::array<WindowFeatures::View, 4> views{
      {{{value}}, {{integral}}, {{value, integral}, true}, {{compressed_value}}}};
  constexpr double min_window = 3;
  constexpr double steps_per_window = 16;
  const double max_window = 0.7 * static_cast<double>(samples);
  const double fraction =
      (static_cast<double>(index) + random.uniform()) / static_cast<double>(bank_count);
  const double window = min_window * std::pow(max_window / min_window, fraction);
  const Index stride = std::max(std::lround(window / steps_per_window), 1L);
  const Index width = std::lround(window / static_cast<double>(stride));
  const Index round = index / std::ssize(views);
  WindowFeatures::Bank bank{stride, width, {}, {}, views.at(index % views.size())};
  bank.padding = (index + round) % 2 * (width / 2);
  bank.view.keeps_rate = has_two_clocks && (index / 2 + round) % 2 == 1;
  return bank;
}

}  // namespace

WindowFeatures WindowFeatures::random(const SeriesPreparation& preparation,
                                      std::span<const Trajectory> series, Index channels,
                                      Random& random) {
  constexpr Index max_channels = 16384;
  require(channels <= max_channels, "{} must be at most {}, got {}", OptionReference{"channels"},
          max_channels, channels);
  const Index total_length = std::ranges::fold_left(
      series | std::views::transform(&Trajectory::length), Index{0}, std::plus{});
  WindowFeatures result{
      std::clamp<Index>(total_length / std::ssize(series), 4, max_samples),
      {},
      {Pooling::max, Pooling::excess, Pooling::crossing_rate, Pooling::argmax_rate}};

  constexpr Index max_examples = 32;
  auto order = std::ranges::to<std::vector>(std::views::iota(0Z, std::ssize(series)));
  random.shuffle(std::span(order));
  std::vector<internal::WindowPathBuilder> examples;
  for (const Index index : order | std::views::take(max_examples)) {
    examples.emplace_back(preparation, result, series[index], index);
  }
  ExamplePaths paths(examples.size());

  constexpr Index max_bank_dimensions = 12;
  std::vector<Index> dimensions = find_varying_dimensions(preparation.deviations);
  const Index dimension_count = std::min(std::ssize(dimensions), max_bank_dimensions);
  const Index bank_count = (channels + WindowBank::channels - 1) / WindowBank::channels;
  const bool has_two_clocks = has_unequal_extents(preparation, series);
  // Otherwise no bank keeps the rate.
  result.normalizes_time = has_two_clocks && bank_count > 2;
  for (Index index = 0; index < bank_count; ++index) {
    Bank& bank = result.banks.emplace_back(
        sample_bank_layout(index, bank_count, result.samples, has_two_clocks, random));
    // Dimensions are sampled without replacement, so that all are used equally often.
    const Index draw = index % (std::ssize(dimensions) / dimension_count);
    if (draw == 0) {
      random.shuffle(std::span(dimensions));
    }
    const auto end = dimensions.end() - draw * dimension_count;
    bank.dimensions.assign(end - dimension_count, end);
    for (auto [example, path] : std::views::zip(examples, paths)) {
      example.write_increments(bank, path);
    }
    const Vector displacements = estimate_displacements(bank, paths);
    bank.generators.setZero(bank.count_coordinates() * 3 * WindowBank::channels);
    for (Index channel = 0; channel < WindowBank::channels; ++channel) {
      sample_channel(bank, channel, displacements, random);
    }
    bank.calibration = calibrate_responses(bank, paths, random);
  }
  return result;
}

}  // namespace kinema
