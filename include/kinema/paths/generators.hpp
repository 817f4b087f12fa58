#pragma once

#include <complex>
#include <span>
#include <type_traits>
#include <vector>

#include "kinema/core/index.hpp"
#include "kinema/core/random.hpp"
#include "kinema/paths/group.hpp"

namespace kinema {

// Not `decltype(std::abs(...))`: GCC and Clang spell that differently in a function's symbol, so a
// program built with one could not link a library built with the other.
template <typename Scalar>
struct RealPart {
  using Type = Scalar;
};
template <typename Real>
struct RealPart<std::complex<Real>> {
  using Type = Real;
};

/// float for float and std::complex<float>; double likewise.
template <typename Scalar>
using RealOf = typename RealPart<std::remove_const_t<Scalar>>::Type;

struct GeneratorShape {
  static constexpr Index max_matrix_size = 2048;
  static constexpr Index max_entries = Index{1} << 28;

  Index channels;     ///< Independent developments of each path.
  Index dimension;    ///< d, the path's coordinates: a channel has one generator for each.
  Index matrix_size;  ///< m

  [[nodiscard]] Index entries() const { return channels * dimension * matrix_size * matrix_size; }
  /// Throws `InvalidInput` unless real or complex generators of this shape can serve the group.
  void validate(Group group, bool complex) const;
};

/// Projects a row-major array (channels, d, m, m) orthogonally onto the group's algebra, in place.
/// Throws `InvalidInput` for a bad shape, or an entry that is not finite.
template <typename Scalar>
void project_generators(Group group, GeneratorShape shape, std::span<Scalar> values);

/// The parameters θ of a development: matrices in a Lie algebra, as a row-major array
/// (channels, d, m, m). `Scalar` is float, double or a std::complex of either.
template <typename Scalar>
class Generators {
 public:
  /// Projects `values` orthogonally onto the group's algebra, so valid ones pass unchanged.
  Generators(Group group, GeneratorShape shape, std::span<const Scalar> values);

  /// Gaussian generators, scaled so that a step of unit length turns a vector by about `scale`
  /// radians whatever the matrix size.
  static Generators random(Group group, GeneratorShape shape, Random& random, double scale = 1.0);

  [[nodiscard]] Group group() const { return group_; }
  [[nodiscard]] const GeneratorShape& shape() const { return shape_; }
  [[nodiscard]] std::span<const Scalar> values() const { return values_; }

 private:
  Group group_;
  GeneratorShape shape_;
  std::vector<Scalar> values_;
};

}  // namespace kinema
