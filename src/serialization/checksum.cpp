#define XXH_INLINE_ALL
#define XXH_NO_XXH3
#include <xxhash.h>

#include <algorithm>
#include <array>
#include <bit>
#include <ranges>
#include <utility>

#include "serialization/document.hpp"

namespace kinema {
namespace {

static_assert(std::endian::native == std::endian::little, "digests are hashed as stored");

// The seed tells the types apart.
enum class HashSeed : std::uint64_t { string, array, object, literal };

std::uint64_t hash_bytes(const auto& range, HashSeed seed) {
  return XXH64(range.data(), std::span(range).size_bytes(), std::to_underlying(seed));
}

// Adding 0 turns -0, which some formatters write as 0, into 0.
std::uint64_t digest_row(std::span<const double> numbers) {
  const Vector digests = Vector::Map(numbers.data(), std::ssize(numbers)).array() + 0.0;
  return hash_bytes(std::span(digests.data(), digests.size()), HashSeed::array);
}

std::uint64_t digest_array(const auto& items, auto digest_item) {
  std::vector<std::uint64_t> digests(items.size());
  std::ranges::transform(items, digests.begin(), digest_item);
  return hash_bytes(digests, HashSeed::array);
}

}  // namespace

// NOLINTNEXTLINE(misc-no-recursion): the parser bounds the depth.
std::uint64_t compute_checksum(const Json& value) {
  if (value.is_binary()) {
    const std::size_t column_count = value.get_binary().subtype();
    return column_count == 0
               ? digest_row(get_numbers(value))
               : digest_array(get_numbers(value) | std::views::chunk(column_count), digest_row);
  }
  if (value.is_array()) {
    return digest_array(value.get_ref<const Json::array_t&>(), compute_checksum);
  }
  if (value.is_object()) {
    std::vector<std::array<std::uint64_t, 2>> digests;
    digests.reserve(value.size());
    for (const auto& [key, item] : value.get_ref<const Json::object_t&>()) {
      digests.push_back({hash_bytes(key, HashSeed::string), compute_checksum(item)});
    }
    std::ranges::sort(digests);
    return hash_bytes(digests, HashSeed::object);
  }
  if (value.is_number()) {
    return std::bit_cast<std::uint64_t>(value.get<double>() + 0.0);
  }
  if (value.is_string()) {
    return hash_bytes(value.get_ref<const std::string&>(), HashSeed::string);
  }
  const std::string_view literal = value.is_null() ? "null" : value.get<bool>() ? "true" : "false";
  return hash_bytes(literal, HashSeed::literal);
}

}  // namespace kinema
