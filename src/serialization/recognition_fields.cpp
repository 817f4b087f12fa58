#include <algorithm>
#include <array>
#include <ranges>
#include <utility>

#include "serialization/fields.hpp"

namespace kinema {
namespace {

// The names of the enumerators, in their order.
constexpr std::array<std::string_view, 3> coordinate_names{"value", "integral", "compressed_value"};
constexpr std::array<std::string_view, 5> pooling_names{"mean", "max", "excess", "crossing_rate",
                                                        "argmax_rate"};

Json serialize_enumerators(const auto& values, std::span<const std::string_view> names) {
  Json::array_t items;
  for (const auto value : values) {
    items.emplace_back(names[std::to_underlying(value)]);
  }
  return items;
}

template <typename Enum>
std::vector<Enum> read_enumerators(const Json& fields, std::string_view key,
                                   std::span<const std::string_view> names) {
  std::vector<Enum> values;
  for (const std::string& name : read_field<std::vector<std::string>>(fields, key)) {
    const auto found = std::ranges::find(names, name);
    require(found != names.end(), "the field \"{}\" has the unknown value '{}'", key, name);
    values.push_back(static_cast<Enum>(found - names.begin()));
  }
  return values;
}

// The fields that version 4 added keep their defaults if they are absent.
WindowFeatures read_window_features(const Json& fields) {
  WindowFeatures windows{read_integer(fields, "samples"), {}};
  const bool has_views = fields.contains("poolings");
  if (has_views) {
    windows.poolings = read_enumerators<WindowFeatures::Pooling>(fields, "poolings", pooling_names);
  }
  for (const Json& item : get_list(fields, "banks")) {
    auto& bank = windows.banks.emplace_back(
        read_integer(item, "stride"), read_integer(item, "width"),
        read_integers(item, "dimensions"), read_field<Vector>(item, "generators"));
    if (has_views) {
      bank.view = {
          read_enumerators<WindowFeatures::Coordinate>(item, "coordinates", coordinate_names),
          read_field<bool>(item, "is_differenced"), read_field<bool>(item, "keeps_rate")};
      bank.padding = read_integer(item, "padding");
      bank.calibration = read_field<Vector>(item, "calibration");
    }
  }
  windows.normalizes_time =
      fields.contains("normalizes_time") && read_field<bool>(fields, "normalizes_time");
  return windows;
}

Json serialize_features(const WindowFeatures& windows) {
  Json::array_t banks;
  for (const WindowFeatures::Bank& bank : windows.banks) {
    banks.push_back(make_object(
        {{"stride", bank.stride},
         {"width", bank.width},
         {"dimensions", bank.dimensions},
         {"generators", bank.generators},
         {"coordinates", serialize_enumerators(bank.view.coordinates, coordinate_names)},
         {"is_differenced", bank.view.is_differenced},
         {"keeps_rate", bank.view.keeps_rate},
         {"padding", bank.padding},
         {"calibration", bank.calibration}}));
  }
  return make_object({{"kind", "windows"},
                      {"samples", windows.samples},
                      {"poolings", serialize_enumerators(windows.poolings, pooling_names)},
                      {"normalizes_time", windows.normalizes_time},
                      {"banks", std::move(banks)}});
}

Json serialize_features(const DevelopmentFeatures& features) {
  return make_object({{"kind", "development"},
                      {"group", to_string(features.group)},
                      {"channels", features.shape.channels},
                      {"dimension", features.shape.dimension},
                      {"matrix_size", features.shape.matrix_size},
                      {"generators", features.generators}});
}

Json serialize_features(const SignatureFeatures& features) {
  return {{"kind", "signature"}, {"depth", features.depth}};
}

Json serialize_head(const LinearHead& head) {
  return make_object({{"weights", head.weights}, {"biases", head.biases}});
}

Encoder::Features read_features(const Json& fields) {
  const auto kind = read_field<std::string>(fields, "kind");
  if (kind == "windows") {
    return read_window_features(fields);
  }
  if (kind == "signature") {
    return SignatureFeatures{read_integer(fields, "depth")};
  }
  require(kind == "development", "the features are of the unknown kind '{}'", kind);
  return DevelopmentFeatures{parse_group(read_field<std::string>(fields, "group")),
                             {read_integer(fields, "channels"), read_integer(fields, "dimension"),
                              read_integer(fields, "matrix_size")},
                             read_field<Vector>(fields, "generators")};
}

LinearHead read_head(const Json& model) {
  const Json& head = get_field(model, "head");
  return {read_field<Matrix>(head, "weights"), read_field<Vector>(head, "biases")};
}

Json serialize_profile(const TrainingProfile& profile) {
  Json::array_t classes;
  for (const auto& [exemplars, scales] : profile.classes) {
    classes.push_back(make_object({{"exemplars", exemplars}, {"scales", scales}}));
  }
  return make_object({{"length", profile.length},
                      {"duration", profile.duration},
                      {"confidence", profile.confidence},
                      {"classes", std::move(classes)}});
}

std::optional<TrainingProfile> read_profile(const Json& model) {
  if (!model.contains("profile")) {
    return std::nullopt;
  }
  const Json& fields = get_field(model, "profile");
  TrainingProfile profile{read_integer(fields, "length"),
                          read_field<double>(fields, "duration"),
                          read_field<double>(fields, "confidence"),
                          {}};
  for (const Json& entry : get_list(fields, "classes")) {
    profile.classes.push_back(
        {read_field<Matrix>(entry, "exemplars"), read_field<Vector>(entry, "scales")});
  }
  return profile;
}

}  // namespace

Json serialize(const Encoder& encoder) {
  const SeriesPreparation& preparation = encoder.preparation();
  const auto [min, max, sample_period, is_timed, accepts_single_samples] =
      preparation.training_durations;
  return make_object({
      {"preparation", make_object({{"names", preparation.names},
                                   {"duration", preparation.duration},
                                   {"means", preparation.means},
                                   {"deviations", preparation.deviations},
                                   {"path_gains", preparation.path_gains},
                                   {"training_durations",
                                    {{"min", min},
                                     {"max", max},
                                     {"sample_period", sample_period},
                                     {"is_timed", is_timed},
                                     {"accepts_single_samples", accepts_single_samples}}}})},
      {"features", std::visit([](const auto& features) { return serialize_features(features); },
                              encoder.features())},
  });
}

Json serialize(const Classifier& classifier) {
  Json fields = serialize(classifier.encoder());
  append_fields(fields,
                {{"classes", classifier.classes()}, {"head", serialize_head(classifier.head())}});
  if (const auto& profile = classifier.profile()) {
    append_fields(fields, {{"profile", serialize_profile(*profile)}});
  }
  return fields;
}

Json serialize(const Regressor& regressor) {
  Json fields = serialize(regressor.encoder());
  append_fields(fields, {{"head", serialize_head(regressor.head())}});
  return fields;
}

Encoder read_encoder(const Json& fields) {
  const Json& constants = get_field(fields, "preparation");
  SeriesPreparation preparation{
      read_field<std::vector<std::string>>(constants, "names"),
      read_field<double>(constants, "duration"), read_field<Vector>(constants, "means"),
      read_field<Vector>(constants, "deviations"), read_field<Vector>(constants, "path_gains")};
  if (constants.contains("training_durations")) {
    const Json& range = get_field(constants, "training_durations");
    const auto max = read_field<double>(range, "max");
    preparation.training_durations = {
        read_field<double>(range, "min"), max, read_field<double>(range, "sample_period"),
        range.contains("is_timed") ? read_field<bool>(range, "is_timed") : max > 0,
        !range.contains("accepts_single_samples") ||
            read_field<bool>(range, "accepts_single_samples")};
  }
  return Encoder(std::move(preparation), read_features(get_field(fields, "features")));
}

Classifier read_classifier(const Json& fields) {
  return Classifier{read_field<std::vector<std::string>>(fields, "classes"), read_encoder(fields),
                    read_head(fields), read_profile(fields)};
}

Regressor read_regressor(const Json& fields) {
  return Regressor{read_encoder(fields), read_head(fields)};
}

Json serialize(const SkillLibrary& library) {
  const SkillLibrary::Parameters& parameters = library.parameters();
  const Chart& chart = parameters.space.chart;
  Json::array_t skills;
  for (const ProMP& skill : parameters.skills) {
    skills.emplace_back(serialize(skill));
  }
  return make_object({{"labels", parameters.labels},
                      {"skills", std::move(skills)},
                      {"endings", parameters.endings},
                      {"chart", serialize(chart)},
                      {"centre", parameters.space.centre},
                      {"axes", parameters.space.axes},
                      {"resolution", parameters.space.resolution},
                      {"generators", parameters.generators},
                      {"readout", parameters.readout},
                      {"evidence_weights", parameters.evidence_weights},
                      {"strange_distance", parameters.strange_distance},
                      {"coordinates", chart.first_coordinate(std::ssize(chart.quaternions()))}});
}

SkillLibrary read_skill_library(const Json& fields) {
  const auto skills = get_list(fields, "skills") | std::views::transform(read_promp);
  return SkillLibrary(
      {.labels = read_field<std::vector<std::string>>(fields, "labels"),
       .skills = std::ranges::to<std::vector>(skills),
       .endings = read_field<Matrix>(fields, "endings"),
       .space = {read_chart(get_field(fields, "chart"), read_integer(fields, "coordinates")),
                 read_field<Vector>(fields, "centre"), read_field<Matrix>(fields, "axes"),
                 read_field<double>(fields, "resolution")},
       .generators = read_field<Matrix>(fields, "generators"),
       .readout = read_field<Matrix>(fields, "readout"),
       .evidence_weights = read_field<Matrix>(fields, "evidence_weights"),
       .strange_distance = read_field<double>(fields, "strange_distance")});
}

}  // namespace kinema
