#pragma once

#include <span>
#include <vector>

#include "recognition/rotation_bank.hpp"
#include "recognition/skills/space.hpp"

// Scores each skill by ridge regression on the developments of a prefix's keypoints.
namespace kinema::recognition {

/// so(3) developments of time-augmented keypoints.
class KeypointDevelopments {
 public:
  static constexpr Index keypoint_count = 16;

  /// Throws `InvalidInput` unless `generators` has the layout of `sample_generators`.
  KeypointDevelopments(const Matrix& generators, Index axis_count);

  /// One row for each channel, with a rotation vector for each axis and for time.
  static Matrix sample_generators(Index axis_count);

  [[nodiscard]] Index feature_count() const {
    return std::ssize(banks_) * RotationBank::entries + 1;
  }
  /// One row: the entries of the developments, and a constant 1 for the bias.
  [[nodiscard]] Matrix compute_features(const Matrix& keypoints) const;

 private:
  std::vector<RotationBank> banks_;
};

/// The weights (feature, skill) of each cross-validation fold, followed by those fitted on all
/// examples. `examples` is indexed by skill.
std::vector<Matrix> fit_readouts(const KeypointDevelopments& developments,
                                 std::span<const std::vector<SkillExample>> examples,
                                 Index fold_count);

}  // namespace kinema::recognition
