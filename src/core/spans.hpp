#pragma once

#include <span>

#include "kinema/core/matrix.hpp"

namespace kinema {

/// The numbers of a vector, or of a row of a matrix.
template <typename Numbers>
auto as_span(Numbers&& numbers) noexcept {
  return std::span(numbers.data(), static_cast<std::size_t>(numbers.size()));
}

}  // namespace kinema
