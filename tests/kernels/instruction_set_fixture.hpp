#pragma once

#include <gtest/gtest.h>

#include "kinema/core/instruction_set.hpp"

namespace kinema::kernels {

/// A fixture that dispatches to the instruction set in the test's parameter.
class InstructionSetTest : public ::testing::TestWithParam<InstructionSet> {
  void SetUp() override { set_instruction_set(GetParam()); }
  void TearDown() override { set_instruction_set(supported_instruction_sets().back()); }
};

}  // namespace kinema::kernels
