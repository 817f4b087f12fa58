#include "kinema/io/csv_writer.hpp"

#include <array>
#include <charconv>
#include <cmath>

#include "io/table/time_axis.hpp"
#include "kinema/core/text.hpp"

namespace kinema {

void CsvWriter::begin_cell() {
  if (is_row_open_) {
    table_ += separator_;
  }
  is_row_open_ = true;
}

CsvWriter& CsvWriter::add_text(std::string_view cell) {
  begin_cell();
  const bool is_formula = trim(cell).find_first_of("=+-@") == 0 && !parse_number(cell);
  const bool needs_quotes = cell.find_first_of("\",;\t\r\n") != std::string_view::npos;
  table_.append(needs_quotes ? "\"" : "").append(is_formula ? "'" : "");
  for (const char byte : cell) {
    table_.append(byte == '"' ? 2 : 1, byte);
  }
  table_.append(needs_quotes ? "\"" : "");
  return *this;
}

CsvWriter& CsvWriter::add_texts(std::span<const std::string> cells) {
  for (const std::string& cell : cells) {
    add_text(cell);
  }
  return *this;
}

CsvWriter& CsvWriter::add_number(double cell) {
  begin_cell();
  if (!std::isnan(cell)) {
    std::array<char, 32> digits{};
    char* const end = digits.data() + digits.size();
    // An id or a count must not become 1e+05.
    const bool is_integer = std::abs(cell) < 1e15 && cell == std::trunc(cell);
    const auto result = is_integer
                            ? std::to_chars(digits.data(), end, cell, std::chars_format::fixed)
                            : std::to_chars(digits.data(), end, cell);
    table_.append(digits.data(), result.ptr);
  }
  return *this;
}

CsvWriter& CsvWriter::add_numbers(std::span<const double> cells) {
  for (const double cell : cells) {
    add_number(cell);
  }
  return *this;
}

CsvWriter& CsvWriter::end_row() {
  table_ += '\n';
  is_row_open_ = false;
  return *this;
}

std::vector<std::string> make_column_names(std::vector<std::string> names, Index dimension) {
  for (Index column = std::ssize(names); column < dimension; ++column) {
    names.push_back(std::string("x").append(std::to_string(column)));
  }
  return names;
}

std::string_view choose_time_header(const Vector& times) {
  const internal::Increments increments(times, {});
  return internal::infer_unit_from_magnitude(increments, times.size()) == 1 ? "time" : "time_s";
}

NumericTable to_table(const Trajectory& trajectory) {
  trajectory.validate("the trajectory");
  NumericTable table{make_column_names(trajectory.names, trajectory.dimension()),
                     Matrix(trajectory.length(), 1 + trajectory.dimension())};
  table.names.emplace(table.names.begin(), choose_time_header(trajectory.times));
  table.values << trajectory.times, trajectory.values;
  return table;
}

std::string to_csv(const NumericTable& table, char separator) {
  CsvWriter writer(separator);
  writer.add_texts(table.names).end_row();
  for (Index row = 0; row < table.values.rows(); ++row) {
    if (table.values.cols() == 1 && std::isnan(table.values(row, 0))) {
      writer.add_text("nan");  // Readers skip an empty line.
    } else {
      writer.add_numbers(std::span(table.values.row(row).data(), table.values.cols()));
    }
    writer.end_row();
  }
  return std::move(writer).str();
}

}  // namespace kinema
