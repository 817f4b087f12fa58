#pragma once

#include "core/spans.hpp"
#include "kernels/algebra.hpp"
#include "kinema/primitives/basis.hpp"

namespace kinema::internal {

/// Writes the position, velocity and acceleration of `weights` to `state`, (3, coordinate), without
/// allocating. `workspace` is (3, basis function).
inline void evaluate_state(const Basis& basis, const PhaseState& phase, const Matrix& weights,
                           Matrix& state, Matrix& workspace) noexcept {
  basis.evaluate_into(phase, as_span(workspace.row(0)), as_span(workspace.row(1)),
                      as_span(workspace.row(2)));
  kernels::write_thin_product_transposed(state, workspace, weights);
}

}  // namespace kinema::internal
