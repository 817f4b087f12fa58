#pragma once

#include <array>

#include "kinema/core/index.hpp"

namespace kinema::kernels {

constexpr Index max_signature_depth = 32;

/// Where levels 1 to N lie in a flat signature. Within a level, a word's place is the number whose
/// digits in base d are its letters.
class Levels {
 public:
  Levels(Index dimension, Index depth) : depth_(depth) {
    for (Index level = 1; level <= depth; ++level) {
      start_[level + 1] = (start_[level] + 1) * dimension;
    }
  }

  [[nodiscard]] Index dimension() const { return start_[2]; }
  [[nodiscard]] Index depth() const { return depth_; }
  [[nodiscard]] Index size() const { return start_[depth_ + 1]; }
  [[nodiscard]] Index start(Index level) const { return start_[level]; }
  /// dˡ. Level 0 has the empty word, which is not stored.
  [[nodiscard]] Index words(Index level) const {
    return level == 0 ? 1 : start_[level + 1] - start_[level];
  }

 private:
  Index depth_;
  std::array<Index, max_signature_depth + 2> start_{};
};

}  // namespace kinema::kernels
