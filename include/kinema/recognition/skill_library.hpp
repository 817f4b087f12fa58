#pragma once

#include <memory>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "kinema/primitives/promp.hpp"

namespace kinema {

namespace recognition {
class Recogniser;
class DecimatingBuffer;
}  // namespace recognition

/// The scores that rank the skills. Progress and strangeness always come from the likelihood.
enum class SkillEvidence { both, developments, likelihood };

SkillEvidence parse_skill_evidence(std::string_view name);

/// The result of recognising a prefix of a motion.
struct Recognition {
  Index skill = 0;         ///< The most probable skill, as an index into `SkillLibrary::labels`.
  Vector probabilities;    ///< Of each skill, given that the motion is one of them.
  double progress = 0;     ///< The elapsed fraction of that skill's duration.
  double strangeness = 0;  ///< The distance from that skill; below 1 for held-out demonstrations.

  /// False if the motion is an outlier to the skill.
  [[nodiscard]] bool is_known() const { return strangeness <= 1; }
};

struct CompletionOptions {
  /// The label of the skill to continue. Default: the most probable skill.
  std::optional<std::string> skill{};
  /// The length of `Completion::rest`. Default: from the prefix's mean sample rate.
  std::optional<Index> samples{};
};

/// The predicted continuation of a prefix.
struct Completion {
  Recognition recognition;
  Trajectory rest;  ///< Starts at the time and the values of the prefix's last sample.
  /// The expected RMS error of `rest`, including the observation noise and the uncertainty of the
  /// progress and, unless one is requested, of the skill.
  Matrix std;
  /// The whole motion at the observed speed. `rest` starts at `progress` times its duration.
  ProMP model;
};

/// The coordinates in which skills are compared: invariant to units, quaternion signs and angle
/// wrapping.
struct SkillSpace {
  Chart chart;        ///< Only identifies the rotation columns.
  Vector centre;      ///< The mean of the coordinates, after rotations are embedded.
  Matrix axes;        ///< The projection, (embedded coordinate, axis).
  double resolution;  ///< The standard deviation of the noise along each axis.
};

/// One ProMP for each skill, and a recogniser that identifies the skill from a prefix of a motion
/// at any speed.
class SkillLibrary {
 public:
  struct Parameters {
    std::vector<std::string> labels;
    std::vector<ProMP> skills;
    /// (skill, 3): the median fractions of the demonstrations' durations spent moving, from the
    /// start of the final approach to the end, and dwelling at the goal.
    Matrix endings;
    SkillSpace space;
    Matrix generators;  ///< One row for each channel of the developments.
    Matrix readout;     ///< Ridge weights, (development entry or bias, skill).
    /// (`SkillEvidence`, 2): the weights of the log-likelihood and of the readout's score.
    Matrix evidence_weights;
    double strange_distance;  ///< The squared distance at which strangeness is 1.
  };

  /// Throws `InvalidInput` unless the parameters are finite and have consistent shapes.
  explicit SkillLibrary(Parameters parameters);

  /// Fits a ProMP with `options` for each of at least two distinct labels. `glitches` receives the
  /// excluded values.
  static SkillLibrary fit(std::span<const Trajectory> demonstrations,
                          std::span<const std::string> labels, const FitOptions& options = {},
                          std::vector<Glitch>* glitches = nullptr);
  /// As `fit`, for cluster indices, which become the labels "0", "1", ... One group is allowed.
  static SkillLibrary fit_groups(std::span<const Trajectory> demonstrations,
                                 std::span<const Index> groups, const FitOptions& options = {},
                                 std::vector<Glitch>* glitches = nullptr);

  [[nodiscard]] const Parameters& parameters() const;
  [[nodiscard]] const std::vector<std::string>& labels() const { return parameters().labels; }
  [[nodiscard]] const ProMP& skill(std::string_view label) const;
  [[nodiscard]] Index dimension() const { return parameters().skills[0].dimension(); }
  [[nodiscard]] const std::vector<std::string>& names() const {
    return parameters().skills[0].names();
  }

  /// `prefix` must begin at the motion's start. The unit and origin of its times are arbitrary.
  [[nodiscard]] Recognition recognise(const Trajectory& prefix,
                                      SkillEvidence evidence = SkillEvidence::both) const;
  /// Continues the most probable skill even for an outlier: check `recognition.is_known()`.
  [[nodiscard]] Completion complete(const Trajectory& prefix,
                                    const CompletionOptions& options = {}) const;

 private:
  friend class SkillTracker;

  std::shared_ptr<const recognition::Recogniser> recogniser_;
};

/// Online recognition in bounded time and memory per sample. The results equal the library's for
/// the samples pushed so far.
class SkillTracker {
 public:
  explicit SkillTracker(SkillLibrary library);
  SkillTracker(SkillTracker&& other) noexcept;
  SkillTracker& operator=(SkillTracker&& other) noexcept;
  ~SkillTracker();

  /// Appends a sample, in which NaN is a missing value. `time` defaults to the previous time plus
  /// 1. An invalid sample throws and leaves the tracker unchanged.
  void push(const VectorView& sample, std::optional<double> time = {});
  void reset();

  /// Whether every column has had a value: the precondition of `recognise` and `complete`.
  [[nodiscard]] bool is_ready() const;
  [[nodiscard]] Recognition recognise(SkillEvidence evidence = SkillEvidence::both) const;
  [[nodiscard]] Completion complete(const CompletionOptions& options = {}) const;

 private:
  SkillLibrary library_;
  std::unique_ptr<recognition::DecimatingBuffer> buffer_;
};

}  // namespace kinema
