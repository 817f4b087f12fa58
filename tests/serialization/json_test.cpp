#include "kinema/serialization/json.hpp"

#include <bit>
#include <cmath>
#include <limits>
#include <random>
#include <span>

#include "serialization/document.hpp"
#include "support/errors.hpp"

namespace kinema {
namespace {

using test::refused_with;

std::uint64_t compute_text_checksum(std::string_view text) {
  return compute_checksum(parse_json(text, "text"));
}

TEST(Json, WritesALineForEachFieldAndMatrixRow) {
  const double nan = std::numeric_limits<double>::quiet_NaN();
  EXPECT_EQ(format_json({{"text", "a\"\\\n\x01\xC3\xA9\xE9"},
                         {"inner", Json{{"flag", true}, {"count", 3}, {"real", 1e5}}},
                         {"indices", std::vector<Index>{0, 100'000}},
                         {"matrix", Matrix{{1, 0.1}, {nan, -1e-7}}},
                         {"empty", Vector()}}),
            R"({
  "text": "a\"\\\n\u0001é�",
  "inner": {
    "flag": true,
    "count": 3,
    "real": 100000.0
  },
  "indices": [0,100000],
  "matrix": [
    [1.0,0.1],
    [null,-1e-07]
  ],
  "empty": []
}
)");
}

TEST(Json, DoublesOfEveryMagnitudeReadBackExactlyFromBothEncodings) {
  std::mt19937_64 random(0);  // NOLINT(bugprone-random-generator-seed)
  Matrix numbers(100, 50);
  for (double& number : std::span(numbers.data(), numbers.size())) {
    number = std::bit_cast<double>(random());
    number = std::isfinite(number) ? number : 1;
  }
  const Vector extremes{{5e-324, -1.7976931348623157e308, 1.2345678901234568e20, 1e5, -7, 0}};
  const Json saved{{"matrix", numbers}, {"vector", extremes}, {"no_columns", Matrix(2, 0)}};
  for (const Json& loaded :
       {parse_json(format_json(saved), "text"), unpack_json(pack_json(saved), "bytes")}) {
    EXPECT_TRUE(read_field<Matrix>(loaded, "matrix") == numbers);
    EXPECT_TRUE(read_field<Vector>(loaded, "vector") == extremes);
    EXPECT_EQ(read_field<Matrix>(loaded, "no_columns").rows(), 2);
    EXPECT_EQ(compute_checksum(loaded), compute_checksum(saved));
  }
}

TEST(Json, ReadsNumbersOfMoreDigitsThanADoubleHas) {
  EXPECT_EQ(compute_text_checksum("[0.1000000000000000055511151231257827, 10000000000000000000]"),
            compute_text_checksum("[0.1, 1e19]"));
}

TEST(Json, RefusesMalformedTextAndFieldsOfAnotherType) {
  for (const char* text :
       {"[1,]", "[1 2]", "[1e999]", "[[1],[2]", "[nan]", "[-inf]", "[1x]", "[nul]", "{} {}",
        R"({"a":{"b":1})", R"({"a":"\x"})", "[\"\xE9\"]", " "}) {
    EXPECT_THAT([&] { parse_json(text, "text"); }, refused_with("damaged")) << text;
  }
  EXPECT_NO_THROW(parse_json(std::string(32, '[') + '1' + std::string(32, ']'), "text"));
  EXPECT_THAT([] { parse_json(std::string(33, '[') + '1' + std::string(33, ']'), "text"); },
              refused_with("nested more than 32"));
  for (const char* list : {"[[1,2],[3]]", "[[1],2]", "[1,[2]]", R"([1,"a"])", "[1,2]", "[[[1]]]"}) {
    const Json document = parse_json(std::string(R"({"a":)") + list + "}", "text");
    EXPECT_THAT([&] { return read_field<Matrix>(document, "a"); },
                refused_with("all of one length"))
        << list;
  }
}

TEST(Json, RefusesAPackedArrayOutsideTheBinaryData) {
  for (const char* reference :
       {"[0,5,0]", "[1,1,0]", "[0,4,3]", "[0,-1,0]", "[0,1e300,0]", "[0,4]"}) {
    const std::string bytes = std::string(reference) + '\n' + std::string(4 * sizeof(double), '\0');
    EXPECT_THAT([&] { unpack_json(bytes, "bytes"); }, refused_with("damaged")) << reference;
  }
}

TEST(Checksum, DependsOnValuesAndShapesButNotOnNotation) {
  const std::uint64_t expected = compute_text_checksum(R"({"a":[[0,1],[2,3]],"b":"x","c":true})");
  // From the definition in docs/formats.md, computed with Python's xxhash package.
  EXPECT_EQ(expected, 0xc2fd75de404ab27aU);
  EXPECT_EQ(compute_text_checksum(R"({"c": true, "b": "\u0078", "a": [[-0.0, 1.0], [2, 30e-1]]})"),
            expected);
  for (const char* text :
       {R"({"a":[0,1,2,3],"b":"x","c":true})", R"({"a":[[2,3],[0,1]],"b":"x","c":true})",
        R"({"a":[[0,1],[2,3]],"c":"x","b":true})", R"({"a":[[0,1],[2,3]],"b":"x","c":"true"})"}) {
    EXPECT_NE(compute_text_checksum(text), expected) << text;
  }
}

}  // namespace
}  // namespace kinema
