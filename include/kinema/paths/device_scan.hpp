#pragma once

#include <cstdint>

#include "kinema/paths/scan.hpp"

namespace kinema {

/// `scan_exponentials` on an NVIDIA GPU, in a build with -DKINEMA_CUDA=ON, for blocks up to
/// `get_max_device_matrix_size`. Arrays are in the device's memory. Calls only queue work on the
/// stream, so an overflow or a length out of range gives results that are not finite, and no error.
/// Results do not depend on the order of the threads.
struct DeviceScan {
  ScanShape shape;
  bool single_precision;
  const void* elements = nullptr;
  const void* inputs = nullptr;
  const void* initial_state = nullptr;
  const std::int64_t* lengths = nullptr;  ///< Optional.
  int device = 0;
  void* stream = nullptr;  ///< A cudaStream_t.

  /// The working memory that either pass needs until the stream has run it.
  [[nodiscard]] Index get_workspace_bytes() const;

  /// Both throw `InvalidInput` for a bad shape, and `Error` where CUDA refuses a call.
  void forward(void* states, void* workspace) const;
  void backward(const void* states, const void* cotangents, void* element_gradient,
                void* input_gradient, void* initial_state_gradient, void* workspace) const;
};

}  // namespace kinema
