#include "kernels/signature/short_paths.hpp"

#include <algorithm>
#include <vector>

#include "kernels/development/tile.hpp"
#include "kernels/dispatch.hpp"
#include "kernels/simd.hpp"

// The scheme of word_tree.hpp in a mirror. The steps are taken from the last to the first, as
// S ← exp(z) ⊗ S, so that a letter goes before a word, and the words iw of one letter i lie
// together:
//
//     Gₘ(∅) = 1/m!,   Gₘ(iw) = S(iw)/m! + zᵢ Gₘ₊₁(w),   S(iw) ← S(iw) + zᵢ G₁(w)

namespace kinema::kernels {
namespace {

template <typename Real>
class ShortSignature {
 public:
  ShortSignature(const Levels& levels, Index most_steps)
      : levels_(levels), increments_(most_steps * levels.dimension()) {
    double factorial = 1;
    for (Index level = 0; level < levels.depth(); ++level) {
      factorial *= static_cast<double>(level + 1);
      inverse_factorials_[level] = static_cast<Real>(1 / factorial);
      sums_start_[level + 1] =
          sums_start_[level] + most_steps * (levels.depth() - level) * row_vectors(level);
    }
    sums_.resize(sums_start_[levels.depth()]);
    for (Index row = 0; row < most_steps * levels.depth(); ++row) {
      sums_[row * row_vectors(0)][0] = inverse_factorials_[row % levels.depth()];
    }
  }

  bool operator()(std::span<const Real> path, Real* signature) {
    const Index d = levels_.dimension();
    steps_ = std::ssize(path) / d - 1;
    for (Index step = 0; step < steps_; ++step) {
      const Real* start = &path[(steps_ - 1 - step) * d];
      for (Index letter = 0; letter < d; letter += width) {
        const Index left = d - letter;
        Vectors::store(
            &increments_[step * d + letter], left,
            Vectors::load(start + d + letter, left) - Vectors::load(start + letter, left));
      }
    }
    Vec spoiled{};
    for (Index level = 1; level < levels_.depth(); ++level) {
      spoiled += write_lower_level(level, signature + levels_.start(level));
    }
    spoiled += write_top_level(signature + levels_.start(levels_.depth()));
    return !Vectors::any(spoiled != Vec{});
  }

 private:
  using Vectors = Simd<Real>;
  using Vec = typename Vectors::Vec;
  static constexpr Index width = Vectors::width;

  /// With room for the overhang of the last letter's last vector.
  [[nodiscard]] Index row_vectors(Index level) const { return levels_.words(level) / width + 2; }

  // Each of these returns zeros if the terms that it wrote are finite.

  Vec write_lower_level(Index level, Real* terms) {
    const Index d = levels_.dimension();
    const Index steps = steps_;
    const Index above = levels_.depth() - level;
    const Index words = levels_.words(level - 1);
    const Index parent_row = row_vectors(level - 1);
    const Index own_row = row_vectors(level) * width;
    const Real* increments = increments_.data();
    const Vec* parents = &sums_[sums_start_[level - 1]];
    Real* sums = reinterpret_cast<Real*>(&sums_[sums_start_[level]]);
    Vec spoiled{};
    for (Index letter = 0; letter < d; ++letter) {
      for (Index word = 0; word < words; word += width) {
        const Vec* parent = parents + word / width;
        Real* own = sums + letter * words + word;
        Vec term{};
        for (Index step = 0; step < steps; ++step) {
          const Vec z = Vectors::splat(increments[step * d + letter]);
          const Vec first = *parent;
          parent += parent_row;
          for (Index m = 0; m < above; ++m, own += own_row, parent += parent_row) {
            Vectors::store(own, width, term * inverse_factorials_[m] + z * *parent);
          }
          term += z * first;
        }
        Vectors::store(terms + letter * words + word, words - word, term);
        spoiled += term * 0;
      }
    }
    return spoiled;
  }

  /// A matrix product, Σ z ⊗ G₁ over the steps. Every letter uses a stretch of G₁ while it is
  /// cached.
  Vec write_top_level(Real* terms) const {
    const Index d = levels_.dimension();
    const Index words = levels_.words(levels_.depth() - 1);
    const Index stretch = std::max<Index>(64 / std::max<Index>(steps_, 1), 1) * 4 * width;
    Vec spoiled{};
    for (Index first = 0; first < words; first += stretch) {
      const Index last = std::min(first + stretch, words);
      Index letter = 0;
      for (; letter + 1 < d; letter += 2) {
        spoiled += write_top_stretch<2>(letter, first, last, terms);
      }
      if (letter < d) {
        spoiled += write_top_stretch<1>(letter, first, last, terms);
      }
    }
    return spoiled;
  }

  template <int letters>
  KINEMA_INLINE Vec write_top_stretch(Index letter, Index word, Index last, Real* terms) const {
    Vec spoiled{};
    for (; word + 3 * width < last; word += 4 * width) {
      spoiled += write_top_tile<letters, 4>(letter, word, terms);
    }
    for (; word < last; word += width) {
      spoiled += write_top_tile<letters, 1>(letter, word, terms);
    }
    return spoiled;
  }

  template <int letters, int vectors>
  KINEMA_INLINE Vec write_top_tile(Index letter, Index word, Real* terms) const {
    using Top = Tile<letters, vectors>;
    const Index below = levels_.depth() - 1;
    const Index words = levels_.words(below);
    const Index row = row_vectors(below);
    const Vec* parent = &sums_[sums_start_[below] + word / width];
    const Real* z = increments_.data() + letter;
    typename Top::template Values<Vec> sums{};
    for (Index step = 0; step < steps_; ++step, parent += row, z += levels_.dimension()) {
      Top::each([&](int r, int c) KINEMA_INLINE { sums[r][c] += z[r] * parent[c]; });
    }
    Vec spoiled{};
    Top::each([&](int r, int c) KINEMA_INLINE {
      const Index at = word + c * width;
      Vectors::store(terms + (letter + r) * words + at, c + 1 < vectors ? width : words - at,
                     sums[r][c]);
      spoiled += sums[r][c] * 0;
    });
    return spoiled;
  }

  Levels levels_;
  std::array<Real, max_signature_depth> inverse_factorials_;  ///< From 1/1! on.
  std::array<Index, max_signature_depth + 1> sums_start_{};
  std::vector<Real> increments_;  ///< (steps, d), the last first.
  std::vector<Vec> sums_;         ///< For each level below the top, its G as (steps, m, words).
  Index steps_ = 0;
};

template <typename Real>
bool short_signatures(const Levels& levels, std::span<const std::span<const Real>> paths,
                      Real* signatures) {
  Index most_values = 0;
  for (const std::span<const Real> path : paths) {
    most_values = std::max(most_values, std::ssize(path));
  }
  ShortSignature<Real> write(levels, std::max<Index>(most_values / levels.dimension() - 1, 1));
  bool finite = true;
  for (const std::span<const Real> path : paths) {
    finite = write(path, signatures) && finite;
    signatures += levels.size();
  }
  return finite;
}

template <typename Real>
constexpr ShortPathKernels<Real> short_path_kernels{short_signatures<Real>};

}  // namespace

template <>
const ShortPathKernels<float>& kernel_table<ShortPathKernels<float>, compiled_for>() {
  return short_path_kernels<float>;
}

template <>
const ShortPathKernels<double>& kernel_table<ShortPathKernels<double>, compiled_for>() {
  return short_path_kernels<double>;
}

}  // namespace kinema::kernels
