#include <vector>

#include "fuzz/targets.hpp"
#include "kinema/io/any_model.hpp"

namespace kinema::fuzz {
namespace {

std::vector<Trajectory> make_series(const Encoder& encoder) {
  Matrix values(6, encoder.preparation().means.size());
  values.reshaped() = Vector::LinSpaced(values.size(), -1, 2).array().sin();
  return {Trajectory::evenly_spaced(values)};
}

void evaluate_model(const ProMP& promp) {
  const Vector times = Vector::LinSpaced(4, 0, promp.duration());
  const Matrix mean = promp.mean(times);
  check_invariant(mean.cols() == promp.dimension(), "the mean has a column for each dimension");
  static_cast<void>(promp.std(times, Derivative::velocity));
  static_cast<void>(promp.covariance(times[1]));
  static_cast<void>(promp.log_likelihood({times, promp.sample(times, 1)[0]}));
  static_cast<void>(promp.condition({times[1], mean.row(2).transpose()}).mean(times));
  if (const ContextScale& context = promp.parameters().context; context.size() > 0) {
    static_cast<void>(promp.with_context(context.mean).mean(times));
  }
}

void evaluate_model(const DMP& dmp) {
  const Vector times = Vector::LinSpaced(4, 0, dmp.duration());
  static_cast<void>(dmp.rollout(times, Derivative::velocity));
  static_cast<void>(dmp.with_goal(dmp.start()).rollout(times));
}

void evaluate_model(const SkillLibrary& library) {
  const ProMP& skill = library.parameters().skills[0];
  const Vector times = Vector::LinSpaced(6, 0, skill.duration() / 2);
  static_cast<void>(library.complete({times, skill.mean(times)}));
}

void evaluate_model(const Encoder& encoder) {
  check_invariant(encoder.encode(make_series(encoder)).cols() == encoder.feature_count(),
                  "the features are counted");
}

void evaluate_model(const Classifier& classifier) {
  static_cast<void>(classifier.classify(make_series(classifier.encoder())));
}

void evaluate_model(const Regressor& regressor) {
  static_cast<void>(regressor.predict(make_series(regressor.encoder())));
}

}  // namespace

// The fuzzer's build ignores checksums, so that a mutated field reaches its validation.
void fuzz_model(std::string_view input) {
  std::visit(
      [](const auto& loaded) {
        evaluate_model(loaded);
        static_cast<void>(to_json(loaded));
      },
      from_json<AnyModel>(input));
}

}  // namespace kinema::fuzz
