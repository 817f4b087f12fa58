#pragma once

#include <cstdint>
#include <functional>
#include <span>
#include <vector>

#include "kinema/primitives/promp.hpp"

namespace kinema {

/// A mixture of ProMPs, with a component for each route that the demonstrations take.
///
/// Its base is the most probable component, so a mixture goes wherever a ProMP does, and that
/// component answers the queries. The methods here, and the overloads of `adapt`, `enforce_limits`,
/// `retime` and `plan_motion`, use all components.
// NOLINTBEGIN(bugprone-derived-method-shadowing-base-method): ProMP is a value type, not virtual.
class ProMPMixture : public ProMP {
 public:
  static constexpr Index max_component_count = 64;

  /// `weights` are >= 0, and are normalised. Throws `InvalidInput` unless there is one for each
  /// component, and the components have the same columns.
  ProMPMixture(std::vector<ProMP> components, const Vector& weights,
               std::vector<Index> assignments = {});

  /// Groups the demonstrations by their paths, whatever their timing, and learns each group as
  /// `ProMP::fit` does. The components have the same duration, and are in descending order of
  /// weight. `summary` has each demonstration's figures within its own component.
  static ProMPMixture fit(std::span<const Trajectory> demonstrations,
                          const FitOptions& options = {}, FitSummary* summary = nullptr);

  [[nodiscard]] const std::vector<ProMP>& components() const { return components_; }
  [[nodiscard]] const Vector& weights() const { return weights_; }
  /// The index of each demonstration's component; empty if that is unknown.
  [[nodiscard]] const std::vector<Index>& assignments() const { return assignments_; }
  [[nodiscard]] Index most_probable_index() const;

  /// Each motion comes from a component that is drawn with its weight.
  [[nodiscard]] std::vector<Matrix> sample(const VectorView& times, Index count,
                                           std::uint64_t seed = 0,
                                           Derivative derivative = Derivative::position) const;
  void for_each_sample(const VectorView& times, Index count, std::uint64_t seed,
                       Derivative derivative, const std::function<void(Matrix)>& callback) const;
  [[nodiscard]] double log_likelihood(const Trajectory& demonstration) const;
  /// As `ProMP::add_demonstrations`. It also finds the routes again.
  [[nodiscard]] ProMPMixture add_demonstrations(std::span<const Trajectory> demonstrations,
                                                FitSummary* summary = nullptr) const;

  /// The same components, with each weight multiplied by the likelihood of the via-points.
  [[nodiscard]] ProMPMixture reweight(std::span<const ViaPoint> via_points) const;
  /// Applies `operation` to each component. The weights follow the likelihood of `via_points` or,
  /// without any, that of each new mean path, which favours the components that change least.
  /// A component for which it throws `InvalidInput` stays as it is, with weight zero. If that
  /// leaves only improbable ones, the error is rethrown. All get the duration of the most probable
  /// result.
  [[nodiscard]] ProMPMixture apply(const std::function<ProMP(const ProMP&)>& operation,
                                   std::span<const ViaPoint> via_points = {}) const;

  // These `apply` the methods of `ProMP`.

  [[nodiscard]] ProMPMixture condition(std::span<const ViaPoint> via_points) const;
  [[nodiscard]] ProMPMixture condition(const ViaPoint& via_point) const;
  [[nodiscard]] ProMPMixture with_duration(double seconds) const;
  [[nodiscard]] ProMPMixture with_phase(const Phase& shape) const;
  /// Defined in the planning layer.
  [[nodiscard]] ProMPMixture within(const Limits& limits) const;

 private:
  std::vector<ProMP> components_;
  Vector weights_;
  std::vector<Index> assignments_;
};
// NOLINTEND(bugprone-derived-method-shadowing-base-method)

}  // namespace kinema
