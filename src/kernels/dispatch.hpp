#pragma once

#include "kinema/core/instruction_set.hpp"

namespace kinema::kernels {

/// A `Table` is a struct of function pointers over plain data. The source that implements it is
/// compiled once for each instruction set, and ends with
///
///     template <>
///     const Table& kernel_table<Table, compiled_for>() { ... }
///
/// These functions are the only symbols that leave a wide build.
template <typename Table, InstructionSet>
const Table& kernel_table();

#ifdef KINEMA_INSTRUCTION_SET
constexpr InstructionSet compiled_for = InstructionSet::KINEMA_INSTRUCTION_SET;
#else
template <typename Table, InstructionSet candidate, InstructionSet... others>
const Table& select_kernel_table() {
  if constexpr (sizeof...(others) > 0) {
    if (instruction_set() != candidate) {
      return select_kernel_table<Table, others...>();
    }
  }
  return kernel_table<Table, candidate>();
}

/// The kernels for the instruction set in use.
template <typename Table>
const Table& active() {
  using enum InstructionSet;
  return select_kernel_table<Table, KINEMA_INSTRUCTION_SETS>();
}
#endif

}  // namespace kinema::kernels
