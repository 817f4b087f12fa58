#pragma once

#include <limits>
#include <memory>
#include <optional>
#include <span>
#include <vector>

#include "control/motion_bounds.hpp"
#include "control/obstacle_set.hpp"
#include "control/quintic_spline.hpp"
#include "kinema/primitives/dmp.hpp"
#include "kinema/primitives/promp.hpp"

namespace kinema::internal {

/// What an offset from the model's path must be at one time.
struct Waypoint {
  double time = -std::numeric_limits<double>::infinity();
  Matrix offset;  ///< (derivative, coordinate); NaN is free.
};

/// A ProMP's mean or a DMP's reference path, in coordinates and at any time of the model's clock.
/// The `noexcept` methods do not allocate.
class ModelPath {
 public:
  explicit ModelPath(const ProMP& model);
  explicit ModelPath(const DMP& model);

  /// After its end, a stroke returns to rest at its final position within `seconds`.
  void set_settling_duration(double seconds) noexcept;
  /// Takes the mean and the obstacles of a ProMP of the same shape. Returns false, and changes
  /// nothing, if the obstacles exceed the capacity.
  bool assign(const ProMP::Parameters& model) noexcept;

  /// `state` is (3, coordinate), and `workspace` (3, basis function).
  void evaluate(Matrix& state, double time, Matrix& workspace) const noexcept;
  /// From a table, which is faster and also gives the jerk: `state` may be (4, coordinate).
  void interpolate(Matrix& state, double time) const noexcept;
  /// The total variation of a stroke's coordinate from `time` to the end.
  [[nodiscard]] double compute_remaining_distance(Index coordinate, double time) const noexcept;
  /// The smallest bounds that contain the path up to `duration()`.
  [[nodiscard]] MotionBounds compute_extent() const;

  [[nodiscard]] const Phase& phase() const noexcept { return phase_; }
  [[nodiscard]] const Matrix& weights() const noexcept { return weights_; }
  [[nodiscard]] const ObstacleSet& obstacles() const noexcept { return obstacles_; }
  /// Bounds on the whole path, as in `QuinticSpline::add_hull_to`.
  [[nodiscard]] const Matrix& hull() const noexcept { return hull_; }
  /// The final position of a stroke, or the centre of a cycle.
  [[nodiscard]] const Vector& goal() const noexcept { return goal_; }
  [[nodiscard]] double duration() const noexcept { return phase_.duration(); }
  [[nodiscard]] bool is_cyclic() const noexcept { return phase_.is_cyclic(); }
  /// When a stroke has settled.
  [[nodiscard]] double rest_time() const noexcept { return duration() + settling_duration_; }
  /// A time step that resolves the peaks of the derivatives.
  [[nodiscard]] double resolution() const noexcept {
    return duration() / static_cast<double>(interval_count_);
  }
  /// How long a local change of the path lasts on each side, by default.
  [[nodiscard]] double local_duration() const noexcept;
  /// Times that differ by at most this are equal.
  [[nodiscard]] double time_tolerance() const noexcept { return 1e-4 * local_duration(); }
  /// The model's events and exact constraints before its end, in time order. Requests keep them.
  [[nodiscard]] const std::vector<Waypoint>& anchors() const noexcept { return anchors_; }

 private:
  ModelPath(const Basis& basis, const Phase& phase, const Chart& chart, const Matrix& weights,
            Index min_intervals);

  void add_anchor(double time, Index row, Index coordinate);
  void add_event_anchors(std::span<const Event> events);
  [[nodiscard]] double get_knot_time(Index knot) const noexcept;
  void fill_table() noexcept;

  Basis basis_;
  Phase phase_;
  Matrix weights_;
  Vector goal_;
  std::optional<DMP> dmp_;
  std::vector<Waypoint> anchors_;
  double settling_duration_ = 0;
  Index interval_count_;
  // Of a cycle it holds two periods, because a DMP may join its cycle during the first.
  QuinticSpline table_;
  // Three rows for each knot of the table: the basis and its derivatives. Null if that is large.
  std::shared_ptr<const Matrix> knot_features_;
  ObstacleSet obstacles_;
  Matrix hull_;
  Matrix state_, basis_workspace_;
};

}  // namespace kinema::internal
