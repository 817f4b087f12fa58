#include "kinema/recognition/skill_library.hpp"

#include <algorithm>
#include <array>

#include "kinema/core/require.hpp"
#include "recognition/skills/recogniser.hpp"

namespace kinema {
namespace {

recognition::DecimatingBuffer make_buffer(const SkillLibrary& library, const Trajectory& motion) {
  motion.validate("the motion");
  const Trajectory prefix = match_columns(motion, library.names(), "the motion");
  require(prefix.dimension() == library.dimension(),
          "the motion has {} dimensions, but the library has {}", prefix.dimension(),
          library.dimension());
  return {library.parameters().space, prefix};
}

}  // namespace

SkillEvidence parse_skill_evidence(std::string_view name) {
  constexpr std::array<std::string_view, 3> names{"both", "developments", "likelihood"};
  const auto* found = std::ranges::find(names, name);
  require(found != names.end(), "{} must be both, developments or likelihood, got \"{}\"",
          OptionReference{"evidence"}, name);
  return static_cast<SkillEvidence>(found - names.begin());
}

SkillLibrary::SkillLibrary(Parameters parameters)
    : recogniser_(std::make_shared<const recognition::Recogniser>(std::move(parameters))) {}

const SkillLibrary::Parameters& SkillLibrary::parameters() const {
  return recogniser_->parameters();
}

const ProMP& SkillLibrary::skill(std::string_view label) const {
  return parameters().skills[recogniser_->find_skill(label)];
}

Recognition SkillLibrary::recognise(const Trajectory& prefix, SkillEvidence evidence) const {
  return recogniser_->recognise(make_buffer(*this, prefix).make_path(), evidence);
}

Completion SkillLibrary::complete(const Trajectory& prefix,
                                  const CompletionOptions& options) const {
  return recogniser_->complete(make_buffer(*this, prefix), options);
}

SkillTracker::SkillTracker(SkillLibrary library) : library_(std::move(library)) {
  library_.recogniser_->get_likelihood();  // The first sample must not wait for the tables.
  reset();
}
SkillTracker::SkillTracker(SkillTracker&& other) noexcept = default;
SkillTracker& SkillTracker::operator=(SkillTracker&& other) noexcept = default;
SkillTracker::~SkillTracker() = default;

void SkillTracker::push(const VectorView& sample, std::optional<double> time) {
  buffer_->push(sample, time);
}

void SkillTracker::reset() {
  buffer_ = std::make_unique<recognition::DecimatingBuffer>(library_.parameters().space,
                                                            library_.dimension());
}

bool SkillTracker::is_ready() const {
  return buffer_->is_ready();
}

Recognition SkillTracker::recognise(SkillEvidence evidence) const {
  return library_.recogniser_->recognise(buffer_->make_path(), evidence);
}

Completion SkillTracker::complete(const CompletionOptions& options) const {
  return library_.recogniser_->complete(*buffer_, options);
}

}  // namespace kinema
