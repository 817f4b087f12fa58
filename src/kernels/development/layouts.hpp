#pragma once

#include "kernels/development/algebra.hpp"
#include "kernels/development/lane_layout.hpp"
#include "kernels/development/row_layout.hpp"

namespace kinema::kernels {

/// Calls `visit(algebra)` with the layout that the channel selects, specialised for its size.
template <typename Real, typename Visit>
void with_algebra(const Channel<Real>& channel, std::pmr::memory_resource& scratch, Visit visit) {
  const auto use = [&]<typename Storage>(std::type_identity<Storage> /*layout*/) {
    const Algebra<Storage> algebra(channel, scratch);
    visit(algebra);
  };
  if (channel.layout == Layout::rows) {
    return use(std::type_identity<RowLayout<Real>>{});
  }
  // Each fixed size costs compile time, so the larger ones exist only where they gain most.
  constexpr bool is_avx2_float = vector_bytes == 32 && std::is_same_v<Real, float>;
  switch (channel.size) {
    case 1:
      return use(std::type_identity<LaneLayout<Real, 1>>{});
    case 2:
      return use(std::type_identity<LaneLayout<Real, 2>>{});
    case 3:
      return use(std::type_identity<LaneLayout<Real, 3>>{});
    case 4:
      return use(std::type_identity<LaneLayout<Real, 4>>{});
    case 5:
      return use(std::type_identity<LaneLayout<Real, 5>>{});
    case 8:
      return use(
          std::type_identity<LaneLayout<Real, is_avx2_float || vector_registers == 32 ? 8 : 0>>{});
    case 9:
      return use(std::type_identity<LaneLayout<Real, is_avx2_float ? 9 : 0>>{});
    case 10:
      return use(std::type_identity<LaneLayout<Real, is_avx2_float ? 10 : 0>>{});
    default:
      return use(std::type_identity<LaneLayout<Real>>{});
  }
}

}  // namespace kinema::kernels
