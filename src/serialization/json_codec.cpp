// The text and packed encodings of a document. simdjson parses and `std::to_chars` formats arrays,
// since both convert numbers faster than nlohmann/json does.

#include <simdjson.h>

#include <algorithm>
#include <array>
#include <charconv>
#include <cmath>
#include <cstdint>
#include <new>
#include <ranges>
#include <tuple>
#include <utility>

#include "serialization/document.hpp"

namespace kinema {
namespace {

namespace dom = simdjson::dom;

constexpr std::size_t max_depth = 32;

[[noreturn]] void fail_to_parse(std::string_view source_name, std::string_view cause) {
  fail("{} is not a model file, or is cut short or damaged: {}", source_name, cause);
}

// NOLINTBEGIN(misc-no-recursion): `max_depth` bounds the recursion.
// `numbers` is a buffer that all calls share.
Json convert_element(dom::element element, std::vector<double>& numbers) {
  switch (element.type()) {
    case dom::element_type::ARRAY: {
      numbers.clear();
      Json::array_t items;
      for (const dom::element item : dom::array(element)) {
        if (!item.is_number()) {
          for (const dom::element child : dom::array(element)) {
            items.push_back(convert_element(child, numbers));
          }
          return items;
        }
        numbers.push_back(item.get_double().value());
      }
      return make_number_array(numbers);
    }
    case dom::element_type::OBJECT: {
      Json::object_t fields;
      fields.reserve(dom::object(element).size());  // Reallocation would copy the values.
      for (const auto [key, value] : dom::object(element)) {
        fields.emplace_back(key, convert_element(value, numbers));
      }
      return fields;
    }
    case dom::element_type::STRING:
      return element.get_string().value();
    case dom::element_type::BOOL:
      return element.get_bool().value();
    case dom::element_type::NULL_VALUE:
      return nullptr;
    default:
      return element.get_double().value();
  }
}

std::string dump_line(const Json& value) {
  return value.dump(-1, ' ', false, Json::error_handler_t::replace);
}

// `dump` decodes each character, which is slow for the long ASCII strings of a training state.
void append_string(std::string& text, const std::string& value) {
  std::uint8_t needs_escape = 0;
  for (const auto byte : value) {  // Without branches, this loop vectorises.
    needs_escape |= static_cast<int>(static_cast<signed char>(byte) < ' ') |
                    static_cast<int>(byte == '"') | static_cast<int>(byte == '\\');
  }
  if (needs_escape != 0) {
    text += dump_line(value);
    return;
  }
  text.append(1, '"').append(value) += '"';
}

// The fewest digits that read back exactly.
void append_number(std::string& text, double number) {
  if (!std::isfinite(number)) {
    text += "null";
    return;
  }
  std::array<char, 32> buffer;
  char* const first = buffer.data();
  const std::string_view digits(first, std::to_chars(first, first + buffer.size(), number).ptr);
  text += digits;
  if (!digits.contains('.') && !digits.contains('e')) {
    text += ".0";  // So that other programs read a floating-point number too.
  }
}

void append_row(std::string& text, std::span<const double> numbers) {
  char separator = '[';
  for (const double number : numbers) {
    text += std::exchange(separator, ',');
    append_number(text, number);
  }
  text += ']';
}

void append_line(std::string& text, const Json& value) {
  if (value.is_string()) {
    append_string(text, value.get_ref<const std::string&>());
  } else if (value.is_boolean()) {
    text += value.get<bool>() ? "true" : "false";
  } else {
    text += dump_line(value);
  }
}

void append_value(std::string& text, const Json& value, std::size_t indent) {
  const auto append_lines = [&](std::string_view brackets, const auto& items, auto append_item) {
    char separator = brackets[0];
    for (const auto& item : items) {
      text.append({std::exchange(separator, ','), '\n'}).append(indent + 2, ' ');
      append_item(item);
    }
    text.append(1, '\n').append(indent, ' ').append(1, brackets[1]);
  };
  if (value.is_binary() && value.get_binary().subtype() == 0) {
    append_row(text, get_numbers(value));
  } else if (value.is_binary()) {
    append_lines("[]", get_numbers(value) | std::views::chunk(value.get_binary().subtype()),
                 [&](std::span<const double> row) { append_row(text, row); });
  } else if (value.is_object() && !value.empty()) {
    append_lines("{}", value.get_ref<const Json::object_t&>(), [&](const auto& field) {
      append_string(text, field.first);
      text += ": ";
      append_value(text, field.second, indent + 2);
    });
  } else if (value.is_array() && !value.empty() && !value[0].is_string() && !value[0].is_number()) {
    append_lines("[]", value, [&](const Json& item) { append_value(text, item, indent + 2); });
  } else {
    append_line(text, value);
  }
}

struct PackedDocument {
  std::string text;
  std::vector<std::span<const double>> arrays;  ///< Views of the document's binary nodes.
  std::size_t number_count = 0;

  void append_node(Json& node) {
    if (node.is_array() && !node.empty() && node[0].is_number()) {
      node = make_number_array(node.get<std::vector<double>>());
    }
    if (node.is_binary()) {
      const std::size_t count = arrays.emplace_back(get_numbers(node)).size();
      text.append(1, '[').append(std::to_string(number_count)) += ',';
      text.append(std::to_string(count)) += ',';
      text.append(std::to_string(node.get_binary().subtype())) += ']';
      number_count += count;
    } else if (node.is_structured()) {
      append_children(node);
    } else if (node.is_number()) {
      append_number(text, node.get<double>());
    } else {
      append_line(text, node);
    }
  }

  void append_children(Json& node) {
    text += node.is_object() ? '{' : '[';
    for (auto child = node.begin(); child != node.end(); ++child) {
      text += child == node.begin() ? "" : ",";
      if (node.is_object()) {
        append_string(text, child.key());
        text += ':';
      }
      append_node(*child);
    }
    text += node.is_object() ? '}' : ']';
  }
};
// NOLINTEND(misc-no-recursion)

}  // namespace

std::string format_json(const Json& document) {
  std::string text;
  append_value(text, document, 0);
  text += '\n';
  return text;
}

std::string pack_json(Json document) {
  PackedDocument packed;
  packed.append_node(document);
  packed.text.reserve(packed.text.size() + 1 + packed.number_count * sizeof(double));
  packed.text += '\n';
  for (const std::span<const double> numbers : packed.arrays) {
    packed.text.append(reinterpret_cast<const char*>(numbers.data()), numbers.size_bytes());
  }
  return std::move(packed.text);
}

Json parse_json(std::string_view text, std::string_view source_name) {
  require(!text.empty(), "{} is empty", source_name);
  if (constexpr std::string_view byte_order_mark = "\xEF\xBB\xBF";
      text.starts_with(byte_order_mark)) {
    text.remove_prefix(byte_order_mark.size());
  }
  dom::parser parser;
  dom::element root;
  simdjson::error_code error = parser.allocate(text.size(), max_depth + 1);
  if (error == simdjson::SUCCESS) {
    error = parser.parse(text.data(), text.size()).get(root);
  }
  if (error == simdjson::MEMALLOC) {
    throw std::bad_alloc();
  }
  require(error != simdjson::DEPTH_ERROR, "{} is nested more than {} deep", source_name, max_depth);
  if (error != simdjson::SUCCESS) {
    try {
      std::ignore = Json::parse(text);  // Unlike simdjson, it reports the line and column.
    } catch (const Json::exception& located_error) {
      fail_to_parse(source_name, describe_json_error(located_error));
    }
    fail_to_parse(source_name, simdjson::error_message(error));
  }
  std::vector<double> numbers;
  return convert_element(root, numbers);
}

Json unpack_json(std::string_view bytes, std::string_view source_name) {
  const std::size_t json_size = std::min(bytes.find('\n'), bytes.size() - 1) + 1;
  Json document = parse_json(bytes.substr(0, json_size), source_name);
  const std::string_view binary = bytes.substr(json_size);
  std::size_t offset = 0;  // In doubles.
  const auto is_count = [&](double number) {
    const std::size_t remaining = binary.size() / sizeof(double) - offset;
    return number >= 0 && number <= static_cast<double>(remaining) && number == std::floor(number);
  };
  visit_nodes(document, [&](Json& node) {
    if (!node.is_binary()) {
      return;
    }
    // Arrays must be consecutive, so that a small document cannot expand the same bytes many times.
    const std::span<const double> reference = get_numbers(node);
    if (reference.size() != 3 || reference[0] != static_cast<double>(offset) ||
        !is_count(reference[1]) || !is_count(reference[2]) ||
        std::fmod(reference[1], reference[2]) > 0) {
      fail_to_parse(source_name, "an array does not match the binary data");
    }
    const auto count = static_cast<std::size_t>(reference[1]);
    const auto* first =
        reinterpret_cast<const std::uint8_t*>(binary.data() + offset * sizeof(double));
    node = Json::binary(std::vector(first, first + count * sizeof(double)),
                        static_cast<std::size_t>(reference[2]));
    offset += count;
  });
  return document;
}

}  // namespace kinema
