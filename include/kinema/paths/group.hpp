#pragma once

#include <string_view>

namespace kinema {

/// A matrix Lie group, named by its algebra of m × m matrices A.
enum class Group {
  so,          ///< Aᵀ = −A. Real.
  u,           ///< Aᴴ = −A. Complex.
  su,          ///< Aᴴ = −A and trace 0. Complex.
  sp,          ///< AᵀJ + JA = 0 with J = [[0, I], [−I, 0]]. Real, m even.
  se,          ///< A skew block, a translation column and a zero last row. Real.
  hyperbolic,  ///< AᵀG + GA = 0 with G = diag(1, ..., 1, −1). Real.
  sl,          ///< Trace 0. Real or complex.
  gl,          ///< Any matrix. Real or complex.
};

std::string_view to_string(Group group);

/// The inverse of `to_string`, in any letter case. Throws `InvalidInput` with the valid names.
Group parse_group(std::string_view name);

/// Whether the group has no real form here, so that its generators must be complex.
constexpr bool is_complex(Group group) {
  return group == Group::u || group == Group::su;
}

/// A compact group's elements have orthonormal columns, so a development cannot overflow.
constexpr bool is_compact(Group group) {
  return group == Group::so || is_complex(group);
}

}  // namespace kinema
