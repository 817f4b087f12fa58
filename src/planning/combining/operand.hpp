#pragma once

#include <optional>
#include <span>
#include <string>
#include <vector>

#include "kinema/primitives/promp.hpp"

namespace kinema::internal {

/// One primitive of a blend or a chain, evaluated on the result's clock and in the result's chart.
struct Operand {
  Basis basis;
  Phase phase;
  double start_time = 0;
  /// Beyond its ends, a stroke continues at its end velocity and stops within about this time.
  double extrapolation_time = 0;
  Matrix weight_mean{};  ///< (coordinate, basis function)
  /// (basis function, coordinate · latent): loadings on latents that are separate for each
  /// coordinate. It has no columns if they are all merged into `shared_root`.
  Matrix independent_root{};
  Matrix shared_root{};  ///< (basis function, coordinate · latent): loadings on common latents.
  /// The exact constraints, with `time` as a fraction of the duration. Their targets are unused.
  std::vector<Constraint> constraints{};
  RestEnds rest{};
  /// In the result's columns, with `time` as a fraction of the duration.
  std::vector<Event> events{};
  std::vector<DiscreteColumn> discrete_columns{};  ///< In the result's columns.
  Vector noise{};
  Vector ranges{};
  Chart result_chart{};
  std::vector<QuaternionColumns> frames{};  ///< The frame of the weights, for each quaternion.

  [[nodiscard]] Index dimension() const { return weight_mean.rows(); }
  [[nodiscard]] Index latent_count() const { return shared_root.cols() / dimension(); }
  [[nodiscard]] double end_time() const { return start_time + phase.duration(); }

  /// (time, basis function)
  [[nodiscard]] Matrix evaluate_features(const VectorView& times, Derivative derivative) const;
  /// (time, coordinate), for the position or the velocity.
  [[nodiscard]] Matrix evaluate_mean(const VectorView& times,
                                     Derivative derivative = Derivative::position) const;
  /// (time, coordinate · latent): the position's loadings on the shared latents.
  [[nodiscard]] Matrix evaluate_loadings(const VectorView& times) const;
  /// The exact constraints on the result's clock, up to `max_time`. A cyclic operand's repeat.
  [[nodiscard]] std::vector<Constraint> transfer_constraints(double max_time) const;
};

/// The primitives of a blend or a chain, in common columns and a common chart.
struct OperandSet {
  std::vector<Operand> items;
  std::vector<std::string> names;
  Chart chart;
  Vector ranges;  ///< The maximum over the operands, for each coordinate.
  /// Empty unless all the primitives have the same.
  std::optional<PreprocessingSteps> preprocessing;
  std::vector<Obstacle> obstacles;  ///< Those of all the primitives.
  Limits limits;                    ///< The tightest of each bound.
  bool is_timed = true;             ///< Whether all the primitives are.

  [[nodiscard]] double find_min_duration() const;
};

enum class Combination { constant_blend, time_varying_blend, chain };

/// Converts the primitives to the first one's column order. Quaternion signs and angle branches are
/// chosen to minimise their distance: over the duration in a blend, and at the joins in a chain.
OperandSet make_operand_set(std::span<const ProMP> primitives, Combination combination);

}  // namespace kinema::internal
