#pragma once

#include <memory>

#include "kinema/core/matrix.hpp"

namespace kinema {

class MonotoneCurve;

/// A phase with its derivatives in time.
struct PhaseState {
  double value = 0;         ///< z
  double rate = 1;          ///< ż
  double acceleration = 0;  ///< z̈
  double jerk = 0;          ///< dz̈/dt, which is discontinuous at knots.
};

/// The time parametrisation of a motion: the phase z increases from 0 to 1 as time goes from 0 to
/// the duration. Its shape is z as a function of the normalised time s = time / duration.
class Phase {
 public:
  enum class Shape { linear, exponential, knots };

  static constexpr double default_decay = 3;

  /// z = s
  Phase() = default;
  explicit Phase(double duration);
  /// z = (1 − exp(−decay · s)) / (1 − exp(−decay)), over one second. ż decreases, or with a
  /// negative `decay` increases.
  static Phase exponential(double decay = default_decay);
  /// A non-decreasing C² curve through the knots (s, z) = (`shares`, `phases`), over one second.
  /// Both go from 0 to 1, s strictly increasing and z non-decreasing.
  static Phase through(const VectorView& shares, const VectorView& phases);

  /// The same shape with another duration. The result is timed.
  [[nodiscard]] Phase with_duration(double seconds) const;
  /// The same phase, with `is_timed()` set.
  [[nodiscard]] Phase with_timed(bool is_timed) const;
  /// The same shape, run once or periodically. A cyclic phase must have continuous ż and z̈ between
  /// cycles, so an exponential one throws `InvalidInput`.
  [[nodiscard]] Phase with_cyclic(bool cyclic) const;

  [[nodiscard]] Shape shape() const { return shape_; }
  [[nodiscard]] bool is_cyclic() const { return cyclic_; }
  /// False if the duration is a placeholder, because the demonstrations had no times.
  [[nodiscard]] bool is_timed() const { return is_timed_; }
  /// Of the motion, or of one cycle.
  [[nodiscard]] double duration() const { return duration_; }
  /// The mean of ż.
  [[nodiscard]] double rate() const { return 1 / duration_; }
  /// Zero unless the shape is exponential.
  [[nodiscard]] double decay() const { return decay_; }
  /// A row (s, z) for each knot.
  [[nodiscard]] Matrix knots() const;

  /// Whether `time` is within the motion, up to rounding. If cyclic, every finite time is.
  [[nodiscard]] bool contains(double time) const;
  /// For control loops: it does not allocate. A time outside the motion is clamped to it.
  [[nodiscard]] PhaseState state_at(double time) const noexcept;
  /// A row (z, ż, z̈) for each time. Throws `InvalidInput` for one outside the motion.
  [[nodiscard]] Matrix states_at(const VectorView& times) const;

 private:
  Shape shape_ = Shape::linear;
  bool cyclic_ = false;
  bool is_timed_ = true;
  double duration_ = 1;
  double decay_ = 0;
  std::shared_ptr<const MonotoneCurve> curve_;
};

}  // namespace kinema
