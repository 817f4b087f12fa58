#include "kernels/samples.hpp"

#include <algorithm>

#include "kernels/dispatch.hpp"
#include "kernels/simd.hpp"

namespace kinema::kernels {
namespace {

// Zero times a number is zero, and NaN otherwise.
template <typename Real>
bool are_all_finite(const Real* values, Index count) {
  using Vectors = Simd<Real>;
  using Vec = typename Vectors::Vec;
  constexpr Index width = Vectors::width;
  std::array<Vec, 4> zeros{};  // Several, so that each addition need not wait for the last.
  Index offset = 0;
  for (; offset + 4 * width <= count; offset += 4 * width) {
    KINEMA_UNROLL
    for (Index vector = 0; vector < 4; ++vector) {
      zeros[vector] += Vectors::load(values + offset + vector * width, width) * 0;
    }
  }
  for (; offset < count; offset += width) {
    zeros[0] += Vectors::load(values + offset, count - offset) * 0;
  }
  return !Vectors::any(zeros[0] + zeros[1] + zeros[2] + zeros[3] != Vec{});
}

/// Copies in whole vectors, and so reads and writes up to a vector too far.
template <typename Real>
KINEMA_INLINE inline void copy_unmasked(const Real* source, Index count, Real* target) {
  // A store that straddles cache lines costs double, and most rows are short.
  constexpr Index block_size = std::min(vector_bytes, 32) / sizeof(Real);
  Index offset = 0;
  do {
    std::memcpy(target + offset, source + offset, block_size * sizeof(Real));
  } while ((offset += block_size) < count);
}

template <typename Real>
void spread_samples(const SampleRows& layout, const Real* times, const Real* samples, Real* rows) {
  const auto [count, d, time, lag] = layout;
  const auto write_rows = [&, d = d, time = time, lag = lag](Index first, Index last, auto copy)
                              KINEMA_INLINE {
                                for (Index sample = first; sample < last; ++sample) {
                                  const Real* values = samples + sample * d;
                                  if (lag && sample > 0) {
                                    if (time) {
                                      *rows++ = (times[sample - 1] + times[sample]) / 2;
                                    }
                                    copy(values, d, rows);
                                    copy(values - d, d, rows + d);
                                    rows += 2 * d;
                                  }
                                  if (time) {
                                    *rows++ = times[sample];
                                  }
                                  copy(values, d, rows);
                                  rows += d;
                                  if (lag) {
                                    copy(values, d, rows);
                                    rows += d;
                                  }
                                }
                              };
  // Later rows overwrite the excess of an unmasked copy, so the last rows need masked ones.
  const Index unmasked_count = d == 0 ? 0 : std::max<Index>(count - 1 - Simd<Real>::width / d, 0);
  write_rows(0, unmasked_count, [](const Real* source, Index size, Real* target) KINEMA_INLINE {
    copy_unmasked(source, size, target);
  });
  write_rows(unmasked_count, count, [](const Real* source, Index size, Real* target) KINEMA_INLINE {
    for (Index offset = 0; offset < size; offset += Simd<Real>::width) {
      Simd<Real>::store(target + offset, size - offset,
                        Simd<Real>::load(source + offset, size - offset));
    }
  });
}

template <typename Real>
void collect_samples(const SampleRows& layout, const Real* rows, Real* samples) {
  using Vectors = Simd<Real>;
  const auto [count, d, time, lag] = layout;
  const Index columns = (lag ? 2 * d : d) + (time ? 1 : 0);
  rows += time ? 1 : 0;
  for (Index sample = 0; sample < count; ++sample, rows += lag ? 2 * columns : columns) {
    for (Index offset = 0; offset < d; offset += Vectors::width) {
      auto sum = Vectors::load(rows + offset, d - offset);
      if (lag) {
        sum += Vectors::load(rows + d + offset, d - offset);
      }
      if (lag && sample > 0) {
        sum += Vectors::load(rows - columns + offset, d - offset);
      }
      if (lag && sample + 1 < count) {
        sum += Vectors::load(rows + columns + d + offset, d - offset);
      }
      Vectors::store(samples + sample * d + offset, d - offset, sum);
    }
  }
}

template <typename Real>
constexpr SampleKernels<Real> sample_kernels{are_all_finite<Real>, spread_samples<Real>,
                                             collect_samples<Real>};

}  // namespace

template <>
const SampleKernels<float>& kernel_table<SampleKernels<float>, compiled_for>() {
  return sample_kernels<float>;
}

template <>
const SampleKernels<double>& kernel_table<SampleKernels<double>, compiled_for>() {
  return sample_kernels<double>;
}

}  // namespace kinema::kernels
