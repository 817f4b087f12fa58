#include "kernels/dispatch.hpp"
#include "kernels/signature/word_tree.hpp"

namespace kinema::kernels {
namespace {

/// Moves one vector's worth of lanes into and out of a `WordTree`, and takes them through time.
template <typename Real>
class LaneGroup {
 public:
  using Lane = SignatureLane<Real>;
  using Vectors = Simd<Real>;
  using Vec = typename Vectors::Vec;
  static constexpr Index width = Vectors::width;

  LaneGroup(WordTree<Real>& tree, std::span<const Lane> lanes)
      : tree_(tree), lanes_(lanes), d_(tree.shape().dimension), depth_(tree.shape().depth) {
    std::fill_n(letters_.begin(), tree.shape().prefix_length, Vec{});
    for (Index lane = 0; lane < std::ssize(lanes); ++lane) {
      steps_ = std::max(steps_, lanes[lane].steps);
      Index digits = lanes[lane].prefix;
      for (Index place = tree.shape().prefix_length - 1; place >= 0; --place, digits /= d_) {
        letters_[place][lane] = static_cast<Real>(digits % d_);
      }
    }
  }

  /// Returns whether the terms are finite.
  bool forward(Vec* terms) {
    std::fill_n(terms, tree_.level_start(depth_ + 1) + width, Vec{});
    advance(terms, depth_, 0, steps_);
    Vec spoiled{};
    for_each_block([&](Index local, const Places& places, Index done, Index count) KINEMA_INLINE {
      typename Vectors::Square square;
      std::array<Vec, 2> zeros{};  // Or NaN, for a term that is not finite.
#pragma GCC unroll 16
      for (Index row = 0; row < width; ++row) {
        square[row] = terms[local + row];
        zeros[row % 2] += square[row] * 0;
      }
      spoiled += zeros[0] + zeros[1];
      Vectors::transpose(square);
#pragma GCC unroll 16
      for (Index lane = 0; lane < width; ++lane) {
        if (places[lane] >= 0) {
          Vectors::store(lanes_[lane].signature + places[lane] + done, count, square[lane]);
        }
      }
    });
    return !Vectors::any(spoiled != Vec{});
  }

  void backward(Vec* cotangents) {
    // What a level's last block spills is overwritten by the next level.
    for_each_block([&](Index local, const Places& places, Index done, Index count) KINEMA_INLINE {
      typename Vectors::Square square;
#pragma GCC unroll 16
      for (Index lane = 0; lane < width; ++lane) {
        square[lane] = places[lane] < 0
                           ? Vec{}
                           : Vectors::load(lanes_[lane].cotangent + places[lane] + done, count);
      }
      Vectors::transpose(square);
#pragma GCC unroll 16
      for (Index row = 0; row < width; ++row) {
        cotangents[local + row] = square[row];
      }
    });
    const auto start = WordTree<Real>::allocate(tree_.level_start(depth_));
    std::fill_n(start.get(), tree_.level_start(depth_), Vec{});
    retreat(start.get(), cotangents, 0, steps_);
  }

 private:
  using Places = std::array<Index, width>;
  static constexpr Index checkpoints = 16;

  /// Calls `visit(local, places, done, count)` for each vector's worth of terms: where they lie
  /// among the tree's, where their level's share begins in each lane's signature (negative if the
  /// lane has none), and how many of that share come before and from here on.
  template <typename Visit>
  void for_each_block(Visit visit) const {
    Index prefixes = 1;
    for (Index place = 0; place < tree_.shape().prefix_length; ++place) {
      prefixes *= d_;
    }
    for (Index level = 1, start = 0, words = d_; level <= depth_;
         ++level, start += words, words *= d_) {
      const Index first = tree_.level_start(level);
      const Index count = tree_.level_start(level + 1) - first;
      const Index sharers = std::max<Index>(prefixes / words, 1);
      Places places;
      places.fill(-1);
      for (Index lane = 0; lane < std::ssize(lanes_); ++lane) {
        const Index prefix = lanes_[lane].prefix;
        if (sharers == 1) {
          places[lane] = start + prefix * count;
        } else if (prefix % sharers == 0) {
          places[lane] = start + prefix / sharers;
        }
      }
      for (Index done = 0; done < count; done += width) {
        visit(first + done, places, done, count - done);
      }
    }
  }

  /// How many of a lane's increments lie from `offset` to `end`. A lane that has ended stands
  /// still.
  [[nodiscard]] Index values_left(Index lane, Index offset, Index end) const {
    return lane < std::ssize(lanes_) ? std::min(end, lanes_[lane].steps * d_) - offset : 0;
  }

  /// Calls `visit(place, letter, the lanes whose prefix has that letter in that place)`.
  template <typename Visit>
  void for_each_prefix_letter(Visit visit) const {
    for (Index place = 0; place < tree_.shape().prefix_length; ++place) {
      for (Index letter = 0; letter < d_; ++letter) {
        const auto chosen = letters_[place] == Vectors::splat(static_cast<Real>(letter));
        if (Vectors::any(chosen)) {
          visit(place, letter, chosen);
        }
      }
    }
  }

  void load_increments(Index first, Index last) {
    Vec* z = tree_.increments();
    for (Index offset = first * d_; offset < last * d_; offset += width) {
      typename Vectors::Square square;
#pragma GCC unroll 16
      for (Index lane = 0; lane < width; ++lane) {
        square[lane] = Vec{};
        if (const Index count = values_left(lane, offset, last * d_); count > 0) {
          const Real* samples = lanes_[lane].samples + offset;
          square[lane] = Vectors::load(samples + d_, count) - Vectors::load(samples, count);
        }
      }
      Vectors::transpose(square);
#pragma GCC unroll 16
      for (Index row = 0; row < width; ++row) {
        z[offset - first * d_ + row] = square[row];
      }
    }
    const Index end = (last - first) * d_;
    for_each_prefix_letter([&](Index place, Index letter, auto chosen) {
      Vec* own = tree_.increments(place + 1);
      for (Index row = 0; row < end; row += d_) {
        own[row] = chosen ? z[row + letter] : own[row];
      }
    });
  }

  void add_increment_gradients(Index first, Index last) {
    Vec* gradients = tree_.increment_gradients();
    const Index end = (last - first) * d_;
    for_each_prefix_letter([&](Index place, Index letter, auto chosen) {
      const Vec* own = tree_.increment_gradients(place + 1);
      for (Index row = 0; row < end; row += d_) {
        gradients[row + letter] += chosen ? own[row] : Vec{};
      }
    });
    for (Index offset = first * d_; offset < last * d_; offset += width) {
      typename Vectors::Square square;
      std::copy_n(gradients + (offset - first * d_), width, square.begin());
      Vectors::transpose(square);
      for (Index lane = 0; lane < width; ++lane) {
        if (const Index count = values_left(lane, offset, last * d_); count > 0) {
          Real* target = lanes_[lane].increment_gradient + offset;
          Vectors::store(target, count, Vectors::load(target, count) + square[lane]);
        }
      }
    }
  }

  void advance(Vec* terms, Index depth, Index first, Index last) {
    // Chunks of equal length, since a short one costs nearly as much as the others.
    const Index chunks = depth == 0 ? 0 : (last - first + tree_.chunk() - 1) / tree_.chunk();
    for (Index chunk = 0, step = first, end = 0; chunk < chunks; ++chunk, step = end) {
      end = step + (last - step) / (chunks - chunk);
      load_increments(step, end);
      tree_.advance(terms, depth, end - step);
    }
  }

  /// Undoing steps would cancel digits, so the terms at each chunk's start are found again, from
  /// nested checkpoints: memory grows with the logarithm of the length.
  void retreat(const Vec* start, Vec* cotangents, Index first, Index last) {
    if (last - first <= tree_.chunk()) {
      load_increments(first, last);
      tree_.retreat(start, cotangents, last - first);
      return add_increment_gradients(first, last);
    }
    Index stride = tree_.chunk();
    while (stride * checkpoints < last - first) {
      stride *= checkpoints;
    }
    const Index size = tree_.level_start(depth_);
    const Index count = (last - first - 1) / stride;
    const auto saved = WordTree<Real>::allocate(count * size);
    const auto before = [&](Index part) {
      return part == 0 ? start : saved.get() + (part - 1) * size;
    };
    for (Index part = 0; part < count; ++part) {
      Vec* terms = saved.get() + part * size;
      std::copy_n(before(part), size, terms);
      advance(terms, depth_ - 1, first + part * stride, first + (part + 1) * stride);
    }
    for (Index part = count; part >= 0; --part) {
      const Index step = first + part * stride;
      retreat(before(part), cotangents, step, std::min(last, step + stride));
    }
  }

  std::array<Vec, max_signature_depth> letters_;  ///< Of each lane's prefix.
  WordTree<Real>& tree_;
  std::span<const Lane> lanes_;
  Index d_;
  Index depth_;
  Index steps_ = 0;  ///< Of the longest lane.
};

/// Calls `pass(group, room for its terms)` for each vector's worth of lanes.
template <typename Real, typename Pass>
void for_each_group(const SignatureShape& shape, std::span<const SignatureLane<Real>> lanes,
                    Pass pass) {
  WordTree<Real> tree(shape);
  // With room for a last, partly filled transposition.
  const auto terms =
      WordTree<Real>::allocate(tree.level_start(shape.depth + 1) + Simd<Real>::width);
  while (!lanes.empty()) {
    const auto count = std::min<std::size_t>(lanes.size(), Simd<Real>::width);
    pass(LaneGroup<Real>(tree, lanes.first(count)), terms.get());
    lanes = lanes.subspan(count);
  }
}

template <typename Real>
bool forward_lanes(const SignatureShape& shape, std::span<const SignatureLane<Real>> lanes) {
  bool finite = true;
  for_each_group(shape, lanes,
                 [&](auto&& group, auto* terms) { finite = group.forward(terms) && finite; });
  return finite;
}

template <typename Real>
void backward_lanes(const SignatureShape& shape, std::span<const SignatureLane<Real>> lanes) {
  for_each_group(shape, lanes, [](auto&& group, auto* cotangents) { group.backward(cotangents); });
}

template <typename Real>
constexpr SignatureKernels<Real> signature_kernels{
    .width = Simd<Real>::width,
    .forward = forward_lanes<Real>,
    .backward = backward_lanes<Real>,
};

}  // namespace

template <>
const SignatureKernels<float>& kernel_table<SignatureKernels<float>, compiled_for>() {
  return signature_kernels<float>;
}

template <>
const SignatureKernels<double>& kernel_table<SignatureKernels<double>, compiled_for>() {
  return signature_kernels<double>;
}

}  // namespace kinema::kernels
