#pragma once

#include <functional>
#include <optional>
#include <span>

#include "kinema/primitives/promp.hpp"

namespace kinema {

/// The exponent α(t) ≥ 0 of a primitive's density in a blend.
class Activation {
 public:
  /// A constant.
  Activation(double value = 1) : value_(value) {}  // NOLINT(google-explicit-constructor)
  /// Any function of the seconds from the blend's start. `blend` samples it.
  explicit Activation(std::function<double(double)> function) : function_(std::move(function)) {}
  /// Piecewise linear between the knots, and constant outside them. A repeated time gives a step.
  static Activation through(const VectorView& times, const VectorView& values);

  [[nodiscard]] bool is_constant() const { return !function_; }
  [[nodiscard]] double operator()(double time) const {
    return function_ ? function_(time) : value_;
  }

 private:
  double value_ = 1;
  std::function<double(double)> function_;
};

/// A blend's default duration: that of the longest stroke or, if all are cyclic, the longest cycle.
double compute_blend_duration(std::span<const ProMP> primitives);

/// The product of the primitives' Gaussians at each time. `activations` has one element for each
/// primitive, or is empty for α = 1:
///
///     Σ* = (Σᵢ αᵢ Σᵢ⁻¹)⁻¹,   μ* = Σ* Σᵢ αᵢ Σᵢ⁻¹ μᵢ
///
/// It is regularised only where it would be discontinuous. Strokes are scaled to `duration`, and
/// cycles repeat. The result is cyclic if all primitives are, the activations are constant and
/// `duration` is not given. It meets and stores the exact constraints of the active primitives, and
/// `InvalidInput` is thrown if they contradict each other, or if their discrete columns do not
/// switch alike. It stores and meets all their obstacles and limits, and without `duration` may be
/// slowed down for that.
ProMP blend(std::span<const ProMP> primitives, std::span<const Activation> activations = {},
            std::optional<double> duration = {});

struct ChainOptions {
  /// The duration of each transition, in seconds. What exceeds the pause overlaps the primitives.
  /// The default is the pause or, without one, 20% to 50% of the next primitive's duration.
  std::optional<double> handover{};
  /// Seconds inserted between consecutive primitives, to move from one's end to the next's start.
  /// The default is the travel time at the primitives' own speed, or zero if `handover` is set.
  std::optional<double> pause{};
};

/// The primitives in sequence, with smooth transitions. The duration is the sum of theirs and the
/// pauses. The result meets and stores all their exact constraints, and has all their events.
/// Likewise their obstacles and limits, for which it may be slowed down.
ProMP chain(std::span<const ProMP> primitives, const ChainOptions& options = {});

}  // namespace kinema
