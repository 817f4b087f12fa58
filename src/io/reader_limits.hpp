#pragma once

#include <cstddef>
#include <string_view>

#include "kinema/core/index.hpp"
#include "kinema/core/require.hpp"

// Size limits on recordings. docs/formats.md lists them.
namespace kinema::internal {

constexpr std::size_t max_recording_bytes = 8'000'000'000;
constexpr std::size_t max_line_bytes = 8'000'000;
constexpr Index max_file_columns = 100'000;
constexpr Index max_file_motions = 1'000'000;
constexpr Index max_motion_columns = 10'000'000;  ///< Motions times columns, in one file.

inline void check_column_limit(Index column_count, std::string_view source_name) {
  require(column_count <= max_file_columns, "{} exceeds the limit of {} columns", source_name,
          max_file_columns);
}

inline void check_motion_limit(Index motion_count, Index column_count,
                               std::string_view source_name) {
  require(motion_count <= max_file_motions && motion_count * column_count <= max_motion_columns,
          "{} exceeds the limit of {} motions, or of {} columns in all its motions", source_name,
          max_file_motions, max_motion_columns);
}

}  // namespace kinema::internal
