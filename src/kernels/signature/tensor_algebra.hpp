#pragma once

#include <algorithm>
#include <array>
#include <type_traits>

#include "kernels/portable.hpp"
#include "kernels/signature/levels.hpp"

// Products in the truncated tensor algebra, on arrays laid out as signatures. A `Value` is a
// number, or a vector with an independent tensor in each lane.

namespace kinema::kernels {
// Each instruction set has its own copy of these.
namespace {

/// A vector or its gradient, as one factor of an outer product.
template <typename Value>
struct OuterFactor {
  const Value* values;
  Index size;
  Value* gradient = nullptr;
};

/// Calls `visit` with `count` as a constant if it is small, so that loops over it are unrolled.
template <typename Visit>
KINEMA_INLINE inline void dispatch_count(Index count, Visit visit) {
  switch (count) {
    case 2:
      return visit(std::integral_constant<Index, 2>{});
    case 3:
      return visit(std::integral_constant<Index, 3>{});
    case 4:
      return visit(std::integral_constant<Index, 4>{});
    default:
      return visit(count);
  }
}

/// out = addend + a ⊗ b. `addend` may be `out`.
template <typename Value>
void add_outer_product(Value* out, const Value* addend, OuterFactor<Value> a,
                       OuterFactor<Value> b) {
  dispatch_count(b.size, [&](auto count) KINEMA_INLINE {
    const Index columns = count;
    for (Index row = 0; row < a.size; ++row, out += columns, addend += columns) {
      const Value head = a.values[row];
#pragma GCC unroll 4
      for (Index column = 0; column < columns; ++column) {
        out[column] = addend[column] + head * b.values[column];
      }
    }
  });
}

/// Adds to the factors' gradients, given the cotangent of a ⊗ b.
template <typename Value>
void add_outer_gradients(const Value* cotangent, OuterFactor<Value> a, OuterFactor<Value> b) {
  // Rows go in pairs, which halves the stores and gives two independent sums.
  const auto add_rows = [&]<int count>(Index first) KINEMA_INLINE {
    std::array<Value, count> heads;
    std::array<Value, count> sums{};
    std::copy_n(a.values + first, count, heads.begin());
    for (Index column = 0; column < b.size; ++column) {
      Value tail_sum{};
      KINEMA_UNROLL
      for (int row = 0; row < count; ++row) {
        const Value entry = cotangent[(first + row) * b.size + column];
        sums[row] += entry * b.values[column];
        tail_sum += entry * heads[row];
      }
      b.gradient[column] += tail_sum;
    }
    KINEMA_UNROLL
    for (int row = 0; row < count; ++row) {
      a.gradient[first + row] += sums[row];
    }
  };
  Index row = 0;
  for (; row + 1 < a.size; row += 2) {
    add_rows.template operator()<2>(row);
  }
  if (row < a.size) {
    add_rows.template operator()<1>(row);
  }
}

template <typename Value>
OuterFactor<Value> get_level(const Levels& levels, Index level, const Value* terms,
                             Value* gradient = nullptr) {
  const Index start = levels.start(level);
  return {terms + start, levels.words(level), gradient == nullptr ? nullptr : gradient + start};
}

/// out += a ⊗ b up to level `depth`, for tensors without a constant term.
template <typename Value>
void add_tensor_product(const Levels& levels, Index depth, Value* out, const Value* a,
                        const Value* b) {
  for (Index level = 2; level <= depth; ++level) {
    Value* terms = out + levels.start(level);
    for (Index head = 1; head < level; ++head) {
      add_outer_product(terms, terms, get_level(levels, head, a),
                        get_level(levels, level - head, b));
    }
  }
}

/// The adjoint of `add_tensor_product`. It reads and adds to the levels below `depth`.
template <typename Value>
void add_tensor_gradients(const Levels& levels, Index depth, const Value* a, const Value* b,
                          const Value* cotangent, Value* a_gradient, Value* b_gradient) {
  for (Index level = 2; level <= depth; ++level) {
    for (Index head = 1; head < level; ++head) {
      add_outer_gradients(cotangent + levels.start(level), get_level(levels, head, a, a_gradient),
                          get_level(levels, level - head, b, b_gradient));
    }
  }
}

}  // namespace
}  // namespace kinema::kernels
