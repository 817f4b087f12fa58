#include "serialization/document.hpp"

#include <algorithm>
#include <cmath>
#include <utility>

namespace kinema {
namespace {

void require_shape(bool matches) {
  if (!matches) {
    throw Json::type_error::create(
        302, "a vector is a list of numbers, and a matrix a list of rows, all of one length",
        nullptr);
  }
}

std::span<const double> get_row(const Json& row) {
  const bool is_empty = row.is_array() && row.empty();
  require_shape(is_empty || (row.is_binary() && row.get_binary().subtype() == 0));
  return is_empty ? std::span<const double>() : get_numbers(row);
}

}  // namespace

Json make_object(std::initializer_list<Field> fields) {
  Json object = Json::object();
  append_fields(object, fields);
  return object;
}

void append_fields(Json& object, std::initializer_list<Field> fields) {
  auto& entries = object.get_ref<Json::object_t&>();
  if (const std::size_t size = entries.size() + fields.size(); size > entries.capacity()) {
    Json::object_t larger;
    larger.reserve(std::max(size, 2 * entries.size()));
    for (auto& [key, value] : entries) {
      larger.emplace_back(key, std::move(value));
    }
    entries.swap(larger);
  }
  for (const Field& field : fields) {
    entries.emplace_back(field.key, std::move(field.value));
  }
}

Json make_number_array(std::span<const double> numbers, std::size_t column_count) {
  const auto* bytes = reinterpret_cast<const std::uint8_t*>(numbers.data());
  return numbers.empty()
             ? Json::array()
             : Json::binary(std::vector(bytes, bytes + numbers.size_bytes()), column_count);
}

std::span<const double> get_numbers(const Json& array) {
  const Json::binary_t& bytes = array.get_binary();
  return {reinterpret_cast<const double*>(bytes.data()), bytes.size() / sizeof(double)};
}

int convert_to_integer(double number, std::string_view key) {
  require(number == std::floor(number) && std::abs(number) <= 2e9,
          "the field \"{}\" has {} where an integer of at most 2e9 is needed", key, number);
  return static_cast<int>(number);
}

const Json& get_field(const Json& object, std::string_view key) {
  const auto field = object.find(key);
  require(field != object.end(), "the field \"{}\" is missing", key);
  return *field;
}

const Json::array_t& get_list(const Json& object, std::string_view key) {
  const Json& list = get_field(object, key);
  require(list.is_array(), "the field \"{}\" must be a list of objects", key);
  return list.get_ref<const Json::array_t&>();
}

Index read_integer(const Json& object, std::string_view key) {
  return convert_to_integer(read_field<double>(object, key), key);
}

std::vector<Index> read_integers(const Json& object, std::string_view key) {
  std::vector<Index> integers;
  for (const double number : read_field<Vector>(object, key)) {
    integers.push_back(convert_to_integer(number, key));
  }
  return integers;
}

}  // namespace kinema

void nlohmann::adl_serializer<kinema::Vector>::to_json(kinema::Json& json,
                                                       const kinema::Vector& vector) {
  json = kinema::make_number_array(std::span(vector.data(), vector.size()));
}

kinema::Vector nlohmann::adl_serializer<kinema::Vector>::from_json(const kinema::Json& json) {
  const std::span<const double> numbers = kinema::get_row(json);
  return kinema::Vector::Map(numbers.data(), std::ssize(numbers));
}

void nlohmann::adl_serializer<kinema::Matrix>::to_json(kinema::Json& json,
                                                       const kinema::Matrix& matrix) {
  json = matrix.size() == 0
             ? kinema::Json(matrix.rows(), kinema::Json::array())
             : kinema::make_number_array(std::span(matrix.data(), matrix.size()), matrix.cols());
}

// A matrix that was parsed from text is a list of vectors.
kinema::Matrix nlohmann::adl_serializer<kinema::Matrix>::from_json(const kinema::Json& json) {
  using namespace kinema;
  if (json.is_binary() && json.get_binary().subtype() > 0) {
    const auto column_count = static_cast<Index>(json.get_binary().subtype());
    const std::span<const double> numbers = get_numbers(json);
    return Matrix::Map(numbers.data(), std::ssize(numbers) / column_count, column_count);
  }
  require_shape(json.is_array());
  const std::size_t column_count = json.empty() ? 0 : get_row(json[0]).size();
  std::vector<double> numbers;
  for (const Json& row : json) {
    require_shape(get_row(row).size() == column_count);
    numbers.append_range(get_row(row));
  }
  return Matrix::Map(numbers.data(), json.size(), column_count);
}
