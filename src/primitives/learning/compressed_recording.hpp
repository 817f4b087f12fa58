#pragma once

#include <string>
#include <vector>

#include "kinema/core/trajectory.hpp"

// A lossy copy of a recording, from which a fit makes the same choices and nearly the same model.
// docs/formats.md defines the encoding.
namespace kinema::internal {

/// A value is `levels`[q] if there are levels, and otherwise `origin` + q · `step`.
struct CompressedColumn {
  Vector levels{};
  double origin = 0;
  double step = 0;
  std::string codes{};  ///< The second differences of q in Base64 VLQ, with a dot for NaN.
};

struct CompressedRecording {
  double duration;
  CompressedColumn times;  ///< As fractions of the duration.
  std::vector<CompressedColumn> columns;
  bool is_timed = true;
};

/// Keeps about `max_length` rows, each switch of a column with few levels, and the local means.
/// Compressing a decompressed recording again loses nothing more, unless its columns have values in
/// different rows.
CompressedRecording compress_recording(const Trajectory& recording, Index max_length);

/// Throws `InvalidInput` if the codes are malformed.
Trajectory decompress_recording(const CompressedRecording& recording);

}  // namespace kinema::internal
