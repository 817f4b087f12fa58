#pragma once

#include <algorithm>
#include <array>
#include <memory>
#include <type_traits>
#include <utility>

#include "kernels/signature/stems.hpp"
#include "kernels/signature/table.hpp"
#include "kernels/simd.hpp"
#include "kinema/core/interrupt.hpp"

// Horner's scheme for S ← S ⊗ exp(z), one word at a time. A word w with M levels above it hands
// its children wi the partial sums G₁(w), ..., G_M(w):
//
//     Gₘ(∅) = 1/m!,   Gₘ(wi) = S(wi)/m! + Gₘ₊₁(w) zᵢ,   S(wi) ← S(wi) + G₁(w) zᵢ
//
// The tree of words is walked depth first, and the inner loop runs over a chunk of steps. So a
// term stays in a register for the whole chunk, and the top level is a small matrix product.

namespace kinema::kernels {
// Each instruction set has its own copy of these.
namespace {

template <typename Real>
class WordTree {
 public:
  using Vec = typename Simd<Real>::Vec;
  using Buffer = std::unique_ptr<Vec[]>;  // NOLINT(*-avoid-c-arrays): left uninitialised.

  static Buffer allocate(Index size) { return Buffer(new Vec[size]); }

  explicit WordTree(const SignatureShape& shape)
      : shape_(shape),
        chunk_(std::clamp<Index>(cached_increments / shape.dimension, 4, 50)),
        increments_(allocate(2 * increments_size())),
        sums_(allocate(2 * sums_size())) {
    Index words = 1;
    double factorial = 1;
    for (Index level = 1; level <= shape.depth; ++level) {
      words *= children(level - 1);
      level_start_[level + 1] = level_start_[level] + words;
      factorial *= static_cast<double>(level);
      inverse_factorials_[level - 1] = Simd<Real>::splat(static_cast<Real>(1 / factorial));
    }
  }

  [[nodiscard]] const SignatureShape& shape() const { return shape_; }
  /// The most steps in a chunk.
  [[nodiscard]] Index chunk() const { return chunk_; }
  /// Where a level begins among a lane's terms. Levels within the prefix have one term.
  [[nodiscard]] Index level_start(Index level) const { return level_start_[level]; }

  /// The chunk's z, as (steps, d). Block j from 1 on holds, as its letter 0, that of the prefix's
  /// j-th letter.
  Vec* increments(Index block = 0) { return increments_.get() + block * block_size(); }
  Vec* increment_gradients(Index block = 0) { return increments(block) + increments_size(); }

  /// Takes the levels up to `depth` through a chunk.
  void advance(Vec* terms, Index depth, Index steps) {
    begin_walk(depth, steps);
    // Lanes with prefixes hold different words, and so cannot skip the same ones.
    const bool pruned = shape_.top == TopLevel::lyndon && shape_.prefix_length == 0;
    if (pruned && depth == shape_.depth) {
      advance_stem(terms, Stem{}, 0);
    } else {
      advance_children(terms, 0, 0);
    }
  }

  /// Takes ∂L/∂S from the end of a chunk to its start, and finds `increment_gradients`. `terms`
  /// are the levels below the top at the chunk's start.
  void retreat(const Vec* terms, Vec* cotangents, Index steps) {
    begin_walk(shape_.depth, steps);
    std::fill_n(increment_gradients(), (shape_.prefix_length + 1) * block_size(), Vec{});
    retreat_children(terms, cotangents, 0, 0);
  }

 private:
  /// Half of a first-level cache.
  static constexpr Index cached_increments = 24 * 1024 / vector_bytes;
  static constexpr int widest_tile = 12;
  /// Up to this dimension, the two top levels above a word are computed in whole tiles.
  static constexpr Index max_whole_tile_dimension = 4;
  static constexpr Index work_between_interrupt_checks = Index{1} << 20;

  template <Index value>
  using Fixed = std::integral_constant<Index, value>;

  [[nodiscard]] Index block_size() const { return chunk_ * shape_.dimension; }
  /// With room for a last, partly filled transposition.
  [[nodiscard]] Index increments_size() const {
    return (shape_.prefix_length + 1) * block_size() + Simd<Real>::width;
  }
  [[nodiscard]] Index sums_size() const { return chunk_ * shape_.depth * (shape_.depth + 1) / 2; }

  [[nodiscard]] Index children(Index level) const {
    return level < shape_.prefix_length ? 1 : shape_.dimension;
  }
  [[nodiscard]] Index block_of_children(Index level) const {
    return level < shape_.prefix_length ? level + 1 : 0;
  }
  /// The G, as (steps, M), of the word being visited that has M levels above it.
  Vec* sums(Index above) { return sums_.get() + chunk_ * above * (above - 1) / 2; }
  Vec* sum_gradients(Index above) { return sums(above) + sums_size(); }

  void begin_walk(Index depth, Index steps) {
    unchecked_work_ += steps * level_start_[depth + 1];
    if (unchecked_work_ > work_between_interrupt_checks) {
      unchecked_work_ = 0;
      check_interrupt();
    }
    depth_ = depth;
    steps_ = steps;
    for (Index step = 0; step < steps; ++step) {
      std::copy_n(inverse_factorials_.begin(), depth, sums(depth) + step * depth);
    }
  }

  /// Most words lie near the top, so their loops over m are unrolled.
  template <typename Body>
  KINEMA_INLINE static void unrolled(Index count, Body body) {
    switch (count) {
      case 1:
        return body(Fixed<1>{});
      case 2:
        return body(Fixed<2>{});
      case 3:
        return body(Fixed<3>{});
      case 4:
        return body(Fixed<4>{});
      default:
        return body(count);
    }
  }

  /// Finds a word's G from its parent's, and returns its term at the chunk's end.
  Vec advance_word(Vec term, Index levels_above, const Vec* z) {
    const Vec* parent = sums(levels_above + 1);
    Vec* own = sums(levels_above);
    const Index stride = shape_.dimension;
    unrolled(levels_above, [&](auto fixed) KINEMA_INLINE {
      const Index above = fixed;
      for (Index step = steps_; step > 0; --step, z += stride, parent += above + 1, own += above) {
        const Vec letter = *z;
#pragma GCC unroll 4
        for (Index m = 0; m < above; ++m) {
          own[m] = (m == 0 ? term : term * inverse_factorials_[m]) + parent[m + 1] * letter;
        }
        term += parent[0] * letter;
      }
    });
    return term;
  }

  /// The two top levels, for `rows` children from letter `row` and `columns` children of each
  /// from letter `column`. `lower` and `upper` are all the children and grandchildren.
  template <int rows, int columns>
  void advance_tile(Vec* lower, Vec* upper, Index row, Index column) {
    const Index d = shape_.dimension;
    upper += row * d + column;
    std::array<Vec, rows> terms;
    std::array<std::array<Vec, columns>, rows> tops;
    each<rows>([&](int i) KINEMA_INLINE {
      terms[i] = lower[row + i];
      each<columns>([&](int j) KINEMA_INLINE { tops[i][j] = upper[i * d + j]; });
    });
    const Vec* z = increments();
    const Vec* parent = sums(2);
    for (Index step = steps_; step > 0; --step, z += d, parent += 2) {
      each<rows>([&](int i) KINEMA_INLINE {
        const Vec letter = Simd<Real>::held(z[row + i]);
        const Vec sum = terms[i] + parent[1] * letter;
        terms[i] += parent[0] * letter;
        each<columns>([&](int j) KINEMA_INLINE { tops[i][j] += sum * z[column + j]; });
        // With few registers, reading the increments again is cheaper than spilling a sum.
        if constexpr (rows > 1 && 2 * rows * columns > vector_registers) {
          asm volatile("" : "+r"(z));
        }
      });
    }
    each<rows>([&](int i) KINEMA_INLINE {
      if (column + columns == d) {
        lower[row + i] = terms[i];
      }
      each<columns>([&](int j) KINEMA_INLINE { upper[i * d + j] = tops[i][j]; });
    });
  }

  /// With two letters, the three top levels above a word fit in registers.
  void advance_binary_top(Vec* terms, Index word) {
    std::array<Vec, 2> low;
    std::array<Vec, 4> middle;
    std::array<Vec, 8> top;
    const auto each_term = [&](auto visit) KINEMA_INLINE {
      each<2>([&](int i)
                  KINEMA_INLINE { visit(low[i], terms[level_start_[depth_ - 2] + 2 * word + i]); });
      each<4>([&](int i) KINEMA_INLINE {
        visit(middle[i], terms[level_start_[depth_ - 1] + 4 * word + i]);
      });
      each<8>([&](int i)
                  KINEMA_INLINE { visit(top[i], terms[level_start_[depth_] + 8 * word + i]); });
    };
    each_term([](Vec& held, const Vec& stored) KINEMA_INLINE { held = stored; });
    const Vec* z = increments();
    const Vec* parent = sums(3);
    for (Index step = steps_; step > 0; --step, z += 2, parent += 3) {
      each<2>([&](int i) KINEMA_INLINE {
        const Vec first = low[i] + parent[1] * z[i];
        const Vec second = low[i] / 2 + parent[2] * z[i];
        low[i] += parent[0] * z[i];
        each<2>([&](int j) KINEMA_INLINE {
          const int child = 2 * i + j;
          const Vec sum = middle[child] + second * z[j];
          middle[child] += first * z[j];
          each<2>([&](int k) KINEMA_INLINE { top[2 * child + k] += sum * z[k]; });
        });
      });
    }
    each_term([](const Vec& held, Vec& stored) KINEMA_INLINE { stored = held; });
  }

  template <int count, typename Body>
  KINEMA_INLINE static void each(Body body) {
#pragma GCC unroll 16
    for (int index = 0; index < count; ++index) {
      body(index);
    }
  }

  /// The level below the top alone, for `count` children from letter `row`.
  template <int count>
  void advance_lower(Vec* lower, Index row) {
    std::array<Vec, count> terms;
    each<count>([&](int i) KINEMA_INLINE { terms[i] = lower[row + i]; });
    const Vec* z = increments() + row;
    const Vec* parent = sums(2);
    for (Index step = steps_; step > 0; --step, z += shape_.dimension, parent += 2) {
      each<count>([&](int i) KINEMA_INLINE { terms[i] += parent[0] * z[i]; });
    }
    each<count>([&](int i) KINEMA_INLINE { lower[row + i] = terms[i]; });
  }

  /// The two top levels, of which the upper only from `first_row` and `first_column` on.
  void advance_rows(Vec* lower, Vec* upper, Index first_row, Index first_column) {
    static constexpr auto tiles = []<int... index>(std::integer_sequence<int, index...>) {
      return std::pair(std::array{&WordTree::advance_tile<1, index + 1>...},
                       std::array{&WordTree::advance_lower<index + 1>...});
    }(std::make_integer_sequence<int, widest_tile>{});
    const Index d = shape_.dimension;
    const Index lower_rows = first_column < d ? first_row : d;
    for (Index row = 0; row < lower_rows; row += widest_tile) {
      (this->*tiles.second[std::min<Index>(widest_tile, lower_rows - row) - 1])(lower, row);
    }
    for (Index column = first_column; column < d; column += widest_tile) {
      const auto tile = tiles.first[std::min<Index>(widest_tile, d - column) - 1];
      for (Index row = first_row; row < d; ++row) {
        (this->*tile)(lower, upper, row, column);
      }
    }
  }

  void advance_top(Vec* lower, Vec* upper) {
    const Index d = shape_.dimension;
    // One short row has too few independent sums to hide their latency.
    if (d == 2) {
      advance_tile<2, 2>(lower, upper, 0, 0);
    } else if (d == 3) {
      advance_tile<3, 3>(lower, upper, 0, 0);
    } else if (d == max_whole_tile_dimension) {
      advance_tile<2, 4>(lower, upper, 0, 0);
      advance_tile<2, 4>(lower, upper, 2, 0);
    } else {
      advance_rows(lower, upper, 0, 0);
    }
  }

  void advance_children(Vec* terms, Index level, Index word) {
    const Index count = children(level);
    const Index above = depth_ - level - 1;
    Vec* own = terms + level_start_[level + 1] + word * count;
    if (above == 2 && count == 2) {
      return advance_binary_top(terms, word);
    }
    if (above == 1 && level >= shape_.prefix_length) {
      return advance_top(own, terms + level_start_[depth_] + word * count * count);
    }
    for (Index letter = 0; letter < count; ++letter) {
      own[letter] = advance_word(own[letter], above, increments(block_of_children(level)) + letter);
      if (above > 0) {
        advance_children(terms, level + 1, word * count + letter);
      }
    }
  }

  /// As `advance_children`, but leaves out the top level above words that begin no Lyndon word.
  void advance_stem(Vec* terms, Stem stem, Index word) {
    const Index d = shape_.dimension;
    const Index above = depth_ - stem.length - 1;
    // A whole tile is quicker than a part of one.
    if (depth_ < 3 || (above < 3 && d <= max_whole_tile_dimension)) {
      return advance_children(terms, stem.length, word);
    }
    Vec* own = terms + level_start_[stem.length + 1] + word * d;
    if (above == 1) {  // A Lyndon word's last letter comes after its first.
      return advance_rows(own, terms + level_start_[depth_] + word * d * d,
                          stem.least_next(letters_.data()), letters_[0] + 1);
    }
    for (Index letter = 0; letter < d; ++letter) {
      own[letter] = advance_word(own[letter], above, increments() + letter);
      if (letter >= stem.least_next(letters_.data()) && (stem.length > 0 || letter < d - 1)) {
        letters_[stem.length] = letter;
        advance_stem(terms, stem.followed_by(letter, letters_.data()), word * d + letter);
      } else if (above == 2) {
        advance_rows(terms + level_start_[depth_ - 1] + (word * d + letter) * d, nullptr, d, d);
      } else {
        drop_last_sum(above);
        --depth_;
        advance_children(terms, stem.length + 1, word * d + letter);
        ++depth_;
      }
    }
  }

  /// Makes a word's G those that it would have with one level fewer above it.
  void drop_last_sum(Index levels_above) {
    const Vec* source = sums(levels_above);
    Vec* target = sums(levels_above - 1);
    unrolled(levels_above - 1, [&](auto fixed) KINEMA_INLINE {
      const Index kept = fixed;
      for (Index step = steps_; step > 0; --step, source += kept + 1, target += kept) {
#pragma GCC unroll 4
        for (Index m = 0; m < kept; ++m) {
          target[m] = Simd<Real>::held(source[m]);
        }
      }
    });
  }

  /// The adjoint of `advance_word`. Returns ∂L/∂term at the chunk's start.
  Vec retreat_word(Vec cotangent, Index levels_above, const Vec* z) {
    const Vec* parent = sums(levels_above + 1);
    Vec* parent_gradient = sum_gradients(levels_above + 1);
    const Vec* own_gradient = sum_gradients(levels_above);
    Vec* z_gradient = increment_gradients() + (z - increments());
    const Index stride = shape_.dimension;
    unrolled(levels_above, [&](auto fixed) KINEMA_INLINE {
      const Index above = fixed;
      for (Index step = steps_ - 1; step >= 0; --step) {
        const Index row = step * (above + 1);
        const Vec letter = z[step * stride];
        Vec letter_gradient = z_gradient[step * stride] + cotangent * parent[row];
        parent_gradient[row] += cotangent * letter;
        Vec inflow{};
#pragma GCC unroll 4
        for (Index m = 0; m < above; ++m) {
          const Vec gradient = own_gradient[step * above + m];
          letter_gradient += gradient * parent[row + m + 1];
          parent_gradient[row + m + 1] += gradient * letter;
          inflow += gradient * inverse_factorials_[m];
        }
        z_gradient[step * stride] = letter_gradient;
        cotangent += inflow;
      }
    });
    return cotangent;
  }

  /// The adjoint of the top level, for one word's children from letter `column`. Their
  /// cotangents do not change in time.
  template <int columns>
  void retreat_tile(const Vec* cotangents, Index column) {
    std::array<Vec, columns> tops;
    each<columns>([&](int j) KINEMA_INLINE { tops[j] = cotangents[column + j]; });
    const Index d = shape_.dimension;
    const Vec* z = increments() + column;
    Vec* z_gradient = increment_gradients() + column;
    const Vec* parent = sums(1);
    Vec* parent_gradient = sum_gradients(1);
    for (Index step = 0, steps = steps_; step < steps; ++step, z += d, z_gradient += d) {
      const Vec sum = parent[step];
      Vec gradient = parent_gradient[step];
      each<columns>([&](int j) KINEMA_INLINE {
        gradient += tops[j] * z[j];
        z_gradient[j] += tops[j] * sum;
      });
      parent_gradient[step] = gradient;
    }
  }

  void retreat_children(const Vec* terms, Vec* cotangents, Index level, Index word) {
    static constexpr std::array tiles{&WordTree::retreat_tile<1>, &WordTree::retreat_tile<2>,
                                      &WordTree::retreat_tile<3>, &WordTree::retreat_tile<4>,
                                      &WordTree::retreat_tile<5>, &WordTree::retreat_tile<6>};
    const Index count = children(level);
    const Index above = depth_ - level - 1;
    const Index first = level_start_[level + 1] + word * count;
    std::fill_n(sum_gradients(above + 1), steps_ * (above + 1), Vec{});
    if (above == 0) {
      for (Index column = 0; column < count; column += std::ssize(tiles)) {
        (this->*tiles[std::min(std::ssize(tiles), count - column) - 1])(cotangents + first, column);
      }
      return;
    }
    for (Index letter = 0; letter < count; ++letter) {
      const Vec* z = increments(block_of_children(level)) + letter;
      advance_word(terms[first + letter], above, z);
      retreat_children(terms, cotangents, level + 1, word * count + letter);
      cotangents[first + letter] = retreat_word(cotangents[first + letter], above, z);
    }
  }

  std::array<Vec, max_signature_depth> inverse_factorials_;  ///< From 1/1! on.
  std::array<Index, max_signature_depth + 2> level_start_{};
  SignatureShape shape_;
  Index chunk_;
  Buffer increments_;
  Buffer sums_;
  Index depth_ = 0;  ///< Of the walk under way.
  Index steps_ = 0;
  Letters letters_;  ///< Of the stem being visited.
  Index unchecked_work_ = 0;
};

}  // namespace
}  // namespace kinema::kernels
