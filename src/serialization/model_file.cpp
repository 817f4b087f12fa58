// The envelope around a model's fields: format, version, kind and checksum.

#include <simdjson.h>

#include <algorithm>
#include <array>
#include <cmath>

#include "serialization/fields.hpp"

namespace kinema {
namespace {

constexpr std::string_view format_name = "kinema-model";
constexpr Index format_version = 5;

struct ModelKind {
  std::string_view name;
  AnyModel (*read_model)(const Json& fields);
};

template <auto read_fields>
constexpr auto read_as_any_model = [](const Json& fields) { return AnyModel(read_fields(fields)); };

// In the order of `AnyModel`.
constexpr std::array<ModelKind, std::variant_size_v<AnyModel>> model_kinds{
    {{"mixture", read_as_any_model<read_promp_mixture>},
     {"promp", read_as_any_model<read_promp>},
     {"dmp", read_as_any_model<read_dmp>},
     {"library", read_as_any_model<read_skill_library>},
     {"classifier", read_as_any_model<read_classifier>},
     {"regressor", read_as_any_model<read_regressor>},
     {"encoder", read_as_any_model<read_encoder>}}};

template <typename Model, std::size_t index = 0>
constexpr std::string_view get_kind_name() {
  if constexpr (std::is_same_v<Model, std::variant_alternative_t<index, AnyModel>>) {
    return model_kinds[index].name;
  } else {
    return get_kind_name<Model, index + 1>();
  }
}

// A string that is not UTF-8 is stored as {"bytes": [...]}.
void encode_string(Json& node) {
  if (const auto* text = node.get_ptr<const std::string*>();
      text != nullptr && !simdjson::validate_utf8(*text)) {
    node = {{"bytes", std::vector<std::uint8_t>(text->begin(), text->end())}};
  }
}

void decode_string(Json& node) {
  if (node.size() == 1 && node.contains("bytes")) {
    const std::vector<Index> bytes = read_integers(node, "bytes");
    node = std::string(bytes.begin(), bytes.end());
  }
}

bool is_finite_node(const Json& node) {
  if (!node.is_binary()) {
    return !node.is_number() || std::isfinite(node.get<double>());
  }
  const std::span<const double> numbers = get_numbers(node);
  return (0 * Vector::Map(numbers.data(), std::ssize(numbers))).sum() == 0;  // This vectorises.
}

Json make_envelope(Json fields, std::string_view kind_name) {
  visit_nodes(fields, [&](Json& node) {
    encode_string(node);
    if (!is_finite_node(node)) {
      fail<Overflow>("the {} model holds a number that is not finite, and cannot be saved",
                     kind_name);
    }
  });
  return make_object({{"format", format_name},
                      {"version", format_version},
                      {"kind", kind_name},
                      {"checksum", format_text("{:016x}", compute_checksum(fields))},
                      {"model", std::move(fields)}});
}

// An empty `expected_kind` accepts every kind.
AnyModel read_envelope(Json envelope, std::string_view source_name,
                       std::string_view expected_kind = {}) {
  const auto call_with_source_name = [&](const auto& function) {
    try {
      return function();
    } catch (const InvalidInput& error) {
      fail("{}: {}", source_name, error);
    }
  };
  const auto read_string = [&](std::string_view key) {
    return call_with_source_name([&] { return read_field<std::string>(envelope, key); });
  };
  require(envelope.contains("format") && read_string("format") == format_name,
          "{} is not a Kinema model file", source_name);

  const Index version = call_with_source_name([&] { return read_integer(envelope, "version"); });
  require(version <= format_version,
          "{} has format version {}, from a newer Kinema; this one reads versions 1 to {}",
          source_name, version, format_version);
  require(version >= 1, "{} has format version {}, which does not exist", source_name, version);

  const std::string kind_name = read_string("kind");
  require(expected_kind.empty() || kind_name == expected_kind,
          "{} holds a model of kind {}, where {} is needed", source_name, kind_name, expected_kind);
  const auto* kind = std::ranges::find(model_kinds, kind_name, &ModelKind::name);
  require(kind != model_kinds.end(), "{} holds a model of the unknown kind '{}'", source_name,
          kind_name);

  Json& fields = envelope["model"];
  require(fields.is_object(), "{}: the field \"model\" is missing or not an object", source_name);
#ifndef FUZZING_BUILD_MODE_UNSAFE_FOR_PRODUCTION  // No mutated input would pass this check.
  const auto checksum =
      version == 1 ? compute_version_1_checksum(fields) : compute_checksum(fields);
  require(read_string("checksum") == format_text("{:016x}", checksum),
          "{} was edited or damaged after it was saved: its checksum does not match", source_name);
#endif
  return call_with_source_name([&] {
    for (Json& field : fields) {
      visit_nodes(field, decode_string);
    }
    if (version == 1) {
      migrate_from_version_1(fields, kind_name);
    }
    return kind->read_model(fields);
  });
}

}  // namespace

template <SavedModel Model>
bool is_model_file(std::string_view prefix) {
  const auto has_field = [&](std::string_view key, std::string_view value) {
    return prefix.contains(format_text(R"("{}": "{}")", key, value)) ||
           prefix.contains(format_text(R"("{}":"{}")", key, value));
  };
  return prefix.starts_with('{') && has_field("format", format_name) &&
         has_field("kind", get_kind_name<Model>());
}

std::string_view get_model_kind(const AnyModel& model) {
  return model_kinds[model.index()].name;
}

template <SavedModel Model>
std::string to_json(const Model& model) {
  std::string text = format_json(make_envelope(serialize(model), get_kind_name<Model>()));
  require(text.size() <= max_model_bytes, "the {} model takes {} bytes, and the limit is {}",
          get_kind_name<Model>(), text.size(), max_model_bytes);
  return text;
}

template <typename Model>
Model from_json(std::string_view json, std::string_view source_name) {
  if constexpr (SavedModel<Model>) {
    return std::get<Model>(
        read_envelope(parse_json(json, source_name), source_name, get_kind_name<Model>()));
  } else {
    return read_envelope(parse_json(json, source_name), source_name);
  }
}

template <SavedModel Model>
std::string pack(const Model& model) {
  return pack_json(make_envelope(serialize(model), get_kind_name<Model>()));
}

AnyModel unpack(std::string_view bytes, std::string_view source_name) {
  return read_envelope(unpack_json(bytes, source_name), source_name);
}

#define KINEMA_INSTANTIATE_MODEL_FILE(Model)            \
  template std::string to_json(const Model&);           \
  template std::string pack(const Model&);              \
  template bool is_model_file<Model>(std::string_view); \
  template Model from_json(std::string_view, std::string_view)

KINEMA_INSTANTIATE_MODEL_FILE(ProMP);
KINEMA_INSTANTIATE_MODEL_FILE(ProMPMixture);
KINEMA_INSTANTIATE_MODEL_FILE(DMP);
KINEMA_INSTANTIATE_MODEL_FILE(SkillLibrary);
KINEMA_INSTANTIATE_MODEL_FILE(Classifier);
KINEMA_INSTANTIATE_MODEL_FILE(Regressor);
KINEMA_INSTANTIATE_MODEL_FILE(Encoder);
template AnyModel from_json(std::string_view, std::string_view);

}  // namespace kinema
