#pragma once

#include <string_view>
#include <vector>

namespace kinema {

/// The builds of the kernels. `baseline` uses 128-bit vectors: SSE2 or NEON.
enum class InstructionSet { baseline, avx2, avx512 };

std::string_view to_string(InstructionSet instruction_set);

/// Those that this CPU can run, the widest last.
std::vector<InstructionSet> supported_instruction_sets();

/// Throws `InvalidInput`, with the valid names, unless `name` is that of a supported one.
InstructionSet parse_instruction_set(std::string_view name);

/// The one in use: the widest, unless `set_instruction_set` chose another.
InstructionSet instruction_set();

/// For tests and benchmarks. Throws `InvalidInput` if this CPU cannot run it.
void set_instruction_set(InstructionSet instruction_set);

}  // namespace kinema
