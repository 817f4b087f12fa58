#include "primitives/learning/compressed_recording.hpp"

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <limits>
#include <optional>
#include <string_view>

#include "kinema/core/require.hpp"

namespace kinema::internal {
namespace {

constexpr std::string_view vlq_digits =
    "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/";
constexpr unsigned vlq_base = 32;  // A digit of at least this is followed by another.
constexpr char missing_code = '.';
constexpr std::size_t max_exact_level_count = 16;
// The step is at most 2^-bits of the range.
constexpr int value_bits = 14;
constexpr int time_bits = 24;

// A column's distinct values, or none if there are too many.
std::vector<double> find_exact_levels(const auto& values) {
  std::vector<double> levels;
  for (const double value : values) {
    if (!std::isnan(value) && !std::ranges::contains(levels, value)) {
      if (levels.size() == max_exact_level_count) {
        return {};
      }
      levels.push_back(value);
    }
  }
  return levels;
}

// Marks the rows on both sides of each switch, unless there are over `max_count`.
void mark_switches(const Matrix& values, Index column, Index max_count,
                   std::vector<bool>& is_kept) {
  std::vector<Index> rows;
  for (Index row = 0, previous = -1; row < values.rows(); ++row) {
    if (!std::isnan(values(row, column))) {
      if (previous >= 0 && values(row, column) != values(previous, column)) {
        rows.insert(rows.end(), {previous, row});
      }
      previous = row;
    }
  }
  if (std::ssize(rows) <= 2 * max_count) {
    for (const Index row : rows) {
      is_kept[row] = true;
    }
  }
}

// `count` evenly spaced rows. A column that is missing in one of them adds its next row, so that
// sensors that report in turn are all kept.
std::vector<Index> select_kept_rows(const Matrix& values, Index count) {
  std::vector<bool> is_kept(values.rows());
  const auto get_row = [&](Index index) { return index * (values.rows() - 1) / (count - 1); };
  for (Index index = 0; index < count; ++index) {
    is_kept[get_row(index)] = true;
    for (Index column = 0; column < values.cols(); ++column) {
      const Index end = std::min(get_row(index + 1), values.rows() - 1);
      Index row = get_row(index);
      while (row < end && std::isnan(values(row, column))) {
        ++row;
      }
      is_kept[row] = true;
    }
  }
  for (Index column = 0; column < values.cols(); ++column) {
    if (find_exact_levels(values.col(column)).size() > 1) {
      mark_switches(values, column, count / 8, is_kept);
    }
  }
  std::vector<Index> rows;
  for (Index row = 0; row < values.rows(); ++row) {
    if (is_kept[row]) {
      rows.push_back(row);
    }
  }
  return rows;
}

// Half of the range, which cannot overflow, and the minimum. Both skip NaN.
std::pair<double, double> measure_half_range(const Vector& values) {
  double minimum = std::numeric_limits<double>::max();
  double maximum = -minimum;
  for (const double value : values) {
    minimum = value < minimum ? value : minimum;
    maximum = value > maximum ? value : maximum;
  }
  return {std::max(maximum / 2 - minimum / 2, 0.0), minimum};
}

// The mean of a column over the rows from `rows.front()` to `rows.back()`, less that of its linear
// interpolant through `rows`. Empty if the column is missing in all, or jumps by over `max_error`.
std::optional<double> compute_interpolation_bias(const auto& values, std::span<const Index> rows,
                                                 double max_error) {
  double sum = 0;
  Index count = 0;
  for (std::size_t index = 1; index < rows.size(); ++index) {
    const Index first = rows[index - 1];
    const double slope =
        (values[rows[index]] - values[first]) / static_cast<double>(rows[index] - first);
    for (Index row = first; row < rows[index]; ++row) {
      const double error = values[row] - values[first] - slope * static_cast<double>(row - first);
      if (std::abs(error) > max_error) {
        return std::nullopt;
      }
      if (!std::isnan(error)) {
        sum += error;
        ++count;
      }
    }
  }
  return count > 0 ? std::optional(sum / static_cast<double>(count)) : std::nullopt;
}

// Subsampling keeps the size of the noise, but a fit would average over fewer values. So each block
// of `kept` values, which are those of `rows`, is shifted to the mean of all rows in its span.
void restore_local_means(Vector& kept, const auto& values, std::span<const Index> rows) {
  constexpr Index block_size = 4;
  const double max_error = measure_half_range(kept).first / 5;
  for (Index first = 0; first + 1 < kept.size(); first += block_size) {
    const Index size = std::min(block_size + 1, kept.size() - first);
    const double bias =
        compute_interpolation_bias(values, rows.subspan(first, size), max_error).value_or(0);
    // The blocks share their ends.
    kept.segment(first, size).array() += bias;
    kept[first] -= first > 0 ? bias / 2 : 0;
    kept[first + size - 1] -= first + size < kept.size() ? bias / 2 : 0;
  }
}

void append_vlq(std::string& codes, std::int64_t number) {
  auto bits = 2 * static_cast<std::uint64_t>(std::abs(number)) + (number < 0 ? 1 : 0);
  for (; bits >= vlq_base; bits /= vlq_base) {
    codes.push_back(vlq_digits[vlq_base + bits % vlq_base]);
  }
  codes.push_back(vlq_digits[bits]);
}

// Removes one number from the front of `codes`.
double consume_vlq(std::string_view& codes) {
  constexpr std::uint64_t max_weight = std::uint64_t{1} << 40U;
  std::uint64_t bits = 0;
  for (std::uint64_t weight = 1;; weight *= vlq_base) {
    const std::size_t digit = codes.empty() ? std::string_view::npos : vlq_digits.find(codes[0]);
    require(digit != std::string_view::npos && weight <= max_weight,
            "training_state has codes that are not Base64 VLQ");
    codes.remove_prefix(1);
    bits += weight * (digit % vlq_base);
    if (digit < vlq_base) {
      const auto magnitude = static_cast<double>(bits >> 1U);
      return bits % 2 == 0 ? magnitude : -magnitude;
    }
  }
}

// The step is a power of two and the origin a multiple of it, so quantised values stay as they are.
CompressedColumn encode_column(const Vector& values, const std::vector<double>& levels, int bits,
                               double min_step) {
  CompressedColumn column{Vector::Map(levels.data(), std::ssize(levels))};
  if (const auto [half_range, minimum] = measure_half_range(values);
      levels.empty() && half_range > 0) {
    column.step = std::max(std::ldexp(1, std::ilogb(half_range) + 1 - bits), min_step);
    column.origin = column.step * std::round(minimum / column.step);
  } else if (levels.empty()) {
    column.origin = minimum;
    column.step = 1;
  }
  std::int64_t previous = 0;
  std::int64_t difference = 0;
  for (const double value : values) {
    if (std::isnan(value)) {
      column.codes.push_back(missing_code);
      continue;
    }
    const std::int64_t code = levels.empty()
                                  ? std::llrint(value / column.step - column.origin / column.step)
                                  : std::ranges::find(levels, value) - levels.begin();
    append_vlq(column.codes, code - previous - difference);
    difference = code - previous;
    previous = code;
  }
  return column;
}

Vector decode_column(const CompressedColumn& column) {
  std::vector<double> values;
  double code = 0;
  double difference = 0;
  for (std::string_view codes = column.codes; !codes.empty();) {
    if (codes[0] == missing_code) {
      codes.remove_prefix(1);
      values.push_back(std::numeric_limits<double>::quiet_NaN());
      continue;
    }
    difference += consume_vlq(codes);
    code += difference;
    const auto level_count = static_cast<double>(column.levels.size());
    require(level_count == 0 || (code >= 0 && code < level_count),
            "training_state has the code {} for a column of {} levels", code, level_count);
    values.push_back(level_count > 0 ? column.levels[static_cast<Index>(code)]
                                     : column.origin + code * column.step);
  }
  return Vector::Map(values.data(), std::ssize(values));
}

}  // namespace

CompressedRecording compress_recording(const Trajectory& recording, Index max_length) {
  // The margin leaves room for the rows that an earlier compression added.
  const bool is_subsampled = 2 * recording.length() > 3 * max_length;
  const std::vector<Index> rows =
      select_kept_rows(recording.values, is_subsampled ? max_length : recording.length());
  constexpr double smallest_step = std::numeric_limits<double>::min();
  CompressedRecording result{
      recording.duration(),
      encode_column(normalize_times(recording)(rows), {}, time_bits, smallest_step),
      {},
      recording.is_timed};
  for (const auto& values : recording.values.colwise()) {
    Vector kept = values(rows);
    // Encoder counts must stay integers for their wrapping to be detected.
    const bool is_count = std::ranges::all_of(
        kept, [](double value) { return std::isnan(value) || value == std::floor(value); });
    const std::vector<double> levels = find_exact_levels(kept);
    if (is_subsampled && levels.empty()) {
      restore_local_means(kept, values, rows);
    }
    result.columns.push_back(encode_column(kept, levels, value_bits, is_count ? 1 : smallest_step));
  }
  return result;
}

Trajectory decompress_recording(const CompressedRecording& recording) {
  Trajectory result{
      recording.duration * decode_column(recording.times), {}, {}, recording.is_timed};
  result.values.resize(result.times.size(), std::ssize(recording.columns));
  for (Index column = 0; column < result.values.cols(); ++column) {
    const Vector values = decode_column(recording.columns[column]);
    require(values.size() == result.times.size(),
            "training_state has a recording with {} times, but {} values in column {}",
            result.times.size(), values.size(), column);
    result.values.col(column) = values;
  }
  return result;
}

}  // namespace kinema::internal
