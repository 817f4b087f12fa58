#pragma once

#include <array>
#include <bit>
#include <cmath>
#include <cstring>
#include <type_traits>
#include <utility>

#ifdef __AVX2__
#include <immintrin.h>
#endif

#include "kernels/portable.hpp"
#include "kinema/core/index.hpp"

// The compiler's vector types at the width of the instruction set being compiled, and the few
// operations that they lack.

namespace kinema::kernels {

#if defined(__AVX512F__)
constexpr int vector_bytes = 64;
constexpr int vector_registers = 32;
#elif defined(__AVX2__)
constexpr int vector_bytes = 32;
constexpr int vector_registers = 16;
#elif defined(__aarch64__)
constexpr int vector_bytes = 16;
constexpr int vector_registers = 32;
#else
constexpr int vector_bytes = 16;
constexpr int vector_registers = 16;
#endif

using FloatVec [[gnu::vector_size(vector_bytes)]] = float;
using DoubleVec [[gnu::vector_size(vector_bytes)]] = double;
using WordVec [[gnu::vector_size(vector_bytes)]] = long long;

template <typename Real>
struct Simd {
  static constexpr int width = vector_bytes / sizeof(Real);
  using Vec = std::conditional_t<std::is_same_v<Real, float>, FloatVec, DoubleVec>;
  /// `width` vectors: the unit of transposition.
  using Square = std::array<Vec, width>;

  KINEMA_INLINE static Vec splat(Real value) { return value - Vec{}; }
  KINEMA_INLINE static Vec max(Vec a, Vec b) { return a > b ? a : b; }
  KINEMA_INLINE static Vec min(Vec a, Vec b) { return a < b ? a : b; }
  KINEMA_INLINE static Vec abs(Vec a) { return max(a, -a); }
  KINEMA_INLINE static Vec sqrt(Vec a) {
    std::array<Real, width> lanes = std::bit_cast<std::array<Real, width>>(a);
    for (Real& lane : lanes) {
      lane = std::sqrt(lane);
    }
    return std::bit_cast<Vec>(lanes);
  }

  /// Pins a value that has several uses to a register. GCC would load it again for each.
  KINEMA_INLINE static Vec held(Vec a) {
#ifdef __AVX2__
    asm("" : "+v"(a));
#endif
    return a;
  }

  /// Whether a comparison held in any lane.
  template <typename Mask>
  KINEMA_INLINE static bool any(Mask mask) {
    const auto words = reinterpret_cast<WordVec>(mask);
#if defined(__AVX512F__)
    return _mm512_test_epi64_mask(words, words) != 0;
#elif defined(__AVX2__)
    return _mm256_testz_si256(words, words) == 0;
#else
    return (words[0] | words[1]) != 0;
#endif
  }

  /// The sum of the lanes, in every lane.
  template <int distance = width / 2>
  KINEMA_INLINE static Vec sum(Vec a) {
    if constexpr (distance == 0) {
      return a;
    } else {
      return sum<distance / 2>(a + shuffle<partner, distance>(a, a));
    }
  }

  /// Reads up to `count` values, which may be any number, and fills the other lanes with zero.
  KINEMA_INLINE static Vec load(const Real* source, Index count) {
    Vec result{};
    if (count >= width) {
      std::memcpy(&result, source, sizeof result);
    } else if (count > 0) {
#if defined(__AVX512F__)
      result = reinterpret_cast<Vec>(_mm512_maskz_loadu_ps(word_mask(count), source));
#elif defined(__AVX2__)
      result = reinterpret_cast<Vec>(
          _mm256_maskload_ps(reinterpret_cast<const float*>(source), word_mask(count)));
#else
      for (int lane = 0; lane < count; ++lane) {
        result[lane] = source[lane];
      }
#endif
    }
    return result;
  }

  /// Writes up to `count` lanes.
  KINEMA_INLINE static void store(Real* target, Index count, Vec a) {
    if (count >= width) {
      std::memcpy(target, &a, sizeof a);
    } else if (count > 0) {
#if defined(__AVX512F__)
      _mm512_mask_storeu_ps(target, word_mask(count), reinterpret_cast<__m512>(a));
#else
      for (int lane = 0; lane < count; ++lane) {
        target[lane] = a[lane];
      }
#endif
    }
  }

  /// Swaps the off-diagonal blocks of size `block`, then those within each block.
  template <int block = width / 2>
  KINEMA_INLINE static void transpose(Square& rows) {
    if constexpr (block > 0) {
#pragma GCC unroll 16
      for (int row = 0; row < width; ++row) {
        if ((row & block) == 0) {
          const Vec a = rows[row];
          const Vec b = rows[row + block];
          rows[row] = shuffle<upper, block>(a, b);
          rows[row + block] = shuffle<lower, block>(a, b);
        }
      }
      transpose<block / 2>(rows);
    }
  }

 private:
  static constexpr int partner(int lane, int distance) { return lane ^ distance; }
  static constexpr int upper(int lane, int block) {
    return (lane & block) != 0 ? width + lane - block : lane;
  }
  static constexpr int lower(int lane, int block) { return upper(lane, block) + block; }

  /// Lane i of the result is lane `source(i, distance)` of a followed by b.
  template <auto source, int distance, int... lanes>
  KINEMA_INLINE static Vec shuffle(Vec a, Vec b, std::integer_sequence<int, lanes...> /*lanes*/) {
    return __builtin_shufflevector(a, b, source(lanes, distance)...);
  }
  template <auto source, int distance>
  KINEMA_INLINE static Vec shuffle(Vec a, Vec b) {
    return shuffle<source, distance>(a, b, std::make_integer_sequence<int, width>{});
  }

#ifdef __AVX2__
  /// Selects the 32-bit words of the first `count` lanes.
  KINEMA_INLINE static auto word_mask(Index count) {
    const auto words = static_cast<int>(count * sizeof(Real) / 4);
#ifdef __AVX512F__
    return static_cast<__mmask16>((1U << words) - 1);
#else
    return _mm256_cmpgt_epi32(_mm256_set1_epi32(words), _mm256_setr_epi32(0, 1, 2, 3, 4, 5, 6, 7));
#endif
  }
#endif
};

}  // namespace kinema::kernels
