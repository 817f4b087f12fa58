#include <algorithm>
#include <array>
#include <bit>
#include <cmath>
#include <cstdint>
#include <cstring>
#include <ranges>
#include <utility>

#include "io/formats/formats.hpp"
#include "io/formats/npy_marker.hpp"
#include "io/reader_limits.hpp"
#include "io/table/check.hpp"
#include "io/table/table.hpp"
#include "io/text.hpp"
#include "kinema/core/require.hpp"
#include "kinema/io/npy_writer.hpp"

namespace kinema::internal {
namespace {

constexpr bool is_little_endian = std::endian::native == std::endian::little;

template <typename Number>
double decode_element(const char* bytes, bool swap_bytes) {
  std::array<char, sizeof(Number)> copy{};
  std::memcpy(copy.data(), bytes, copy.size());
  if (swap_bytes) {
    std::ranges::reverse(copy);
  }
  return static_cast<double>(std::bit_cast<Number>(copy));
}

// Converts `count` elements that are `stride` elements apart.
template <typename Number>
void decode_elements(const char* bytes, Index stride, Index count, bool swap_bytes,
                     double* output) {
  constexpr Index size = sizeof(Number);
  const bool is_native = stride == 1 && !swap_bytes;  // The first loop vectorises.
  for (Index index = 0; is_native && index < count; ++index) {
    output[index] = decode_element<Number>(bytes + index * size, false);
  }
  for (Index index = 0; !is_native && index < count; ++index) {
    output[index] = decode_element<Number>(bytes + index * stride * size, swap_bytes);
  }
}

struct NpyType {
  std::string_view code;
  Index size;
  decltype(&decode_elements<double>) decode;
};

template <typename Number>
constexpr NpyType make_npy_type(std::string_view code) {
  return {code, sizeof(Number), decode_elements<Number>};
}

constexpr std::array npy_types{
    make_npy_type<long double>("f16"),  make_npy_type<double>("f8"),
    make_npy_type<float>("f4"),         make_npy_type<Eigen::half>("f2"),
    make_npy_type<std::int64_t>("i8"),  make_npy_type<std::int32_t>("i4"),
    make_npy_type<std::int16_t>("i2"),  make_npy_type<std::int8_t>("i1"),
    make_npy_type<std::uint64_t>("u8"), make_npy_type<std::uint32_t>("u4"),
    make_npy_type<std::uint16_t>("u2"), make_npy_type<std::uint8_t>("u1"),
    make_npy_type<std::uint8_t>("b1")};

struct NpyHeader {
  std::size_t data_offset;
  NpyType type{};
  bool swap_bytes = false;
  bool fortran_order = false;
  bool is_stack = false;  ///< Whether the array has three axes.
  Index motion_count = 1;
  Index row_count = 1;
  Index column_count = 1;
  std::vector<Index> shape{};
  NpyMarker marker = NpyMarker::none;
};

// The text after `key` in the header, which is a Python dictionary.
std::string_view find_npy_entry(std::string_view header, std::string_view key,
                                const std::string& source_name) {
  const std::size_t colon = header.find(':', header.find(key));
  require(colon != std::string_view::npos, "{}: the .npy header lacks '{}'", source_name, key);
  return trim(header.substr(colon + 1));
}

// `text` starts with a quoted byte order and type code, such as '<f8'.
NpyType parse_npy_type(std::string_view text, const std::string& source_name) {
  for (const NpyType& type : npy_types) {
    const std::size_t end = 2 + type.code.size();
    if (text.size() > end && text.substr(2).starts_with(type.code) && text[end] == text[0]) {
      return type;
    }
  }
  fail("{} holds elements of type {:.40}; save it as an array of real numbers, with .astype(float)",
       source_name, text.substr(0, text.find(',')));
}

void parse_npy_shape(std::string_view tuple, const InputFile& file, std::size_t max_rank,
                     NpyHeader& header) {
  tuple = tuple.substr(0, tuple.find(')'));
  require(tuple.starts_with('('), "{}: the .npy header has no shape", file.name());
  const auto data_bytes = static_cast<double>(file.size() - header.data_offset);
  auto expected_bytes = static_cast<double>(header.type.size);
  std::vector<Index>& shape = header.shape;
  for (const std::string_view item : split(tuple.substr(1), ',')) {
    if (!trim(item).empty()) {
      const double size = parse_number(trim(item)).value_or(-1);
      require(size != 0, "{} is empty: its shape is {})", file.name(), tuple);
      require(size >= 1 && size == std::floor(size), "{}: {:.60}) is not a shape", file.name(),
              tuple);
      expected_bytes *= size;
      require(expected_bytes <= data_bytes,
              "{} is truncated: {:.0f} bytes of data are too few for the shape {:.60})",
              file.name(), data_bytes, tuple);
      shape.push_back(static_cast<Index>(size));
    }
  }
  require(!shape.empty() && shape.size() <= max_rank,
          "{} has the shape {:.60}), expected (time, dimension) or (motion, time, dimension)",
          file.name(), tuple);
  require(expected_bytes == data_bytes,
          "{} has {:.0f} bytes after its array: several were saved to it, or it was copied as text",
          file.name(), data_bytes - expected_bytes);
  header.is_stack = shape.size() == 3;
  header.motion_count = header.is_stack ? shape[0] : 1;
  header.row_count = shape[header.is_stack ? 1 : 0];
  header.column_count = shape.size() > 1 ? shape.back() : 1;
}

NpyHeader read_npy_header(InputFile& file, std::size_t max_rank = 3) {
  constexpr std::size_t length_offset = 8;
  const std::string_view prefix = file.read_bytes(0, length_offset + 4);
  require(prefix.size() == length_offset + 4, "{} is truncated within its header", file.name());
  const int version = static_cast<unsigned char>(prefix[6]);
  require(version >= 1 && version <= 3, "{} has the unknown .npy version {}", file.name(), version);
  const auto decode = version == 1 ? decode_element<std::uint16_t> : decode_element<std::uint32_t>;
  const auto length = static_cast<std::size_t>(decode(&prefix[length_offset], !is_little_endian));
  const std::size_t begin = length_offset + (version == 1 ? 2 : 4);
  require(length <= file.size() - begin, "{} is truncated within its header", file.name());
  const std::string_view text = file.read_bytes(begin, length);
  NpyHeader header{begin + length};
  header.marker = !text.contains(")} ")           ? NpyMarker::none
                  : text.starts_with("{ 'descr")  ? NpyMarker::time_first
                  : text.starts_with("{  'descr") ? NpyMarker::untimed
                                                  : NpyMarker::none;
  header.fortran_order = find_npy_entry(text, "fortran_order", file.name()).starts_with("True");
  const std::string_view type = find_npy_entry(text, "descr", file.name());
  header.type = parse_npy_type(type, file.name());
  header.swap_bytes = type[1] == (is_little_endian ? '>' : '<');
  parse_npy_shape(find_npy_entry(text, "shape", file.name()), file, max_rank, header);
  return header;
}

// Fills `output` with consecutive rows of a motion.
void read_npy_rows(InputFile& file, const NpyHeader& header, Index motion, Index first_row,
                   Eigen::Ref<Matrix> output) {
  const auto [code, size, decode] = header.type;
  if (header.fortran_order) {
    const char* const data = file.read_bytes(header.data_offset, file.size()).data();
    for (Index row = 0; row < output.rows(); ++row) {
      decode(data + ((first_row + row) * header.motion_count + motion) * size,
             header.row_count * header.motion_count, output.cols(), header.swap_bytes,
             output.row(row).data());
    }
    return;
  }
  const std::size_t offset =
      header.data_offset + (motion * header.row_count + first_row) * output.cols() * size;
  const std::size_t bytes = output.size() * size;
  if (code == "f8" && !header.swap_bytes && bytes > 8192) {
    file.read_into(offset, {reinterpret_cast<char*>(output.data()), bytes});
  } else {
    decode(file.read_bytes(offset, bytes).data(), 1, output.size(), header.swap_bytes,
           output.data());
  }
}

// Reads in chunks, whose cells are counted while they are in the cache.
Table read_npy_table(InputFile& file, const NpyHeader& header, Index motion) {
  Table table{header.is_stack ? format_text("{}[{}]", file.name(), motion) : file.name(),
              "NumPy array", header.row_count, std::vector<TableColumn>(header.column_count)};
  table.allocate_rows(table.row_count);
  const Index chunk_rows = 1 + (1 << 15) / header.column_count;
  for (Index first = 0; first < table.row_count; first += chunk_rows) {
    auto chunk = table.cells.middleRows(first, std::min(chunk_rows, table.row_count - first));
    read_npy_rows(file, header, motion, first, chunk);
    const bool is_finite = std::isfinite(Vector::Map(chunk.data(), chunk.size()).sum());
    for (Index index = 0; index < header.column_count; ++index) {
      TableColumn& column = table.columns[index];
      column.number_count +=
          chunk.rows() - (is_finite ? 0 : chunk.col(index).array().isNaN().count());
      column.is_real = header.type.code.starts_with('f');
      column.has_infinity =
          column.has_infinity || (!is_finite && chunk.col(index).array().isInf().any());
    }
  }
  table.row_count = header.is_stack ? count_unpadded_rows(table.cells) : table.row_count;
  table.cells.conservativeResize(table.row_count, Eigen::NoChange);
  return table;
}

// Takes the role of each column from `marker`, so that none is inferred from its values.
std::vector<Recording> read_marked_table(Table table, NpyMarker marker, ReadOptions options) {
  for (TableColumn& column : table.columns) {
    column.role = value_role;
  }
  options.time = marker == NpyMarker::time_first ? "0:s" : "none";
  return to_recordings(std::move(table), options);
}

// Rejects (time, marker, axis): its consecutive blocks are alike, and their rows form no curve.
void check_stack_axes(InputFile& file, const NpyHeader& header) {
  constexpr Index min_sample_count = 20;
  if (header.motion_count < min_sample_count || header.row_count < 3) {
    return;
  }
  const Index count = std::min<Index>(header.row_count, 256);
  Matrix block(count, header.column_count);
  Matrix next_block(count, header.column_count);
  read_npy_rows(file, header, header.motion_count / 2, 0, block);
  read_npy_rows(file, header, header.motion_count / 2 + 1, 0, next_block);
  const Matrix row_steps = compute_row_differences(block);
  const double row_step = compute_mean_magnitude(row_steps);
  const double block_step = compute_mean_magnitude(next_block - block);
  require(!(block_step > 0 && 4 * block_step < row_step &&
            compute_mean_magnitude(compute_row_differences(row_steps)) > row_step),
          "{} is ({}, {}, {}) and time seems to run along its first axis; save it as (motion, "
          "time, dimension) or as (time, dimension), or set {} to read it unchanged",
          file.name(), header.motion_count, header.row_count, header.column_count,
          OptionReference{"columns", "0-"});
}

}  // namespace

NumberArray read_npy_array(InputFile& file) {
  const NpyHeader header = read_npy_header(file, 4);
  require(!header.fortran_order, "{} is in Fortran order; save numpy.ascontiguousarray of it",
          file.name());
  const std::string_view bytes = file.read_bytes(header.data_offset, file.size());
  NumberArray array{header.shape, std::vector<double>(bytes.size() / header.type.size)};
  header.type.decode(bytes.data(), 1, std::ssize(array.values), header.swap_bytes,
                     array.values.data());
  return array;
}

std::vector<Recording> read_npy(InputFile& file, const ReadOptions& options) {
  const NpyHeader header = read_npy_header(file);
  require(
      header.column_count <= max_file_columns,
      "{} has {} columns, above the limit of {}; if it is (dimension, time), save its transpose",
      file.name(), header.column_count, max_file_columns);
  check_motion_limit(header.motion_count, header.column_count, file.name());
  if (header.marker != NpyMarker::none && !header.is_stack && !options.time) {
    return read_marked_table(read_npy_table(file, header, 0), header.marker, options);
  }
  if (options.columns.empty()) {
    check_stack_axes(file, header);
  }
  std::vector<Recording> recordings;
  recordings.reserve(header.motion_count);
  for (Index motion = 0; motion < header.motion_count; ++motion) {
    recordings.append_range(
        std::views::as_rvalue(to_recordings(read_npy_table(file, header, motion), options)));
  }
  return recordings;
}

std::string format_npy(const Matrix& values, NpyMarker marker) {
  // The header is padded so that the data begin at byte 128, a multiple of 64 as the format
  // requires.
  constexpr char header_length = 118;
  const std::string header =
      format_text("{{{}'descr': '{}f8', 'fortran_order': False, 'shape': ({}, {})}}",
                  std::string(std::to_underlying(marker), ' '), is_little_endian ? '<' : '>',
                  values.rows(), values.cols());
  std::string bytes = std::string("\x93NUMPY") + std::string{1, 0, header_length, 0};
  bytes += format_text("{:<{}}\n", header, header_length - 1);
  bytes.append(reinterpret_cast<const char*>(values.data()), values.size() * sizeof(double));
  return bytes;
}

}  // namespace kinema::internal

std::string kinema::to_npy(const Matrix& values) {
  return internal::format_npy(values, internal::NpyMarker::none);
}

bool kinema::is_kinema_npy(std::string_view prefix) {
  // NumPy puts a comma after the header's last entry.
  return prefix.starts_with("\x93NUMPY") && prefix.substr(0, 128).contains(")} ");
}
