#include "kernels/signature/chen.hpp"

#include <algorithm>
#include <cstdint>
#include <vector>

#include "kernels/dispatch.hpp"
#include "kernels/simd.hpp"

// The product's term for a word w is a(w) + b(w) + Σ a(u) b(v), over the cuts w = uv. Here a vector
// holds neighbouring words of one signature.

namespace kinema::kernels {
namespace {

/// A level is taken in rows: the words that differ only in their last few letters. Where the tail v
/// has at least those letters, a row has one head u, and its b(v) lie together. Shorter tails come
/// round again and again within the row, and the head moves on by one each time they do. So a
/// vector of b(v) is then a stretch of a repeated level, and one of a(u) is a permutation of
/// neighbours.
template <typename Real>
class ChenProduct {
 public:
  explicit ChenProduct(const Levels& levels) : levels_(levels) {
    while (row_letters_ < levels.depth() && levels.words(row_letters_) < 3 * width) {
      ++row_letters_;
    }
    row_vectors_ = (levels.words(row_letters_) + width - 1) / width;
    short_cuts_.resize(row_vectors_ * (row_letters_ - 1));
    repeated_.resize(repeated_start(row_letters_));
    for (Index tail = 1; tail < row_letters_; ++tail) {
      describe_short_cuts(tail);
    }
  }

  bool operator()(const Real* a, const Real* b, Real* product) {
    repeat_short_tails(b);
    Factors factors{a, a, b, product};
    if (levels_.depth() > 1 && levels_.words(levels_.depth()) < width) {
      for (Index at = 0; at < levels_.size(); at += width) {
        Vectors::store(&padded_[at], width, Vectors::load(a + at, levels_.size() - at));
      }
      factors.heads = padded_.data();
    }
    Vec spoiled{};
    for (Index level = 1; level <= levels_.depth(); ++level) {
      spoiled += write_level(level, factors);
    }
    return !Vectors::any(spoiled != Vec{});
  }

 private:
  using Vectors = Simd<Real>;
  using Vec = typename Vectors::Vec;
  using Lanes = decltype(Vec{} < Vec{});
  static constexpr Index width = Vectors::width;

  /// One vector of a row, cut before a short tail.
  struct ShortCut {
    Lanes heads;        ///< Each word's head, counted from the first word's.
    Index first_head;   ///< That, counted from the row's first.
    const Real* tails;  ///< In `repeated_`.
  };
  /// A row, cut before a long tail.
  struct LongCut {
    const Real* head;
    const Real* tails;
    const Real* tails_end;
  };
  struct Row {
    Index level;
    Index letters;  ///< Those in which its words differ.
    Index number;   ///< Within its level.
    Index start;    ///< Within the signature.
  };
  struct Factors {
    const Real* a;
    const Real* heads;  ///< The same, where a whole vector can be read from any term below the top.
    const Real* b;
    Real* product;
  };

  /// Lane i of the result is lane `sources[i]` of `values`.
  KINEMA_INLINE static Vec permuted(Vec values, Lanes sources) {
#ifdef __clang__  // It has no such builtin, and makes the instruction of this loop.
    Vec result{};
    for (int lane = 0; lane < width; ++lane) {
      result[lane] = values[sources[lane]];
    }
    return result;
#else
    return __builtin_shuffle(values, sources);
#endif
  }

  [[nodiscard]] Index repeated_start(Index tail) const {
    return levels_.start(tail) + (tail - 1) * width;
  }

  void describe_short_cuts(Index tail) {
    const Index period = levels_.words(tail);
    for (Index vector = 0, head = 0, place = 0; vector < row_vectors_; ++vector) {
      ShortCut& cut = short_cuts_[(tail - 1) * row_vectors_ + vector];
      cut.first_head = head;
      cut.tails = &repeated_[repeated_start(tail) + place];
      for (int lane = 0; lane < width; ++lane) {
        cut.heads[lane] = static_cast<int>(head - cut.first_head);
        if (vector == 0) {
          first_tails_[tail][lane] = static_cast<int>(place);
        }
        head += ++place == period ? 1 : 0;
        place = place == period ? 0 : place;
      }
    }
  }

  void repeat_short_tails(const Real* b) {
    for (Index tail = 1; tail < row_letters_; ++tail) {
      const Real* level = b + levels_.start(tail);
      const Index period = levels_.words(tail);
      Real* target = &repeated_[repeated_start(tail)];
      for (Index at = 0; at < period; at += width) {
        Vectors::store(target + at, width, Vectors::load(level + at, period - at));
      }
      Vectors::store(target + period, width,
                     permuted(Vectors::load(level, period), first_tails_[tail]));
    }
  }

  /// Returns zeros if the terms are finite, as do the functions that it calls.
  KINEMA_INLINE Vec write_level(Index level, const Factors& factors) const {
    Row row{level, std::min(level, row_letters_), 0, levels_.start(level)};
    if (level <= row_letters_) {
      return write_row(factors, row, nullptr);
    }
    std::array<LongCut, max_signature_depth> cuts;
    for (Index tail = row.letters; tail < level; ++tail) {
      const Real* tails = factors.b + levels_.start(tail);
      cuts[tail - row.letters] = {factors.a + levels_.start(level - tail), tails,
                                  tails + levels_.words(tail)};
    }
    Vec spoiled{};
    const Index columns = levels_.words(row.letters);
    for (const Index rows = levels_.words(level - row.letters); row.number < rows;
         ++row.number, row.start += columns) {
      spoiled += write_row(factors, row, cuts.data());
      for (Index tail = row.letters; tail < level; ++tail) {
        LongCut& cut = cuts[tail - row.letters];
        cut.tails += columns;
        if (cut.tails == cut.tails_end) {
          cut.tails -= levels_.words(tail);
          ++cut.head;
        }
      }
    }
    return spoiled;
  }

  KINEMA_INLINE Vec write_row(const Factors& factors, const Row& row, const LongCut* cuts) const {
    const Index columns = levels_.words(row.letters);
    Vec spoiled{};
    Index column = 0;
    for (; columns - column > 4 * width; column += 4 * width) {
      spoiled += write_vectors<4>(factors, row, cuts, column, width);
    }
    const Index left = columns - column;
    if (left <= width) {
      return spoiled + write_vectors<1>(factors, row, cuts, column, left);
    }
    if (left <= 2 * width) {
      return spoiled + write_vectors<2>(factors, row, cuts, column, left - width);
    }
    if (left <= 3 * width) {
      return spoiled + write_vectors<3>(factors, row, cuts, column, left - 2 * width);
    }
    return spoiled + write_vectors<4>(factors, row, cuts, column, left - 3 * width);
  }

  /// The last of the vectors has `last_words`.
  template <int count>
  KINEMA_INLINE Vec write_vectors(const Factors& factors, const Row& row, const LongCut* long_cuts,
                                  Index column, Index last_words) const {
    std::array<Vec, count> sums;
    const auto each = [&](auto visit) KINEMA_INLINE {
      KINEMA_UNROLL
      for (Index vector = 0; vector < count; ++vector) {
        visit(sums[vector], vector, vector + 1 < count ? width : last_words);
      }
    };
    const Index first = row.start + column;
    each([&](Vec& sum, Index vector, Index words) KINEMA_INLINE {
      sum = Vectors::load(factors.a + first + vector * width, words) +
            Vectors::load(factors.b + first + vector * width, words);
    });
    const ShortCut* cuts = short_cuts_.data() + static_cast<std::size_t>(column) / width;
    for (Index tail = 1; tail < row.letters; ++tail, cuts += row_vectors_) {
      const Real* heads = factors.heads + levels_.start(row.level - tail) +
                          row.number * levels_.words(row.letters - tail);
      each([&](Vec& sum, Index vector, Index /*words*/) KINEMA_INLINE {
        const ShortCut& cut = cuts[vector];
        sum += permuted(Vectors::load(heads + cut.first_head, width), cut.heads) *
               Vectors::load(cut.tails, width);
      });
    }
    for (Index cut = 0; cut < row.level - row.letters; ++cut) {
      const Real head = *long_cuts[cut].head;
      const Real* tails = long_cuts[cut].tails + column;
      each([&](Vec& sum, Index vector, Index /*words*/)
               KINEMA_INLINE { sum += head * Vectors::load(tails + vector * width, width); });
    }
    Vec spoiled{};
    each([&](Vec& sum, Index vector, Index words) KINEMA_INLINE {
      Vectors::store(factors.product + first + vector * width, words, sum);
      spoiled += sum * 0;
    });
    return spoiled;
  }

  std::array<Lanes, max_signature_depth> first_tails_;          ///< Those of a row's first vector.
  std::array<Real, max_signature_depth + 2 * width> padded_{};  ///< An a that is too small.
  Levels levels_;
  Index row_letters_ = 1;
  Index row_vectors_;
  std::vector<ShortCut> short_cuts_;  ///< (tail's length, vector)
  std::vector<Real> repeated_;  ///< Each short level of b, and then a vector more of its beginning.
};

template <typename Real>
bool multiply_pairs(const Levels& levels, Index count, const Real* a, const Real* b,
                    Real* products) {
  ChenProduct<Real> multiply(levels);
  bool finite = true;
  for (Index at = 0; at < count * levels.size(); at += levels.size()) {
    finite = multiply(a + at, b + at, products + at) && finite;
  }
  return finite;
}

/// The adjoints of the outer product of `a` and `b`: with G its cotangent as a matrix, the
/// gradients gain G b and Gᵀ a.
template <typename Real>
void add_outer_adjoints(const Real* a, Index rows, const Real* b, Index columns,
                        const Real* cotangent, Real* a_gradient, Real* b_gradient) {
  using Vectors = Simd<Real>;
  using Vec = typename Vectors::Vec;
  constexpr Index width = Vectors::width;
  for (Index row = 0; row < rows; ++row) {
    Vec sum{};
    for (Index column = 0; column < columns; column += width) {
      sum += Vectors::load(cotangent + row * columns + column, columns - column) *
             Vectors::load(b + column, columns - column);
    }
    a_gradient[row] += Vectors::sum(sum)[0];
  }
  for (Index column = 0; column < columns; column += width) {
    const Index left = columns - column;
    // The two take turns, so that an addition need not wait for the last.
    Vec sum = Vectors::load(b_gradient + column, left);
    Vec other{};
    for (Index row = 0; row < rows; ++row) {
      sum += a[row] * Vectors::load(cotangent + row * columns + column, left);
      std::swap(sum, other);
    }
    Vectors::store(b_gradient + column, left, sum + other);
  }
}

template <typename Real>
void multiply_pairs_backward(const Levels& levels, Index count, const Real* a, const Real* b,
                             const Real* cotangents, Real* a_gradients, Real* b_gradients) {
  for (Index pair = 0; pair < count * levels.size(); pair += levels.size()) {
    std::copy_n(cotangents + pair, levels.size(), a_gradients + pair);
    std::copy_n(cotangents + pair, levels.size(), b_gradients + pair);
    for (Index level = 2; level <= levels.depth(); ++level) {
      for (Index head = 1; head < level; ++head) {
        const Index heads = pair + levels.start(head);
        const Index tails = pair + levels.start(level - head);
        add_outer_adjoints(a + heads, levels.words(head), b + tails, levels.words(level - head),
                           cotangents + pair + levels.start(level), a_gradients + heads,
                           b_gradients + tails);
      }
    }
  }
}

template <typename Real>
constexpr ChenKernels<Real> chen_kernels{multiply_pairs<Real>, multiply_pairs_backward<Real>};

}  // namespace

template <>
const ChenKernels<float>& kernel_table<ChenKernels<float>, compiled_for>() {
  return chen_kernels<float>;
}

template <>
const ChenKernels<double>& kernel_table<ChenKernels<double>, compiled_for>() {
  return chen_kernels<double>;
}

}  // namespace kinema::kernels
