#pragma once

#include <span>

#include "planning/combining/operand.hpp"

namespace kinema::internal {

/// Adds the obstacles of `model` to `operands`, and narrows their limits to its own. `columns` and
/// `coordinates` have those of `model` for each of the result's.
void merge_requirements(const ProMP& model, std::span<const Index> columns,
                        std::span<const Index> coordinates, OperandSet& operands);

/// `restore_requirements`; but if the limits on derivatives would change the path noticeably, the
/// model is slowed down uniformly instead.
ProMP restore_requirements_or_slow_down(ProMP model);

}  // namespace kinema::internal
