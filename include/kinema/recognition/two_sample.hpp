#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "kinema/core/trajectory.hpp"
#include "kinema/primitives/promp_mixture.hpp"

namespace kinema {

struct ComparisonOptions {
  static constexpr Index max_permutations = 1'000'000;

  /// Significance level (type I error rate). Sets too small to attain it are rejected.
  double level = 0.05;
  /// Random permutations, or samples of a model. If fewer permutations exist, all are enumerated.
  Index permutations = 999;
  std::uint64_t seed = 0;

  void validate() const;
};

/// One tested property of the motions, such as `position` or `roughness`.
struct Aspect {
  std::string name;
  double p_value;  ///< Adjusted for multiple testing across the aspects.
};

struct Comparison {
  std::vector<Aspect> aspects;
  double level;
  /// The characteristic-function distance between the standardised sets. Empty for a model.
  std::optional<double> distance{};

  /// The minimum over the aspects.
  [[nodiscard]] double p_value() const;
  [[nodiscard]] bool different() const { return p_value() <= level; }
};

/// A permutation test of whether two sets of motions have the same distribution. Lengths, sample
/// rates and missing values may differ between the sets, and are no difference. The test is exact
/// if all series are sampled alike, and its result is invariant to units. All series must be
/// timed, or none.
Comparison two_sample_test(std::span<const Trajectory> first, std::span<const Trajectory> second,
                           const ComparisonOptions& options = {});

/// A goodness-of-fit test of `model`. Each demonstration spans the whole phase, as in `ProMP::fit`.
/// On the model's training data the test is conservative.
Comparison two_sample_test(const ProMP& model, std::span<const Trajectory> demonstrations,
                           const ComparisonOptions& options = {});
/// Tests each demonstration against its most probable component. The weights are not tested.
Comparison two_sample_test(const ProMPMixture& model, std::span<const Trajectory> demonstrations,
                           const ComparisonOptions& options = {});

}  // namespace kinema
