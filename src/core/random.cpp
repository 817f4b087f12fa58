#include "kinema/core/random.hpp"

#include <array>
#include <cmath>

namespace kinema {
namespace {

double compute_density(double x) {
  return std::exp(-x * x / 2);
}

// Layers of equal area that cover the right half of the density. The lowest one includes the tail.
struct Ziggurat {
  static constexpr unsigned layers = 256;
  static constexpr double tail = 3.6541528853610088;
  static constexpr double area = 4.928673233974658e-3;

  Ziggurat() {
    widths[0] = area / compute_density(tail);
    widths[1] = tail;
    for (unsigned layer = 2; layer < layers; ++layer) {
      const double below = widths[layer - 1];
      widths[layer] = std::sqrt(-2 * std::log(compute_density(below) + area / below));
    }
  }

  std::array<double, layers + 1> widths{};
};

// Marsaglia's method for a normal draw beyond `start`.
double draw_tail(double start, Random& random) {
  while (true) {
    const double excess = -std::log(1 - random.uniform()) / start;
    if (-2 * std::log(1 - random.uniform()) > excess * excess) {
      return start + excess;
    }
  }
}

}  // namespace

// SplitMix64, by Steele, Lea and Flood. A draw from the standard's Mersenne Twister takes several
// times as long, and so does seeding it.
inline std::uint64_t Random::next_bits() {
  std::uint64_t bits = state_ += 0x9e3779b97f4a7c15U;
  bits = (bits ^ (bits >> 30U)) * 0xbf58476d1ce4e5b9U;
  bits = (bits ^ (bits >> 27U)) * 0x94d049bb133111ebU;
  return bits ^ (bits >> 31U);
}

double Random::uniform() {
  return static_cast<double>(next_bits() >> 11U) * 0x1p-53;
}

Index Random::below(Index count) {
  return static_cast<Index>(uniform() * static_cast<double>(count));
}

double Random::normal() {
  double draw = 0;
  fill_normal({&draw, 1});
  return draw;
}

// Marsaglia and Tsang's ziggurat. The layer and the offset in it come from different bits.
void Random::fill_normal(std::span<double> draws) {
  static const Ziggurat ziggurat;
  for (double& draw : draws) {
    while (true) {
      const std::uint64_t bits = next_bits();
      const std::uint64_t layer = bits % Ziggurat::layers;
      const double width = ziggurat.widths[layer];
      const double above = ziggurat.widths[layer + 1];
      draw = (static_cast<double>(bits >> 11U) * 0x1p-52 - 1) * width;
      if (std::abs(draw) < above) [[likely]] {
        break;
      }
      if (layer == 0) {
        draw = std::copysign(draw_tail(Ziggurat::tail, *this), draw);
        break;
      }
      if (std::lerp(compute_density(width), compute_density(above), uniform()) <
          compute_density(draw)) {
        break;
      }
    }
  }
}

}  // namespace kinema
