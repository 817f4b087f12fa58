#pragma once

#include <array>
#include <type_traits>

#include "kernels/development/table.hpp"
#include "kernels/development/tile.hpp"

namespace kinema::kernels {

/// Matrix arithmetic on a `LaneLayout` or a `RowLayout`. An operation acts on all the matrices that
/// the layout holds, and a `Vec` argument or result is one number for each of them.
/// A product's output is never one of its factors.
template <typename Storage>
class Algebra : public Storage {
 public:
  using Real = typename Storage::Real;
  using S = Simd<Real>;
  using Vec = typename S::Vec;
  using Matrix = typename Storage::Matrix;
  using Storage::row_vectors;
  using Storage::size;

  Algebra(const Channel<Real>& channel, std::pmr::memory_resource& scratch)
      : Storage(channel, scratch),
        dimension_(channel.dimension),
        skew_(channel.skew()),
        complex_(channel.complex),
        scratch_(&scratch),
        spare_(halves ? nullptr : vectors(this->stored_vectors())) {}

  [[nodiscard]] Vec* vectors(Index count) const { return allocate<Vec>(*scratch_, count); }

  /// A new zero matrix.
  [[nodiscard]] KINEMA_INLINE Matrix matrix() const {
    if constexpr (std::is_pointer_v<Matrix>) {
      return vectors(this->stored_vectors());
    } else {
      return {};
    }
  }

  /// Calls `visit(at)` for each vector of a matrix.
  template <typename Visit>
  KINEMA_INLINE void each(Visit visit) const {
    const Index count = size() * row_vectors();
    if constexpr (Storage::in_registers) {
#pragma GCC unroll 9
      for (Index at = 0; at < count; ++at) {
        visit(at);
      }
    } else {
#pragma GCC unroll 2
      for (Index at = 0; at < count; ++at) {
        visit(at);
      }
    }
  }

  /// out = formula(inputs...), entry by entry.
  template <typename Formula, typename... Inputs>
  KINEMA_INLINE void combine(Vec* out, Formula formula, const Inputs&... inputs) const {
    [&](auto*... entries) KINEMA_INLINE {
      each([&](Index at) KINEMA_INLINE { out[at] = formula(entries[at]...); });
    }(static_cast<const Vec*>(inputs)...);
  }

  KINEMA_INLINE void copy(Vec* out, const Vec* a) const {
    each([&](Index at) KINEMA_INLINE { out[at] = a[at]; });
  }

  KINEMA_INLINE void clear(Vec* out) const {
    each([&](Index at) KINEMA_INLINE { out[at] = Vec{}; });
  }

  /// The sum of `measure` over the entries.
  template <typename Measure>
  KINEMA_INLINE Vec sum_of(const Vec* a, Measure measure) const {
    const Index count = size() * row_vectors();
    std::array<Vec, 4> sums{};  // Several, so that each addition need not wait for the last.
    const Index in_fours = count - count % 4;
    for (Index at = 0; at < in_fours; at += 4) {
      Tile<1, 4>::each([&](int /*r*/, int c) KINEMA_INLINE { sums[c] += measure(a[at + c]); });
    }
    for (Index at = in_fours; at < count; ++at) {
      sums[0] += measure(a[at]);
    }
    return this->total((sums[0] + sums[1]) + (sums[2] + sums[3]));
  }

  /// The square of the Frobenius norm.
  KINEMA_INLINE Vec squared_norm(const Vec* a) const {
    return sum_of(a, [](Vec x) KINEMA_INLINE { return x * x; });
  }

  /// out = a·b
  KINEMA_INLINE void multiply(Vec* out, const Vec* a, const Vec* b) const {
    multiply_add(out, a, b, 0, nullptr);
  }

  /// out = a·b + weight·addend. The addend may be `out`, or null.
  KINEMA_INLINE void multiply_add(Vec* out, const Vec* a, const Vec* b, Real weight,
                                  const Vec* addend) const {
    run([=](const Algebra& self) KINEMA_INLINE {
      self.template tiles<false>([&](auto tile) KINEMA_INLINE {
        auto sums = self.product(tile, a, b);
        if (addend != nullptr) {
          tile.each([&](int r, int c)
                        KINEMA_INLINE { sums[r][c] += weight * addend[self.at(tile, r, c)]; });
        }
        self.template write<Symmetry::none>(out, tile, sums);
      });
    });
  }

  /// out = a², for a in the channel's Lie algebra.
  KINEMA_INLINE void square(Vec* out, const Vec* a) const {
    if constexpr (halves) {
      if (skew_) {
        run([=](const Algebra& self) KINEMA_INLINE {
          self.template tiles<true>([&](auto tile) KINEMA_INLINE {
            self.template write<Symmetry::symmetric>(out, tile, self.product(tile, a, a));
          });
        });
        return;
      }
    }
    multiply(out, a, a);
  }

  /// out = finish(at, ab − ba) for skew a and b, which costs one product since ba = (ab)ᵀ.
  /// `finish` may be called for the upper half only. Returns the squared norm of `out`.
  template <typename Finish>
  KINEMA_INLINE Vec bracket(Vec* out, const Vec* a, const Vec* b, Finish finish) const {
    return run([=](const Algebra& self) KINEMA_INLINE {
      std::array<Vec, 2> squares{};
      if constexpr (halves) {
        self.template tiles<true>([&](auto tile) KINEMA_INLINE {
          auto sums = self.bracket_tile(tile, a, b);
          self.each_free(tile, [&](int r, int c) KINEMA_INLINE {
            sums[r][c] = finish(self.at(tile, r, c), sums[r][c]);
            squares[(r + c) % 2] += sums[r][c] * sums[r][c];
          });
          self.template write<Symmetry::skew>(out, tile, sums);
        });
        return 2 * (squares[0] + squares[1]);
      } else {
        Vec* ab = self.spare_;
        self.multiply(ab, a, b);
        self.transposed(ab, [&](Index at, Vec ba) KINEMA_INLINE {
          const Vec value = finish(at, ab[at] - ba);
          out[at] = value;
          squares = {squares[1], squares[0] + value * value};
        });
        return self.total(squares[0] + squares[1]);
      }
    });
  }

  /// Makes whole a skew matrix that `bracket`'s `finish` has written.
  KINEMA_INLINE void complete_skew(Vec* a) const {
    if constexpr (halves) {
      run([=](const Algebra& self) KINEMA_INLINE {
        self.template tiles<true>([&](auto tile) KINEMA_INLINE {
          self.template write<Symmetry::skew>(a, tile, self.read(a, tile));
        });
      });
    }
  }

  /// out = Σₖ weights[k]·θₖ
  template <Symmetry symmetry>
  KINEMA_INLINE void generate(Vec* out, const Vec* weights) const {
    constexpr bool half = halves && symmetry == Symmetry::skew;
    run([=](const Algebra& self) KINEMA_INLINE {
      self.template tiles<half>([&](auto tile) KINEMA_INLINE {
        typename decltype(tile)::template Values<Vec> sums{};
        for (Index k = 0; k < self.dimension_; ++k) {
          self.each_free(tile, [&](int r, int c) KINEMA_INLINE {
            sums[r][c] += weights[k] * self.generator(k, self.at(tile, r, c));
          });
        }
        self.template write<half ? Symmetry::skew : Symmetry::none>(out, tile, sums);
      });
    });
  }

  /// The adjoint of `generate` in θ: matrix k of `sums` gains weights[k]·scale·a.
  /// Skew sums need `complete_skew` before they are read.
  template <Symmetry symmetry>
  KINEMA_INLINE void add_multiples(Vec* sums, const Vec* weights, Vec scale, const Vec* a) const {
    run([=](const Algebra& self) KINEMA_INLINE {
      self.template tiles<halves && symmetry == Symmetry::skew>([&](auto tile) KINEMA_INLINE {
        const auto values = self.read(a, tile);
        for (Index k = 0; k < self.dimension_; ++k) {
          const Vec weight = weights[k] * scale;
          Vec* sum = sums + k * self.stored_vectors();
          self.each_free(tile, [&](int r, int c) KINEMA_INLINE {
            sum[self.at(tile, r, c)] += weight * values[r][c];
          });
        }
      });
    });
  }

  /// The adjoint of `generate` in the weights: out[k] = scale·⟨a, θₖ⟩.
  template <Symmetry symmetry>
  KINEMA_INLINE void project(Vec* out, Vec scale, const Vec* a) const {
    constexpr bool half = halves && symmetry == Symmetry::skew;
    run([=](const Algebra& self) KINEMA_INLINE {
      std::fill_n(out, self.dimension_, Vec{});
      self.template tiles<half>([&](auto tile) KINEMA_INLINE {
        const auto values = self.read(a, tile);
        for (Index k = 0; k < self.dimension_; ++k) {
          Vec sum{};
          self.each_free(tile, [&](int r, int c) KINEMA_INLINE {
            sum += values[r][c] * self.generator(k, self.at(tile, r, c));
          });
          out[k] += sum;
        }
      });
      for (Index k = 0; k < self.dimension_; ++k) {
        out[k] = self.total(out[k]) * (half ? 2 * scale : scale);
      }
    });
  }

  /// Where the channel is complex, rebuilds the odd rows from the even ones.
  KINEMA_INLINE void complete_complex(Vec* a) const {
    if (complex_ && size() % 2 == 0) {
      run([=](const Algebra& self) KINEMA_INLINE {
        for (Index i = 0; i < self.size(); i += 2) {
          for (Index j = 0; j < self.size(); j += 2) {
            self.entry(a, i + 1, j) = -self.entry(a, i, j + 1);
            self.entry(a, i + 1, j + 1) = self.entry(a, i, j);
          }
        }
      });
    }
  }

  /// Zeroes all but the leading block.
  void clear_outside(Vec* a, Index block_size) const {
    for (Index outside = block_size; outside < size(); ++outside) {
      for (Index i = 0; i < size(); ++i) {
        this->entry(a, i, outside) = this->entry(a, outside, i) =
            std::remove_reference_t<decltype(this->entry(a, i, i))>{};
      }
    }
  }

  [[nodiscard]] Index matrices_in_cache() const {
    return (Index{1} << 19) / vector_bytes / this->stored_vectors();
  }

  /// The rows of a matrix that a segment holds: every one, or every second.
  [[nodiscard]] Index row_step() const { return complex_ ? 2 : 1; }

 private:
  static constexpr bool halves = Storage::halves_symmetric_results;

  /// Loops over tiles are long, so all their callers share one copy, unless the matrices can stay
  /// in registers. The copy of the algebra tells the compiler that no store changes the sizes.
  template <typename Operation>
  KINEMA_INLINE auto run(Operation operation) const {
    if constexpr (Storage::in_registers) {
      return operation(*this);
    } else {
      return run_shared(operation);
    }
  }
  template <typename Operation>
  [[gnu::noinline]] auto run_shared(Operation operation) const {
    const Algebra self = *this;
    return operation(self);
  }

  template <typename Tile>
  KINEMA_INLINE Index at(Tile tile, int r, int c) const {
    return (tile.row + r) * row_vectors() + tile.column + c;
  }

  /// Visits the entries of a tile that are free in a skew matrix: not a triangle's diagonal.
  template <typename Tile, typename Visit>
  KINEMA_INLINE static void each_free(Tile tile, Visit visit) {
    tile.each([&](int r, int c) KINEMA_INLINE {
      if (!Tile::triangle || c > r) {
        visit(r, c);
      }
    });
  }

  template <typename Tile>
  KINEMA_INLINE auto read(const Vec* a, Tile tile) const {
    typename Tile::template Values<Vec> values{};
    each_free(tile, [&](int r, int c) KINEMA_INLINE { values[r][c] = a[at(tile, r, c)]; });
    return values;
  }

  template <Symmetry symmetry, typename Tile, typename Values>
  KINEMA_INLINE void write(Vec* out, Tile tile, const Values& values) const {
    tile.each([&](int r, int c) KINEMA_INLINE {
      const bool diagonal = Tile::triangle && r == c;
      out[at(tile, r, c)] = diagonal && symmetry == Symmetry::skew ? Vec{} : values[r][c];
      if (symmetry != Symmetry::none && !diagonal) {
        out[(tile.column + c) * row_vectors() + tile.row + r] =
            symmetry == Symmetry::skew ? -values[r][c] : values[r][c];
      }
    });
  }

  /// Calls `visit(k)` for each index that a product sums over.
  template <typename Visit>
  KINEMA_INLINE void each_inner(Visit visit) const {
    const Index n = size();
    if constexpr (!Storage::unrolled) {
      Index k = 0;
      do {
        visit(k);
      } while (++k < n);
    } else {
#pragma GCC unroll 10
      for (Index k = 0; k < n; ++k) {
        visit(k);
      }
    }
  }

  /// Calls `visit(r, c, left(r)·right[c])` over a tile, reading each factor once.
  template <typename Tile, typename Left, typename Visit>
  KINEMA_INLINE static void outer_product(Tile /*tile*/, Left left, const Vec* right, Visit visit) {
    const auto hold = [](Vec a) KINEMA_INLINE { return Storage::in_registers ? a : S::held(a); };
    std::array<Vec, Tile::columns> row;
    kernels::Tile<1, Tile::columns>::each([&](int /*r*/, int c)
                                              KINEMA_INLINE { row[c] = hold(right[c]); });
    Vec factor{};
    Tile::each([&](int r, int c) KINEMA_INLINE {
      if (c == (Tile::triangle ? r : 0)) {
        factor = hold(left(r));
      }
      visit(r, c, factor * row[c]);
    });
  }

  /// One tile of a·b.
  template <typename Tile>
  KINEMA_INLINE auto product(Tile tile, const Vec* a, const Vec* b) const {
    typename Tile::template Values<Vec> sums{};
    each_inner([&](Index k) KINEMA_INLINE {
      outer_product(
          tile, [&](int r) KINEMA_INLINE { return this->factor(a, tile.row + r, k); },
          b + k * row_vectors() + tile.column,
          [&](int r, int c, Vec term) KINEMA_INLINE { sums[r][c] += term; });
    });
    return sums;
  }

  /// One tile of ab − ba for skew a and b. Entry (i, j) is Σₖ bₖᵢaₖⱼ − aₖᵢbₖⱼ, read along rows.
  template <typename Tile>
  KINEMA_INLINE auto bracket_tile(Tile tile, const Vec* a, const Vec* b) const {
    typename Tile::template Values<Vec> sums{};
    each_inner([&](Index k) KINEMA_INLINE {
      const auto accumulate = [&](const Vec* left, const Vec* right, bool add) KINEMA_INLINE {
        outer_product(
            tile, [&](int r) KINEMA_INLINE { return this->factor(left, k, tile.row + r); },
            right + k * row_vectors() + tile.column,
            [&](int r, int c, Vec term) KINEMA_INLINE {
              const bool known_zero =
                  Storage::unrolled && (k == tile.row + r || k == tile.column + c);
              if (!known_zero) {
                sums[r][c] = add ? sums[r][c] + term : sums[r][c] - term;
              }
            });
      };
      accumulate(b, a, true);
      accumulate(a, b, false);
    });
    return sums;
  }

  Index dimension_;
  bool skew_;
  bool complex_;
  std::pmr::memory_resource* scratch_;
  Vec* spare_;
};

}  // namespace kinema::kernels
