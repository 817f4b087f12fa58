#pragma once

#include <atomic>
#include <memory>

#include "recognition/skills/decimating_buffer.hpp"
#include "recognition/skills/likelihood.hpp"
#include "recognition/skills/readout.hpp"

namespace kinema::recognition {

/// A row of `SkillLibrary::Parameters::endings`, from a skill's complete demonstrations. The
/// skill's mean is no substitute, since it averages over different arrival times.
Vector compute_median_ending(std::span<const SkillExample> demonstrations);

/// A skill's mean motion and median ending, against which progress is measured.
struct ReferenceMotion {
  static constexpr Index length = 200;

  Matrix mean;  ///< (time, column), at `length` uniform times.
  TimedPath path;
  double arc_length;
  Vector ending;

  ReferenceMotion(const SkillSpace& space, const ProMP& skill, const VectorView& median_ending);

  /// Keypoints do not change while a motion dwells at its goal, so `progress` stalls there. This
  /// estimates it from the time since the start of the final approach instead.
  [[nodiscard]] double correct_for_dwell(double progress, const TimedPath& prefix) const;
};

/// The scores of one prefix under each skill.
struct SkillScores {
  std::vector<SkillMatch> matches;
  Matrix values;  ///< (2, skill): the log-likelihoods and the readout's scores.

  /// The log-softmax over skills of the weighted sum of the two rows.
  [[nodiscard]] Vector compute_log_posterior(double likelihood_weight,
                                             double development_weight) const;
};

/// A library's validated parameters, and the tables precomputed from them.
class Recogniser {
 public:
  explicit Recogniser(SkillLibrary::Parameters parameters);

  [[nodiscard]] const SkillLibrary::Parameters& parameters() const { return parameters_; }
  [[nodiscard]] Index find_skill(std::string_view label) const;
  /// The first call computes the tables, which takes far longer than loading the library.
  std::shared_ptr<const ProgressLikelihood> get_likelihood() const;
  [[nodiscard]] SkillScores score_prefix(const TimedPath& prefix) const;
  /// If `skill` is given, the progress and the strangeness refer to it.
  [[nodiscard]] Recognition recognise(const TimedPath& prefix, SkillEvidence evidence,
                                      std::optional<Index> skill = {}) const;
  [[nodiscard]] Completion complete(const DecimatingBuffer& buffer,
                                    const CompletionOptions& options) const;

 private:
  /// The completion given that the motion is `recognition.skill`. `path` is that of `buffer`.
  [[nodiscard]] Completion continue_skill(const DecimatingBuffer& buffer, const TimedPath& path,
                                          Recognition recognition,
                                          std::optional<Index> sample_count) const;

  SkillLibrary::Parameters parameters_;
  KeypointDevelopments developments_;
  Matrix transposed_readout_;
  // Concurrent first calls each compute the tables. A mutex could deadlock with Python's GIL, which
  // the computation acquires to check for an interrupt.
  mutable std::atomic<std::shared_ptr<const ProgressLikelihood>> likelihood_;
  std::vector<ReferenceMotion> references_;
};

}  // namespace kinema::recognition
