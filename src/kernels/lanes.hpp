#pragma once

#include <algorithm>
#include <array>
#include <cstring>
#include <memory>
#include <type_traits>

#include "kernels/simd.hpp"

namespace kinema::kernels {
// Each instruction set has its own copy of these.
namespace {

/// Moves rows of numbers into and out of arrays of `Value`, which is either `Work` itself or a
/// vector with one row in each lane. The rows' type `Stored` may be narrower than `Work`.
template <typename Work_, typename Value_>
struct Lanes {
  using Work = Work_;
  using Value = Value_;
  static constexpr int count = std::is_same_v<Work, Value> ? 1 : Simd<Work>::width;
  template <typename Stored>
  using Rows = std::array<Stored*, count>;
  using Buffer = std::unique_ptr<Value[]>;  // NOLINT(*-avoid-c-arrays): left uninitialised.

  static Buffer allocate(Index size) { return Buffer(new Value[size]); }

  template <typename Stored>
  static void load(const Rows<Stored>& rows, Index size, Value* values) {
    if constexpr (count == 1) {
      std::copy_n(rows[0], size, values);
    } else {
      Index column = 0;
      for (; column + count <= size; column += count) {
        typename Simd<Work>::Square square;
        for_each([&](int lane) KINEMA_INLINE { square[lane] = load_vector(rows[lane] + column); });
        Simd<Work>::transpose(square);
        for_each([&](int lane) KINEMA_INLINE { values[column + lane] = square[lane]; });
      }
      for (; column < size; ++column) {
        Value value{};
        for_each([&](int lane) KINEMA_INLINE { value[lane] = rows[lane][column]; });
        values[column] = value;
      }
    }
  }

  /// Overwrites the rows, or adds to them if `accumulates`.
  template <bool accumulates = false, typename Stored>
  static void store(const Value* values, Index size, const Rows<Stored>& rows) {
    const auto store_number = [](Stored& target, Work value) KINEMA_INLINE {
      target = static_cast<Stored>(accumulates ? target + value : value);
    };
    Index column = 0;
    if constexpr (count == 1) {
      for (; column < size; ++column) {
        store_number(rows[0][column], values[column]);
      }
    } else {
      for (; column + count <= size; column += count) {
        typename Simd<Work>::Square square;
        for_each([&](int lane) KINEMA_INLINE { square[lane] = values[column + lane]; });
        Simd<Work>::transpose(square);
        for_each([&](int lane) KINEMA_INLINE {
          Stored* target = rows[lane] + column;
          store_vector(target, accumulates ? load_vector(target) + square[lane] : square[lane]);
        });
      }
      for (; column < size; ++column) {
        for_each([&](int lane)
                     KINEMA_INLINE { store_number(rows[lane][column], values[column][lane]); });
      }
    }
  }

 private:
  template <typename Stored>
  struct StoredVector {
    using Type [[gnu::vector_size(count * sizeof(Stored))]] = Stored;
  };

  template <typename Visit>
  KINEMA_INLINE static void for_each(Visit visit) {
    KINEMA_UNROLL
    for (int lane = 0; lane < count; ++lane) {
      visit(lane);
    }
  }

  template <typename Stored>
  KINEMA_INLINE static Value load_vector(const Stored* source) {
    typename StoredVector<Stored>::Type stored;
    std::memcpy(&stored, source, sizeof stored);
    return __builtin_convertvector(stored, Value);
  }

  template <typename Stored>
  KINEMA_INLINE static void store_vector(Stored* target, Value value) {
    const auto stored = __builtin_convertvector(value, typename StoredVector<Stored>::Type);
    std::memcpy(target, &stored, sizeof stored);
  }
};

/// Calls `visit(Lanes)`, with vectors if `row_count` rows are enough to pay for the transposition,
/// and a vector's worth of rows of `row_size` numbers stays in the cache.
template <typename Work, typename Visit>
void dispatch_lanes(Index row_count, Index row_size, Visit visit) {
  constexpr Index cached_bytes = Index{1} << 21;
  if (row_count > std::max(Simd<Work>::width / 4, 2) && row_size * vector_bytes <= cached_bytes) {
    visit(Lanes<Work, typename Simd<Work>::Vec>{});
  } else {
    visit(Lanes<Work, Work>{});
  }
}

}  // namespace
}  // namespace kinema::kernels
