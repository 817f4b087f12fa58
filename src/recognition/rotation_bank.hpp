#pragma once

#include <algorithm>

#include "kernels/dispatch.hpp"
#include "kernels/pooled_windows.hpp"
#include "kinema/core/matrix.hpp"

namespace kinema::recognition {

/// (time, coordinate), in the precision of the window kernel.
using FloatPath = Eigen::Matrix<float, Eigen::Dynamic, Eigen::Dynamic, Eigen::RowMajor>;

/// Sixteen so(3) developments of one path. The channels fill one SIMD register, so a single short
/// path is several times faster than with `develop`.
class RotationBank {
 public:
  static constexpr Index channels = kernels::WindowBank::channels;
  static constexpr Index entries = kernels::WindowBank::entries;
  /// (row, column, channel)
  using Entries = Eigen::Matrix<double, 1, entries>;

  /// One row for each channel, with a rotation vector for each coordinate of the path.
  explicit RotationBank(const MatrixView& generators)
      : generators_(generators.transpose().cast<float>()) {}

  /// The developments of the whole path, which must have at least 2 samples.
  [[nodiscard]] Entries develop_path(const FloatPath& path) const {
    return develop_windows(path, 1, path.rows() - 1);
  }
  /// The mean developments over all windows of `width` steps of `stride` samples.
  [[nodiscard]] Entries develop_windows(const FloatPath& path, Index stride, Index width) const {
    const Index last = path.rows() - 1;
    FloatPath increments((last + stride - 1) / stride, path.cols());
    for (Index step = 0; step < increments.rows(); ++step) {
      increments.row(step) =
          path.row(std::min((step + 1) * stride, last)) - path.row(step * stride);
    }
    Entries means;
    kernels::active<kernels::PooledWindowKernels>().pool(
        {width, path.cols(), generators_.data()},
        {increments.data(), static_cast<std::size_t>(increments.size())}, {.mean = means.data()});
    return means;
  }

 private:
  FloatPath generators_;  ///< (3 · coordinate + axis, channel)
};

}  // namespace kinema::recognition
