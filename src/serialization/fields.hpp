#pragma once

#include "kinema/io/any_model.hpp"
#include "serialization/document.hpp"

// Each model, and each part that models share, as a JSON object. docs/formats.md lists the fields.

namespace kinema {

Json serialize(const Chart& chart);
Json serialize(std::span<const Constraint> constraints);
Json serialize(const ProMP& model);
Json serialize(const ProMPMixture& model);
Json serialize(const DMP& model);
Json serialize(const SkillLibrary& library);
Json serialize(const Encoder& encoder);
Json serialize(const Classifier& classifier);
Json serialize(const Regressor& regressor);

/// Empty without a current state.
Json serialize_training_state(const ProMP::Parameters& model);

std::shared_ptr<const internal::TrainingState> read_training_state(const Json& fields,
                                                                   const ProMP::Parameters& model);
Chart read_chart(const Json& fields, Index coordinate_count);
ProMP read_promp(const Json& fields);
ProMPMixture read_promp_mixture(const Json& fields);
DMP read_dmp(const Json& fields);
SkillLibrary read_skill_library(const Json& fields);
Encoder read_encoder(const Json& fields);
Classifier read_classifier(const Json& fields);
Regressor read_regressor(const Json& fields);

/// Adds the fields that version 2 introduced to the `fields` of a version 1 model.
void migrate_from_version_1(Json& fields, std::string_view kind_name);
std::uint64_t compute_version_1_checksum(const Json& value);

}  // namespace kinema
