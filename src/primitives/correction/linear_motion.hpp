#pragma once

#include <array>
#include <optional>
#include <span>
#include <utility>
#include <vector>

#include "geometry/tangent.hpp"
#include "kinema/primitives/dmp.hpp"
#include "kinema/primitives/promp.hpp"
#include "primitives/correction/coordinate_limits.hpp"

namespace kinema::internal {

/// A ProMP's mean or a DMP's reference path, as an affine function of each coordinate's weights.
class LinearMotion {
 public:
  explicit LinearMotion(const ProMP& model);
  explicit LinearMotion(const DMP& model);

  /// It has no covariance. Its `constraints` are the values that a correction must keep, sorted
  /// by coordinate; a DMP's are its start and goal.
  [[nodiscard]] const ProMP::Parameters& parameters() const { return parameters_; }
  /// The motion from time 0 repeats after at most this many durations.
  [[nodiscard]] Index cycle_count() const { return dmp_ && dmp_->is_cyclic() ? 2 : 1; }
  /// The ends and the times at which the jerk may be discontinuous, as increasing fractions of the
  /// duration.
  [[nodiscard]] std::vector<double> list_breakpoints() const;
  /// (time, basis function): the motion's derivative with respect to a coordinate's weights.
  [[nodiscard]] Matrix compute_features(const VectorView& times, Derivative derivative) const;
  /// (time, coordinate): the constant term for these `features`. It is empty for a ProMP.
  [[nodiscard]] Matrix compute_offsets(const VectorView& times, Derivative derivative,
                                       const Matrix& features) const;

 private:
  ProMP::Parameters parameters_;
  std::optional<DMP> dmp_;
  std::optional<DMP> unit_response_;  // It has a coordinate for each basis function.
};

/// The bounds at all times on one derivative of one coordinate; or, if `is_angular`, on the norm of
/// the angular derivative of the quaternion whose three coordinates start there.
struct BoxConstraint {
  Index coordinate;
  Derivative derivative;
  double lower;
  double upper;
  double scale;  ///< The demonstrated range, in the derivative's unit.
  bool is_angular = false;

  [[nodiscard]] Index order() const { return static_cast<Index>(derivative); }
  [[nodiscard]] bool bounds_same_value(const BoxConstraint& other) const {
    return coordinate == other.coordinate && derivative == other.derivative;
  }
};

/// One for each finite bound, sorted by coordinate and then by derivative.
std::vector<BoxConstraint> list_box_constraints(const ProMP::Parameters& model,
                                                const CoordinateLimits& limits);

/// Nearly the same motion, in which the weights of the boxes' coordinates lead from the start to
/// the goal by themselves. A DMP adapts any other shape to its ends, which is not linear in the
/// weights, so only these coordinates may then be corrected.
DMP absorb_end_offsets(const DMP& model, std::span<const BoxConstraint> boxes);

/// The quaternion of an angular box.
inline const QuaternionColumns& get_quaternion(const Chart& chart, const BoxConstraint& box) {
  return chart.quaternions()[(box.coordinate - chart.first_coordinate(0)) / 3];
}

/// Evaluates a motion at fixed times for any `weights`, which are (coordinate, basis function).
class MotionSampler {
 public:
  /// `motion` must outlive the sampler.
  MotionSampler(const LinearMotion& motion, Vector times)
      : motion_(motion), times_(std::move(times)) {}

  [[nodiscard]] const Vector& times() const { return times_; }
  /// (time, basis function), computed on first use.
  [[nodiscard]] const Matrix& get_features(Index order) const;
  /// The quantity that `box` bounds, at every time or at one.
  [[nodiscard]] Vector evaluate(const Matrix& weights, const BoxConstraint& box) const;
  [[nodiscard]] double evaluate(const Matrix& weights, const BoxConstraint& box, Index row) const;
  /// The coordinates of an angular box with their derivatives up to its own, at one time.
  [[nodiscard]] TangentState evaluate_rotation(const Matrix& weights, const BoxConstraint& box,
                                               Index row) const;
  /// (coordinate of the box, basis function): the gradient of `evaluate` at one time.
  [[nodiscard]] Matrix compute_gradient(const Matrix& weights, const BoxConstraint& box,
                                        Index row) const;

 private:
  [[nodiscard]] double evaluate_coordinate(const Matrix& weights, Index coordinate, Index order,
                                           Index row) const;

  const LinearMotion& motion_;
  Vector times_;
  mutable std::array<Matrix, derivative_names.size()> features_;
  mutable std::array<Matrix, derivative_names.size()> offsets_;
};

}  // namespace kinema::internal
