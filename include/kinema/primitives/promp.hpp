#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "kinema/core/trajectory.hpp"
#include "kinema/primitives/basis.hpp"
#include "kinema/primitives/constraint.hpp"
#include "kinema/primitives/event.hpp"
#include "kinema/primitives/fit_options.hpp"
#include "kinema/primitives/fit_summary.hpp"
#include "kinema/primitives/frame_data.hpp"
#include "kinema/primitives/limits.hpp"
#include "kinema/primitives/obstacle.hpp"
#include "kinema/primitives/phase.hpp"
#include "kinema/primitives/weight_covariance.hpp"

namespace kinema {

namespace internal {
struct TrainingState;
}  // namespace internal

/// Maps a context c to the first shared latents of the weight covariance: whitening·(c − mean).
struct ContextScale {
  Vector mean{};
  Matrix whitening{};

  [[nodiscard]] Index size() const { return mean.size(); }
};

/// A probabilistic movement primitive (Paraschos, Daniel, Peters and Neumann 2013):
///
///     y(t) = Ψ(t) w + ε,   w ~ N(μ, Σw),   ε ~ N(0, Σy)
///
/// Ψ repeats the basis for each coordinate, and Σy is diagonal. The parameters are in the chart's
/// coordinates, and the methods take and return its columns. Times are seconds from the motion's
/// start; a time outside the motion throws `InvalidInput`.
class ProMP {
 public:
  struct Parameters {
    Basis basis;
    Phase phase;
    Matrix weight_mean;                  ///< μ, as (coordinate, basis function).
    WeightCovariance weight_covariance;  ///< Σw
    Vector position_noise;               ///< The diagonal of Σy.
    Vector velocity_noise;               ///< Empty unless velocities were demonstrated.
    Vector ranges;  ///< The demonstrated range of each coordinate. Tolerances are relative to it.
    std::vector<std::string> names{};  ///< One for each column, or none.
    Chart chart{};                     ///< Maps the coordinates to the columns.
    ContextScale context{};            ///< Empty unless the model takes a context.
    /// What μ and Σw are already conditioned on, in the order of conditioning.
    std::vector<Constraint> constraints{};
    /// How the demonstrations were preprocessed; empty if that is unknown.
    std::optional<PreprocessingSteps> preprocessing{};
    std::vector<Event> events{};  ///< In time order.
    /// Their values come from `events`, and their weights are constant.
    std::vector<DiscreteColumn> discrete_columns{};
    std::shared_ptr<const FrameData> frames{};  ///< Null unless the model takes object frames.
    /// At these ends, the velocity and acceleration have zero variance. Their mean is zero too,
    /// unless a via-point has set the velocity.
    RestEnds rest{};
    /// (coordinate, point): the factor on the position noise's standard deviation in `std` and
    /// `covariance`, at evenly spaced phases from 0 to 1. Empty if it is 1 everywhere.
    Matrix noise_profile{};
    /// What `add_demonstrations` needs. Resetting it makes the model's file smaller.
    std::shared_ptr<const internal::TrainingState> training_state{};
    /// The mean meets these and `limits`. Samples, and the result of each operation that changes
    /// the mean or its timing, are corrected to meet them too, or `InvalidInput` is thrown.
    std::vector<Obstacle> obstacles{};
    Limits limits{};
  };

  /// Throws `InvalidInput` unless the parameters are finite and consistent.
  explicit ProMP(Parameters parameters);

  /// Learns by expectation maximisation. Each demonstration spans the whole phase, whatever its
  /// length and time stamps, and the model's duration is their mean duration. Throws
  /// `InvalidInput` if they take several routes, which need a `ProMPMixture`.
  static ProMP fit(std::span<const Trajectory> demonstrations, const FitOptions& options = {},
                   FitSummary* summary = nullptr);
  /// A model without demonstrations, whose mean has these (coordinate, basis function) weights. Its
  /// covariance is a smooth prior, with a standard deviation of about a tenth of each range.
  static ProMP from_weights(const MatrixView& weights, const Phase& phase,
                            std::vector<std::string> names = {});
  /// `add_demonstrations(*this, demonstrations, {context}, summary)` of
  /// kinema/primitives/continuation.hpp: the model of the earlier demonstrations and these.
  [[nodiscard]] ProMP add_demonstrations(std::span<const Trajectory> demonstrations,
                                         const Matrix& context = {},
                                         FitSummary* summary = nullptr) const;

  [[nodiscard]] const Parameters& parameters() const { return parameters_; }
  [[nodiscard]] const Chart& chart() const { return parameters_.chart; }
  /// The number of columns. A quaternion has four columns and three coordinates.
  [[nodiscard]] Index dimension() const {
    return parameters_.weight_mean.rows() + std::ssize(chart().quaternions());
  }
  [[nodiscard]] double duration() const { return parameters_.phase.duration(); }
  /// Whether the motion repeats. Its duration is then one cycle, and every time is valid.
  [[nodiscard]] bool is_cyclic() const { return parameters_.phase.is_cyclic(); }
  [[nodiscard]] const std::vector<std::string>& names() const { return parameters_.names; }
  [[nodiscard]] const std::vector<Constraint>& constraints() const {
    return parameters_.constraints;
  }
  [[nodiscard]] const std::vector<Event>& events() const { return parameters_.events; }

  /// (time, dimension)
  [[nodiscard]] Matrix mean(const VectorView& times,
                            Derivative derivative = Derivative::position) const;
  /// (time, dimension), including the observation noise of a demonstrated derivative.
  [[nodiscard]] Matrix std(const VectorView& times,
                           Derivative derivative = Derivative::position) const;
  /// (dimension, dimension), including the same noise.
  [[nodiscard]] Matrix covariance(double time, Derivative derivative = Derivative::position) const;
  /// Smooth motions, without observation noise. One seed gives the same motions at any times and
  /// for any derivative.
  [[nodiscard]] std::vector<Matrix> sample(const VectorView& times, Index count,
                                           std::uint64_t seed = 0,
                                           Derivative derivative = Derivative::position) const;
  /// Passes the same motions to `callback` one at a time, without storing them.
  void for_each_sample(const VectorView& times, Index count, std::uint64_t seed,
                       Derivative derivative, const std::function<void(Matrix)>& callback) const;
  /// (time, basis function): Φ or its derivative in time, such that `mean` is Φ `weight_mean`ᵀ.
  /// That does not hold for quaternions and discrete columns, so a model with either throws
  /// `InvalidInput` if `strict`. Otherwise the product gives its continuous coordinates.
  [[nodiscard]] Matrix compute_basis_matrix(const VectorView& times,
                                            Derivative derivative = Derivative::position,
                                            bool strict = true) const;
  /// (time, 3 for each quaternion): of the mean motion, in rad/s about the fixed axes.
  [[nodiscard]] Matrix angular_velocity(const VectorView& times) const;
  /// The log density of a whole demonstration, which spans the phase as in `fit`. Velocities may
  /// follow the positions if the model was learned with them.
  [[nodiscard]] double log_likelihood(const Trajectory& demonstration) const;

  /// The posterior given the via-points, which are appended to `constraints()`. Exact ones are met
  /// to 1e-9 of the range. Beyond five standard deviations, the excess is a smooth deformation of
  /// its coordinate alone. A position at time 0 selects the branch of each angle and the sign of
  /// each quaternion. Throws `InvalidInput` if the via-points are contradictory or nearly so.
  [[nodiscard]] ProMP condition(std::span<const ViaPoint> via_points) const;
  [[nodiscard]] ProMP condition(const ViaPoint& via_point) const;
  /// The posterior given a value of `FitOptions::context`. It must precede any via-point. Throws
  /// `InvalidInput` if it would move the mean far outside the demonstrations.
  [[nodiscard]] ProMP with_context(const VectorView& context) const;
  /// The model for new values of `FitOptions::frames`. It must precede any via-point or limit.
  [[nodiscard]] ProMP with_frames(const ObjectFrames& frames) const;
  /// The model whose `weight_mean` is `weights`, except in discrete columns, which keep their
  /// events. The covariance is kept, each constraint's target moves with the mean, and an end whose
  /// velocity or acceleration changes is removed from `rest`.
  [[nodiscard]] ProMP with_weights(const MatrixView& weights) const;
  /// The same paths, scaled uniformly in time.
  [[nodiscard]] ProMP with_duration(double seconds) const;
  /// The same paths and duration, with the shape of another phase.
  [[nodiscard]] ProMP with_phase(const Phase& shape) const;
  /// The same model without its chart, obstacles and limits: it takes and returns coordinates, in
  /// which it is Gaussian.
  [[nodiscard]] ProMP in_coordinates() const;

  // Shorthands for the functions of kinema/planning/limit_enforcement.hpp, defined in that layer.

  /// `enforce_limits(*this, limits)`
  [[nodiscard]] ProMP within(const Limits& limits) const;
  /// `find_shortest_duration(*this, limits, retiming)`
  [[nodiscard]] double shortest_duration(const Limits& limits,
                                         Retiming retiming = Retiming::keep_path) const;
  /// `find_limit_violations(*this, limits)`
  [[nodiscard]] std::vector<LimitViolation> violations(const Limits& limits) const;

 private:
  Parameters parameters_;
};

}  // namespace kinema
