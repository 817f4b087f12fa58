#pragma once

#include "kernels/portable.hpp"

namespace kinema::kernels {

/// Arithmetic on matrices X + εX′ with ε² = 0. Any polynomial code run on A + εU gives its exact
/// derivative at A in the direction U, so the exponential is written only once.
template <typename Algebra>
class DualAlgebra {
 public:
  using Real = typename Algebra::Real;
  using S = typename Algebra::S;
  using Vec = typename Algebra::Vec;

  struct Matrix {
    typename Algebra::Matrix value;
    typename Algebra::Matrix tangent;
  };

  KINEMA_PORTABLE explicit DualAlgebra(const Algebra& base) : base_(base) {}

  [[nodiscard]] KINEMA_PORTABLE Matrix matrix() const { return {base_.matrix(), base_.matrix()}; }
  [[nodiscard]] KINEMA_PORTABLE Vec squared_norm(const Matrix& a) const {
    return base_.squared_norm(a.value);
  }
  KINEMA_PORTABLE void add_identity(Matrix& a, Vec scale) const {
    base_.add_identity(a.value, scale);
  }

  /// `formula` must be linear.
  template <typename Formula, typename... Inputs>
  KINEMA_PORTABLE KINEMA_INLINE void combine(Matrix& out, Formula formula,
                                             const Inputs&... inputs) const {
    base_.combine(out.value, formula, inputs.value...);
    base_.combine(out.tangent, formula, inputs.tangent...);
  }

  KINEMA_PORTABLE void multiply(Matrix& out, const Matrix& a, const Matrix& b) const {
    product(out, a, b, 0, nullptr, nullptr);
  }
  KINEMA_PORTABLE void multiply_add(Matrix& out, const Matrix& a, const Matrix& b, Real weight,
                                    const Matrix& addend) const {
    product(out, a, b, weight, addend.value, addend.tangent);
  }
  KINEMA_PORTABLE void square(Matrix& out, const Matrix& a) const { multiply(out, a, a); }

 private:
  KINEMA_APART void product(Matrix& out, const Matrix& a, const Matrix& b, Real weight,
                            const Vec* value_addend, const Vec* tangent_addend) const {
    base_.multiply_add(out.value, a.value, b.value, weight, value_addend);
    base_.multiply_add(out.tangent, a.value, b.tangent, weight, tangent_addend);
    base_.multiply_add(out.tangent, a.tangent, b.value, 1, out.tangent);
  }

  Algebra base_;
};

}  // namespace kinema::kernels
