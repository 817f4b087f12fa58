#pragma once

#include <cstdint>

#include "kinema/paths/development.hpp"

// The development on an NVIDIA GPU, in a build with -DKINEMA_CUDA=ON.

namespace kinema {

/// The largest real matrices that the kernels take on a device, as its shared memory allows. It is
/// 0 if the build has no code for the device's compute capability.
Index get_max_device_matrix_size(int device, bool single_precision);

/// Arrays are in the device's memory, row-major, and shaped as for `develop`. Calls only queue work
/// on the stream, so they cannot report bad values: a generator that is not finite, an overflow or
/// a length out of range leaves results that are not finite.
struct DeviceDevelopment {
  /// A complex matrix counts as twice its size.
  static constexpr Index max_real_size = 64;

  Group group;
  GeneratorShape shape;
  bool complex;
  bool single_precision;
  Index batch;
  Index length;
  Output output = Output::last;

  const void* paths = nullptr;
  const void* generators = nullptr;       ///< Projected onto the algebra on the device.
  const std::int64_t* lengths = nullptr;  ///< Optional.
  int device = 0;
  void* stream = nullptr;   ///< A cudaStream_t.
  bool increments = false;  ///< Whether `paths` is an `IncrementBatch`'s array.
  /// Whether the channels' parts of the paths' gradient are added in a fixed order, and not
  /// atomically. That takes a copy of the gradient for each channel.
  bool deterministic = false;

  /// The working memory that a pass needs, aligned to 16 bytes, until the stream has run it.
  [[nodiscard]] Index workspace_bytes(bool backward) const;

  /// Both throw `InvalidInput` for a bad shape, and `Error` where CUDA refuses a call.
  void forward(void* developments, void* workspace) const;
  /// A gradient that is null is not computed.
  void backward(const void* developments, const void* cotangents, void* path_gradient,
                void* generator_gradient, void* workspace) const;
};

}  // namespace kinema
