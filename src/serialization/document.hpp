#pragma once

#include <cstdint>
#include <initializer_list>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "kinema/core/require.hpp"
#include "kinema/serialization/json.hpp"

namespace kinema {

/// One line of JSON with `[offset, count, column_count]` for each array of numbers, followed by the
/// arrays' doubles in binary.
std::string pack_json(Json document);

/// The inverses of `format_json` and `pack_json`. They read every number as a double, and throw
/// `InvalidInput` with `source_name` in the message.
Json parse_json(std::string_view text, std::string_view source_name);
Json unpack_json(std::string_view bytes, std::string_view source_name);

/// An XXH64 Merkle hash of the values, as docs/formats.md defines it. It does not depend on white
/// space, on the order of fields or on the notation of numbers.
std::uint64_t compute_checksum(const Json& value);

struct Field {
  std::string_view key;
  mutable Json value;  ///< It is moved out of an initializer list, whose elements are const.
};

/// These build an object with distinct keys by moving its values. `Json`'s own constructor and
/// `operator[]` copy all of them whenever the object grows.
Json make_object(std::initializer_list<Field> fields);
void append_fields(Json& object, std::initializer_list<Field> fields);

/// The binary node of a vector or a row-major matrix, and a view of the elements of one.
Json make_number_array(std::span<const double> numbers, std::size_t column_count = 0);
std::span<const double> get_numbers(const Json& array);

/// Calls `visit`, which may replace its argument, on `node` and then on its descendants.
// NOLINTNEXTLINE(misc-no-recursion): the parser bounds the depth.
void visit_nodes(Json& node, const auto& visit) {
  visit(node);
  if (node.is_structured()) {
    for (Json& child : node) {
      visit_nodes(child, visit);
    }
  }
}

/// Integers are parsed as doubles, since some formatters write 1 as 1.0.
int convert_to_integer(double number, std::string_view key);

/// The error's message, without its leading identifier and at most 200 bytes long.
inline std::string_view describe_json_error(const Json::exception& error) {
  const std::string_view message = error.what();
  return message.substr(message.find(' ') + 1, 200);
}

// A field that is missing or has another type throws `InvalidInput`.

const Json& get_field(const Json& object, std::string_view key);
const Json::array_t& get_list(const Json& object, std::string_view key);
Index read_integer(const Json& object, std::string_view key);
std::vector<Index> read_integers(const Json& object, std::string_view key);

template <typename Value>
Value read_field(const Json& object, std::string_view key) {
  try {
    return get_field(object, key).get<Value>();
  } catch (const Json::type_error& error) {
    fail("the field \"{}\" has the wrong type: {}", key, describe_json_error(error));
  }
}

}  // namespace kinema
