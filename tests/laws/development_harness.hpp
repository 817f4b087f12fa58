#pragma once

#include <Eigen/Core>
#include <complex>
#include <vector>

#include "kinema/core/matrix.hpp"
#include "kinema/paths/development.hpp"

// Runs developments of any scalar type from one set of double-precision complex matrices, beside an
// oracle built on Eigen's matrix exponential.

namespace kinema::test {

using Square = Eigen::MatrixXcd;
/// Flat, in the order of the library's arrays.
using Squares = std::vector<Square>;
using Paths = std::vector<Matrix>;

struct Layer {
  Group group;
  bool single_precision;
  bool complex;
  GeneratorShape shape;
  Squares generators;  ///< Exactly representable in float.

  static Layer random(Group group, bool single_precision, GeneratorShape shape, Random& random,
                      bool complex = false);

  struct Gradients {
    Squares generators;
    Paths paths;  ///< Padded to the longest.
  };

  [[nodiscard]] Squares develop(const Paths& paths, Output output = Output::last) const;
  [[nodiscard]] Gradients gradients(const Paths& paths, Output output,
                                    const Squares& cotangents) const;
  [[nodiscard]] Squares oracle(const Paths& paths, Output output = Output::last) const;
  /// The generators as the library projects them.
  [[nodiscard]] Squares projected() const;
};

/// A random walk with steps of about `step` in length, exactly representable in float.
Matrix random_path(Index length, Index dimension, double step, Random& random);
Squares random_squares(Index count, Index size, bool complex, Random& random);

/// The largest Frobenius distance between counterparts, each relative to the expected matrix.
double relative_error(const Squares& actual, const Squares& expected);
/// How far a matrix is from the equations that define the group.
double distance_from_group(Group group, const Square& z);
Square product(const Square& a, const Square& b);

}  // namespace kinema::test
