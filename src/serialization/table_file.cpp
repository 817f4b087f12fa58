#include "kinema/io/table_file.hpp"

#include <algorithm>
#include <array>
#include <utility>

#include "io/formats/external.hpp"
#include "io/formats/npy_marker.hpp"
#include "io/text.hpp"
#include "kinema/core/require.hpp"
#include "kinema/io/files.hpp"
#include "kinema/serialization/json.hpp"

namespace kinema {
namespace {

std::string format_motion_table(const NumericTable& table, TableFormat format, bool is_timed) {
  using enum internal::NpyMarker;
  switch (format) {
    case TableFormat::npy:
      return internal::format_npy(table.values, is_timed ? time_first : untimed);
    case TableFormat::json:
      return format_json({{"columns", table.names}, {"data", table.values}});
    default:
      return to_csv(table, get_separator(format));
  }
}

}  // namespace

TableFormat choose_table_format(const std::filesystem::path& path,
                                std::initializer_list<TableFormat> supported) {
  constexpr std::array table_extensions{".csv", ".tsv", ".npy", ".json"};
  constexpr std::string_view other_extensions =
      ".arff .bvh .htm .html .pdf .pkl .png .svg .trc .ts .xls .xml .yaml .yml .zip";
  const std::string extension = to_lower_case(path.extension().string());
  std::vector<std::string> extensions;
  for (const TableFormat format : supported) {
    if (extension == extensions.emplace_back(table_extensions[std::to_underlying(format)])) {
      return format;
    }
  }
  require(!std::ranges::contains(table_extensions, extension) &&
              (extension.empty() || !internal::is_one_of(extension, other_extensions)) &&
              internal::find_external_format(path, false) == nullptr,
          "the output {} cannot be written as {}; its extension may be {}", path.string(),
          extension, join(extensions));
  return TableFormat::csv;
}

std::string format_table(const NumericTable& table, TableFormat format) {
  return format_motion_table(
      table, format, !table.names.empty() && internal::is_one_of(table.names[0], "time time_s"));
}

void save(const Trajectory& trajectory, const std::filesystem::path& path, bool overwrite) {
  NumericTable table = to_table(trajectory);
  if (!trajectory.is_timed) {  // A reader would take the placeholder times for seconds.
    table.names.erase(table.names.begin());
    table.values = trajectory.values;
  }
  write_file(path, format_motion_table(table, choose_table_format(path), trajectory.is_timed),
             {.writer = "a trajectory's save", .overwrite = overwrite});
}

}  // namespace kinema
