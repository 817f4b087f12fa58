#pragma once

#include <cmath>
#include <numbers>

#include "kinema/core/trajectory.hpp"

namespace kinema::test {

/// The curve (s, `height` · sin πs) for s from 0 to `end`, at s = `end` · time^`exponent`.
inline Trajectory make_arc(double height, Index length = 30, double end = 1, double exponent = 1) {
  Trajectory arc = Trajectory::evenly_spaced(Matrix(length, 2));
  for (Index row = 0; row < length; ++row) {
    const double phase = end * std::pow(arc.times[row], exponent);
    arc.values.row(row) << phase, height * std::sin(std::numbers::pi * phase);
  }
  return arc;
}

}  // namespace kinema::test
