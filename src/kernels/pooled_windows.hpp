#pragma once

#include <span>

#include "kinema/core/index.hpp"

namespace kinema::kernels {

/// Developments in so(3) of one path over sliding windows, for channels that share their windows.
struct WindowBank {
  static constexpr Index channels = 16;
  /// The size of an array (row, column, channel) of the rotations' entries.
  static constexpr Index entries = 9 * channels;

  Index width;              ///< Steps per window.
  Index coordinate_count;   ///< Of the path.
  const float* generators;  ///< Rotation vectors, (coordinate, 3, channel).
  /// (3, `entries`): a gain and an offset that map each entry to its response, and a threshold on
  /// the response. If null, the response is the entry, and only `mean` and `max` are computed.
  const float* calibration = nullptr;
};

/// Statistics of each response over the windows, each an array of `WindowBank::entries` values.
/// Null pointers are skipped. `WindowFeatures::Pooling` has the definitions.
struct PooledResponses {
  double* mean = nullptr;
  double* max = nullptr;
  double* excess = nullptr;
  double* crossing_rate = nullptr;
  double* argmax_rate = nullptr;
};

struct PooledWindowKernels {
  /// `increments` is (step, coordinate), with at least `bank.width` steps.
  void (*pool)(const WindowBank& bank, std::span<const float> increments,
               const PooledResponses& outputs);
};

}  // namespace kinema::kernels
