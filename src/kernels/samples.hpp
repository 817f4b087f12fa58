#pragma once

#include "kinema/core/index.hpp"

namespace kinema::kernels {

/// A path (samples, d) as rows of [time,] values [, lagging values]. With a lag there are
/// 2·samples − 1 rows, and row r has the samples ⌈r/2⌉ and ⌊r/2⌋.
struct SampleRows {
  Index samples;
  Index dimension;
  bool time;
  bool lag;
};

/// Passes over samples that do little but read or move them.
template <typename Real>
struct SampleKernels {
  bool (*all_finite)(const Real* values, Index count);
  /// `times` has one for each sample. A row between two samples lies halfway in time.
  void (*spread)(const SampleRows&, const Real* times, const Real* samples, Real* rows);
  /// The adjoint of `spread` in the samples.
  void (*collect)(const SampleRows&, const Real* rows, Real* samples);
};

}  // namespace kinema::kernels
