#pragma once

#include "kinema/recognition/skill_library.hpp"

// The space in which skills are compared, and the paths of motions in it.
namespace kinema::recognition {

/// A time-stamped polyline in a `SkillSpace`. Its active time is a reparametrisation that advances
/// with real time while the path moves, and stops while it is stationary.
class TimedPath {
 public:
  TimedPath(Vector times, Matrix points);

  [[nodiscard]] double duration() const { return times_[times_.size() - 1] - times_[0]; }

  // `fraction` selects the prefix that covers that fraction of the duration.

  [[nodiscard]] TimedPath extract_prefix(double fraction) const;
  [[nodiscard]] double compute_active_time(double fraction = 1) const;
  /// (count, axis): points at uniform active times, which are invariant to speed and sample rate.
  [[nodiscard]] Matrix compute_keypoints(Index count, double fraction = 1) const;
  /// The real times of those points.
  [[nodiscard]] Vector compute_keypoint_times(Index count, double fraction = 1) const;

  /// Whether active time advances at more than half the real rate in the last segment.
  [[nodiscard]] bool is_moving_at_end() const;
  /// The inactive time within the final `interval` seconds.
  [[nodiscard]] double compute_final_idle_time(double interval) const;
  /// The time from the last entry into a ball around the end point of `other` to the end, or 0 if
  /// the path ends outside it. The radius is `relative_radius` < 1 times the maximum distance.
  [[nodiscard]] double compute_time_near_end(const TimedPath& other, double relative_radius) const;

 private:
  struct SegmentPosition {
    Index segment;
    double fraction;
  };

  [[nodiscard]] SegmentPosition find_prefix_end(double fraction) const;
  [[nodiscard]] double interpolate_time(SegmentPosition position) const;
  /// The active time of each segment up to `end`.
  [[nodiscard]] Eigen::ArrayXd compute_active_steps(SegmentPosition end) const;
  /// Calls `visit(index, position)` for each keypoint.
  template <typename Visit>
  void for_each_keypoint(Index count, double fraction, const Visit& visit) const;

  Vector times_;
  Matrix points_;
  /// Duration / length of each segment; infinite where either is zero.
  Eigen::ArrayXd inverse_speeds_;
  /// The length-weighted mean of log(`inverse_speeds_`) up to the end of each segment.
  Vector mean_log_inverse_speeds_;
};

/// The cost of the likelihood is quadratic in the axis count.
constexpr Index max_skill_axes = 8;

SkillSpace fit_skill_space(std::span<const Trajectory> demonstrations, Chart chart);

/// `motion` is (time, column) at uniform times, without missing values.
TimedPath project_motion(const SkillSpace& space, Matrix motion, double duration);

/// A complete demonstration of a skill.
struct SkillExample {
  TimedPath path;
  Index fold;  ///< The cross-validation fold that holds it out, or the fold count if none does.
};

/// The length of the polyline through the rows of `points`.
double compute_arc_length(const Matrix& points);

}  // namespace kinema::recognition
