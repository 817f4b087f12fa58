#pragma once

#include <gmock/gmock.h>

#include <string>

#include "kinema/core/error.hpp"

namespace kinema::test {

/// Matches a callable that throws `Exception` with `words` in its message.
template <typename Exception = InvalidInput>
auto refused_with(const std::string& words) {
  return ::testing::ThrowsMessage<Exception>(::testing::HasSubstr(words));
}

}  // namespace kinema::test
