#pragma once

#include <cstdint>
#include <span>
#include <utility>

#include "kinema/core/index.hpp"

namespace kinema {

/// Seeded random numbers. The C++ standard leaves its distributions' output open, so they are
/// defined here, and a seed gives the same draws with every standard library.
class Random {
 public:
  explicit Random(std::uint64_t seed) : state_(seed) {}

  /// Uniform on [0, 1).
  double uniform();
  /// Uniform on 0, ..., `count` - 1.
  Index below(Index count);
  /// Standard normal.
  double normal();
  /// As many calls of `normal`.
  void fill_normal(std::span<double> draws);

  template <typename Item>
  void shuffle(std::span<Item> items) {
    for (Index last = std::ssize(items) - 1; last > 0; --last) {
      std::swap(items[last], items[below(last + 1)]);
    }
  }

 private:
  std::uint64_t next_bits();

  std::uint64_t state_;
};

}  // namespace kinema
