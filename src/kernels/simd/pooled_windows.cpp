#include "kernels/pooled_windows.hpp"

#include <algorithm>
#include <array>
#include <cstring>
#include <memory>

#include "kernels/development/rodrigues.hpp"
#include "kernels/dispatch.hpp"
#include "kernels/simd.hpp"

// One channel in each lane. A rotation is held as a unit quaternion, which takes a third of a
// matrix's arithmetic to compose and nothing to invert.

namespace kinema::kernels {
namespace {

using Floats = Simd<float>;

struct Quaternion {
  FloatVec w, x, y, z;
};

KINEMA_INLINE inline Quaternion operator*(const Quaternion& a, const Quaternion& b) {
  return {
      a.w * b.w - a.x * b.x - a.y * b.y - a.z * b.z, a.w * b.x + a.x * b.w + a.y * b.z - a.z * b.y,
      a.w * b.y - a.x * b.z + a.y * b.w + a.z * b.x, a.w * b.z + a.x * b.y - a.y * b.x + a.z * b.w};
}

using Entries = std::array<FloatVec, 9>;

KINEMA_INLINE inline Entries to_rotation_matrix(const Quaternion& q) {
  const auto [w, x, y, z] = q;
  const FloatVec x2 = x + x;
  const FloatVec y2 = y + y;
  const FloatVec z2 = z + z;
  return {1 - y * y2 - z * z2, x * y2 - w * z2,     x * z2 + w * y2,
          x * y2 + w * z2,     1 - x * x2 - z * z2, y * z2 - w * x2,
          x * z2 - w * y2,     y * z2 + w * x2,     1 - x * x2 - y * y2};
}

struct RotationVector {
  FloatVec x, y, z;
};

KINEMA_INLINE inline Quaternion to_quaternion(const RotationVector& rotation) {
  FloatVec squared_half =
      (rotation.x * rotation.x + rotation.y * rotation.y + rotation.z * rotation.z) / 4;
  float scale = 0.5;
  for (; Floats::any(squared_half > Rodrigues<float, FloatVec>::reach) && scale > 0; scale /= 2) {
    squared_half /= 4;
  }
  const Rodrigues<float, FloatVec> f(squared_half);
  FloatVec cosine = 1 - squared_half * f.f2;
  FloatVec sinc = f.f1;
  for (; scale > 0 && scale < 0.5; scale *= 2, squared_half *= 4) {
    const FloatVec squared_sine = sinc * sinc * squared_half;
    const FloatVec to_unit = 1 / (cosine * cosine + squared_sine);
    sinc *= cosine * to_unit;
    cosine = (cosine * cosine - squared_sine) * to_unit;
  }
  sinc /= 2;
  return {cosine, sinc * rotation.x, sinc * rotation.y, sinc * rotation.z};
}

// One register of row `row` in an array (row, channel).
KINEMA_INLINE inline FloatVec load_channels(const float* first_channel, Index row) {
  return Floats::load(first_channel + row * WindowBank::channels, Floats::width);
}

// The development from the start to the end of each step. `states[0]` is the identity.
void develop_steps(const float* generators, Index coordinate_count, const float* increments,
                   std::span<Quaternion> states) {
  constexpr Index normalization_period = 1024;
  Quaternion state{Floats::splat(1), {}, {}, {}};
  states[0] = state;
  for (Index step = 1; step < std::ssize(states); ++step) {
    RotationVector rotation{};
    for (Index coordinate = 0; coordinate < coordinate_count; ++coordinate) {
      const float increment = *increments++;
      rotation.x += increment * load_channels(generators, 3 * coordinate);
      rotation.y += increment * load_channels(generators, 3 * coordinate + 1);
      rotation.z += increment * load_channels(generators, 3 * coordinate + 2);
    }
    state = state * to_quaternion(rotation);
    states[step] = state;
    if (step % normalization_period == 0) {  // A Newton step removes the drift of the norm.
      const auto [w, x, y, z] = state;
      const FloatVec scale = 1.5F - 0.5F * (w * w + x * x + y * y + z * z);
      state = {scale * w, scale * x, scale * y, scale * z};
    }
  }
}

using Counts = decltype(FloatVec{} > FloatVec{});  // A true comparison is −1.

// The responses of consecutive windows. It fits in the L1 cache.
struct ResponseTile {
  static constexpr Index capacity = 1024 / vector_bytes;

  std::array<Entries, capacity> responses;
  std::array<FloatVec, capacity> maxima;  // Over each window's nine responses.
};

template <bool is_calibrated>
KINEMA_INLINE inline void fill_tile(const Quaternion* states, Index width, Index window_count,
                                    const float* calibration, ResponseTile& tile) {
  for (Index window = 0; window < window_count; ++window) {
    const auto [w, x, y, z] = states[window];
    Entries responses = to_rotation_matrix(Quaternion{w, -x, -y, -z} * states[window + width]);
    FloatVec max{};
#pragma GCC unroll 9
    for (int entry = 0; entry < 9; ++entry) {
      if constexpr (is_calibrated) {
        responses[entry] = responses[entry] * load_channels(calibration, entry) +
                           load_channels(calibration, 9 + entry);
        max = entry == 0 ? responses[entry] : Floats::max(max, responses[entry]);
      }
      tile.responses[window][entry] = responses[entry];
    }
    tile.maxima[window] = max;
  }
}

// The running statistics of one response.
struct Accumulator {
  FloatVec sum{}, max{}, excess{};
  Counts crossing_count{}, argmax_count{}, was_above{};
};

template <bool is_calibrated>
KINEMA_INLINE inline void accumulate_tile(const ResponseTile& tile, Index window_count, int entry,
                                          FloatVec threshold, Accumulator& accumulator) {
  auto [sum, max, excess, crossing_count, argmax_count, was_above] = accumulator;
#pragma GCC unroll 2
  for (Index window = 0; window < window_count; ++window) {
    const FloatVec response = tile.responses[window][entry];
    sum += response;
    max = Floats::max(max, response);
    if constexpr (is_calibrated) {
      const Counts is_above = response > threshold;
      excess +=
          reinterpret_cast<FloatVec>(reinterpret_cast<Counts>(response - threshold) & is_above);
      crossing_count -= is_above ^ was_above;
      was_above = is_above;
      argmax_count -= response == tile.maxima[window];
    }
  }
  accumulator = {sum, max, excess, crossing_count, argmax_count, was_above};
}

KINEMA_INLINE inline void write_statistics(const Accumulator& accumulator, Index window_count,
                                           const PooledResponses& outputs, Index offset) {
  const auto write = [offset](double* output, FloatVec values) {
    using WideVec [[gnu::vector_size(2 * vector_bytes)]] = double;
    if (output != nullptr) {
      const WideVec converted = __builtin_convertvector(values, WideVec);
      std::memcpy(output + offset, &converted, sizeof converted);
    }
  };
  const float scale = 1 / static_cast<float>(window_count);
  write(outputs.mean, scale * accumulator.sum);
  write(outputs.max, accumulator.max);
  write(outputs.excess, Floats::sqrt(scale * accumulator.excess));
  write(outputs.crossing_rate,
        scale * __builtin_convertvector(accumulator.crossing_count, FloatVec));
  write(outputs.argmax_rate,
        Floats::sqrt(scale * __builtin_convertvector(accumulator.argmax_count, FloatVec)));
}

// Pools the channels of one register, from `channel` on.
template <bool is_calibrated>
void pool_states(const WindowBank& bank, Index channel, std::span<const Quaternion> states,
                 const PooledResponses& outputs) {
  const float* calibration = is_calibrated ? bank.calibration + channel : nullptr;
  const Index window_count = std::ssize(states) - bank.width;
  std::array<Accumulator, 9> accumulators;
  ResponseTile tile;
  for (Index first = 0; first < window_count; first += ResponseTile::capacity) {
    const Index count = std::min(ResponseTile::capacity, window_count - first);
    fill_tile<is_calibrated>(&states[first], bank.width, count, calibration, tile);
    for (int entry = 0; entry < 9; ++entry) {
      const FloatVec threshold =
          is_calibrated ? load_channels(calibration, 18 + entry) : FloatVec{};
      if (first == 0) {
        const FloatVec response = tile.responses[0][entry];
        accumulators[entry] = Accumulator{.max = response, .was_above = response > threshold};
      }
      accumulate_tile<is_calibrated>(tile, count, entry, threshold, accumulators[entry]);
    }
  }
  for (int entry = 0; entry < 9; ++entry) {
    write_statistics(accumulators[entry], window_count, outputs,
                     entry * WindowBank::channels + channel);
  }
}

void pool_windows(const WindowBank& bank, std::span<const float> increments,
                  const PooledResponses& outputs) {
  const std::size_t state_count = increments.size() / bank.coordinate_count + 1;
  const auto storage = std::make_unique_for_overwrite<Quaternion[]>(state_count);
  const std::span states(storage.get(), state_count);
  const auto pool = bank.calibration != nullptr ? pool_states<true> : pool_states<false>;
  for (Index channel = 0; channel < WindowBank::channels; channel += Floats::width) {
    develop_steps(bank.generators + channel, bank.coordinate_count, increments.data(), states);
    pool(bank, channel, states, outputs);
  }
}

}  // namespace

template <>
const PooledWindowKernels& kernel_table<PooledWindowKernels, compiled_for>() {
  static constexpr PooledWindowKernels table{pool_windows};
  return table;
}

}  // namespace kinema::kernels
