#pragma once

#include <span>
#include <vector>

#include "kinema/core/random.hpp"
#include "recognition/skills/space.hpp"

namespace kinema::recognition {

/// Progress is discretised into this many uniform bins.
constexpr Index progress_bins = 24;

/// Uniform within a bin, clamped to 1. Half of the last bin's samples are therefore exactly 1.
double sample_progress(Index bin, Random& random);

/// The fit of one skill to a prefix.
struct SkillMatch {
  double log_likelihood;  ///< Marginalised over progress.
  double progress;
  double distance;  ///< The squared Mahalanobis distance per coordinate, in the most probable bin.
};

/// The distribution of a prefix's keypoints under each ProMP, in each progress bin.
class ProgressLikelihood {
 public:
  ProgressLikelihood(const SkillSpace& space, std::span<const ProMP> models);

  /// One result for each skill.
  [[nodiscard]] std::vector<SkillMatch> match_prefix(const TimedPath& prefix) const;

 private:
  /// One value for each progress bin. Single precision keeps the tables in the cache.
  using BinArray = Eigen::Array<float, progress_bins, 1>;

  /// One skill's mean μ and covariance L Lᵀ in every bin.
  struct Table {
    /// For each row of L⁻¹: its entry of −L⁻¹μ, and then the row up to the diagonal.
    std::vector<BinArray> whitening;
    BinArray log_determinants;

    void set_moments(Index bin, const Vector& mean, Matrix covariance);
  };

  Index keypoint_count_;
  std::vector<Table> tables_;  ///< One for each skill.
};

}  // namespace kinema::recognition
