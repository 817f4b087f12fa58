#include "recognition/skills/recogniser.hpp"

#include <algorithm>
#include <cmath>
#include <set>
#include <utility>

#include "core/spans.hpp"
#include "core/statistics.hpp"
#include "kernels/algebra.hpp"
#include "kinema/core/labels.hpp"
#include "kinema/core/require.hpp"
#include "kinema/core/text.hpp"
#include "kinema/recognition/linear_head.hpp"
#include "recognition/rotation_embedding.hpp"

namespace kinema::recognition {
namespace {

SkillLibrary::Parameters validate_parameters(SkillLibrary::Parameters library) {
  const auto& [labels, models, endings, space, generators, readout, weights, strange_distance] =
      library;
  require(!models.empty() && models.size() == labels.size() &&
              std::set(labels.begin(), labels.end()).size() == labels.size(),
          "a library requires skills with one distinct label each, got {} skills and {} labels",
          models.size(), labels.size());
  const Index dimension = models[0].dimension();
  for (const ProMP& model : models) {
    require(model.dimension() == dimension && !model.is_cyclic(),
            "a library's skills must all have {} dimensions, and none may be cyclic", dimension);
  }
  require(endings.rows() == std::ssize(models) && endings.cols() == 3 && endings.allFinite(),
          "the library's endings must be finite and have shape ({}, 3)", models.size());
  const Index chart_columns =
      std::ssize(space.chart.flat_columns()) + 4 * std::ssize(space.chart.quaternions());
  require((space.chart.is_plain() || chart_columns == dimension) &&
              space.centre.size() == count_embedded_coordinates(space.chart, dimension) &&
              space.axes.rows() == space.centre.size() && space.axes.cols() > 0 &&
              space.axes.cols() <= max_skill_axes && space.centre.allFinite() &&
              space.axes.allFinite() && space.resolution > 0,
          "the library's space must be finite and match its skills' {} dimensions", dimension);
  require(
      weights.rows() == 3 && weights.cols() == 2 && weights.allFinite() && strange_distance > 0,
      "the library's evidence_weights must be finite with shape (3, 2), and strange_distance > 0");
  return library;
}

// In seconds, or as fractions of a duration.
struct Ending {
  double active;    // Of the whole motion.
  double approach;  // From the start of the final approach to the end.
  double dwell;     // The stationary part of `approach`.
};

Ending measure_ending(const TimedPath& path) {
  constexpr double approach_radius = 0.35;  // Relative to the motion's extent.
  const double approach = path.compute_time_near_end(path, approach_radius);
  return {path.compute_active_time(), approach, path.compute_final_idle_time(approach)};
}

double compute_coarse_length(const TimedPath& path) {
  return compute_arc_length(path.compute_keypoints(12));
}

}  // namespace

Vector compute_median_ending(std::span<const SkillExample> demonstrations) {
  Matrix fractions(3, demonstrations.size());
  for (Index index = 0; index < fractions.cols(); ++index) {
    const auto [active, approach, dwell] = measure_ending(demonstrations[index].path);
    fractions.col(index) << active, approach, dwell;
    fractions.col(index) /= std::max(demonstrations[index].path.duration(), 1e-300);
  }
  Vector medians(3);
  for (Index row = 0; row < 3; ++row) {
    const std::span<double> values = as_span(fractions.row(row));
    const double lower = compute_quantile(values, 0.5);
    medians[row] = (lower + compute_quantile(values, 0.5, QuantileMethod::inverted_cdf)) / 2;
  }
  return medians;
}

ReferenceMotion::ReferenceMotion(const SkillSpace& space, const ProMP& skill,
                                 const VectorView& median_ending)
    : mean(skill.mean(Vector::LinSpaced(length, 0, skill.duration()))),
      path(project_motion(space, mean, skill.duration())),
      arc_length(compute_coarse_length(path)),
      ending(median_ending) {}

double ReferenceMotion::correct_for_dwell(double progress, const TimedPath& prefix) const {
  constexpr double goal_radius = 0.3;  // Relative to the motion's extent.
  // A shorter prefix that is near the goal, such as the start of a loop, has not arrived.
  constexpr double min_length_fraction = 0.7;
  // Decelerating to rest is measured as a dwell of about this fraction of the duration.
  constexpr double braking_fraction = 0.03;
  // The correction is at most this multiple of the shorter of the two dwell times. It is therefore
  // zero for a motion that continues, or that pauses late in a skill without a dwell.
  constexpr double max_dwell_multiple = 4;

  const Ending reference{ending[0], ending[1], ending[2]};
  if (reference.dwell <= braking_fraction || path.compute_time_near_end(prefix, goal_radius) == 0 ||
      compute_coarse_length(prefix) < min_length_fraction * arc_length) {
    return progress;
  }
  const Ending observed = measure_ending(prefix);
  const double rate = reference.active / std::max(observed.active, 1e-300);
  const double time_progress = 1 - reference.approach + rate * observed.approach;
  const double dwell = std::min(rate * observed.dwell, reference.dwell) - braking_fraction;
  return std::max(progress, std::min({time_progress, progress + max_dwell_multiple * dwell, 1.0}));
}

Vector SkillScores::compute_log_posterior(double likelihood_weight,
                                          double development_weight) const {
  return log_softmax(likelihood_weight * values.row(0) + development_weight * values.row(1))
      .transpose();
}

Recogniser::Recogniser(SkillLibrary::Parameters parameters)
    : parameters_(validate_parameters(std::move(parameters))),
      developments_(parameters_.generators, parameters_.space.axes.cols()),
      transposed_readout_(parameters_.readout.transpose()) {
  require(transposed_readout_.rows() == std::ssize(parameters_.skills) &&
              transposed_readout_.cols() == developments_.feature_count() &&
              transposed_readout_.allFinite(),
          "the library's readout must be finite and have shape ({}, {})",
          developments_.feature_count(), parameters_.skills.size());
  for (Index skill = 0; skill < std::ssize(parameters_.skills); ++skill) {
    references_.emplace_back(parameters_.space, parameters_.skills[skill],
                             parameters_.endings.row(skill).transpose());
  }
}

Index Recogniser::find_skill(std::string_view label) const {
  const std::optional<Index> found = find_class(parameters_.labels, label);
  if (!found) {
    fail("the library has no skill \"{}\"; its skills are {}", label, join(parameters_.labels));
  }
  return *found;
}

std::shared_ptr<const ProgressLikelihood> Recogniser::get_likelihood() const {
  if (!likelihood_.load()) {
    likelihood_ = std::make_shared<const ProgressLikelihood>(parameters_.space, parameters_.skills);
  }
  return likelihood_.load();
}

SkillScores Recogniser::score_prefix(const TimedPath& prefix) const {
  SkillScores scores{get_likelihood()->match_prefix(prefix), Matrix(2, parameters_.skills.size())};
  std::ranges::transform(scores.matches, scores.values.data(), &SkillMatch::log_likelihood);
  const Matrix features = developments_.compute_features(
      prefix.compute_keypoints(KeypointDevelopments::keypoint_count));
  kernels::write_thin_product_transposed(scores.values.bottomRows(1), features,
                                         transposed_readout_);
  return scores;
}

Recognition Recogniser::recognise(const TimedPath& prefix, SkillEvidence evidence,
                                  std::optional<Index> skill) const {
  const SkillScores scores = score_prefix(prefix);
  const auto weights = parameters_.evidence_weights.row(std::to_underlying(evidence));
  Recognition result{};
  scores.compute_log_posterior(weights[0], weights[1]).maxCoeff(&result.skill);
  // The weights are calibrated for progress >= 1/8. Below that, tempering prevents overconfidence.
  const double tempering =
      std::clamp(std::pow(8 * scores.matches[result.skill].progress, 2), 1e-6, 1.0);
  result.probabilities =
      scores.compute_log_posterior(tempering * weights[0], tempering * weights[1]).array().exp();
  result.skill = skill.value_or(result.skill);
  const SkillMatch& match = scores.matches[result.skill];
  result.progress = references_[result.skill].correct_for_dwell(match.progress, prefix);
  result.strangeness = std::sqrt(match.distance / parameters_.strange_distance);
  return result;
}

}  // namespace kinema::recognition
