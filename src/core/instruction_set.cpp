#include "kinema/core/instruction_set.hpp"

#include <algorithm>
#include <array>
#include <atomic>
#include <functional>

#include "kinema/core/require.hpp"
#include "kinema/core/text.hpp"

namespace kinema {
namespace {

bool is_supported_by_cpu(InstructionSet instruction_set) {
#ifdef __x86_64__
  __builtin_cpu_init();
  const bool has_avx2 = __builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma");
  if (instruction_set == InstructionSet::avx2) {
    return has_avx2;
  }
  if (instruction_set == InstructionSet::avx512) {
    return has_avx2 && __builtin_cpu_supports("avx512f") && __builtin_cpu_supports("avx512dq") &&
           __builtin_cpu_supports("avx512vl") && __builtin_cpu_supports("avx512bw");
  }
#endif
  return instruction_set == InstructionSet::baseline;
}

std::atomic<InstructionSet>& get_selection() {
  static std::atomic<InstructionSet> selection{supported_instruction_sets().back()};
  return selection;
}

}  // namespace

std::string_view to_string(InstructionSet instruction_set) {
  constexpr std::array names{"baseline", "avx2", "avx512"};
  return names.at(static_cast<std::size_t>(instruction_set));
}

std::vector<InstructionSet> supported_instruction_sets() {
  using enum InstructionSet;
  std::vector supported{KINEMA_INSTRUCTION_SETS};
  std::erase_if(supported, std::not_fn(is_supported_by_cpu));
  require(!supported.empty(),
          "this build has kernels for another CPU only; build it again with KINEMA_NATIVE=OFF");
  return supported;
}

InstructionSet parse_instruction_set(std::string_view name) {
  std::vector<std::string> names;
  for (const InstructionSet supported : supported_instruction_sets()) {
    if (names.emplace_back(to_string(supported)) == name) {
      return supported;
    }
  }
  fail("the instruction set must be one of {}, not '{}'", join(names), name);
}

InstructionSet instruction_set() {
  return get_selection().load(std::memory_order_relaxed);
}

void set_instruction_set(InstructionSet instruction_set) {
  require(std::ranges::count(supported_instruction_sets(), instruction_set) > 0,
          "this CPU or build cannot run the {} kernels", to_string(instruction_set));
  get_selection() = instruction_set;
}

}  // namespace kinema
