#pragma once

#include <nlohmann/json.hpp>
#include <string>

#include "kinema/core/matrix.hpp"

// The JSON documents of model files and of the commands' `--json` output. This header is not
// installed, so that programs that use Kinema do not need nlohmann/json.

namespace kinema {

using Json = nlohmann::ordered_json;

/// The text, with a line for each field and each row of a matrix. Finite numbers read back exactly
/// and the others become `null`. Invalid UTF-8 in a string becomes U+FFFD.
std::string format_json(const Json& document);

}  // namespace kinema

// Nearly all of a model is vectors and matrices, so each is one binary node of contiguous doubles.
// Its subtype is the column count, or 0 for a vector.

template <>
struct nlohmann::adl_serializer<kinema::Vector> {
  static void to_json(kinema::Json& json, const kinema::Vector& vector);
  static kinema::Vector from_json(const kinema::Json& json);
};

template <>
struct nlohmann::adl_serializer<kinema::Matrix> {
  static void to_json(kinema::Json& json, const kinema::Matrix& matrix);
  static kinema::Matrix from_json(const kinema::Json& json);
};
