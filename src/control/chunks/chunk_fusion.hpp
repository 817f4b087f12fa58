#pragma once

#include <array>
#include <limits>
#include <vector>

#include "control/chunks/chunk_plan.hpp"

namespace kinema::internal {

/// The product of the chunks' Gaussians at each knot. A chunk's precision decays exponentially with
/// its age. The precisions at a knot are normalised to a sum of 1 (covariance intersection), since
/// the errors of one policy are correlated: more chunks do not weaken the smoothness prior.
///
/// Only the constructor allocates.
class ChunkFusion {
 public:
  /// `settings` must outlive it.
  explicit ChunkFusion(const ChunkSettings& settings);

  /// Adds a valid chunk at the time `now`, when the command is at `position`. Returns false, and
  /// changes nothing, if it ends both in the past and before another chunk.
  bool add_chunk(const VectorView& times, const MatrixView& actions, double now,
                 const Vector& position) noexcept;
  void write_plan(ChunkPlan& plan) noexcept;

 private:
  struct Chunk {
    const VectorView& times;
    const MatrixView& actions;
    double now;
    const Vector& position;
    Index first_row;
    Index last_row;
  };

  [[nodiscard]] double get_cell_start(Index row) const noexcept;
  [[nodiscard]] Index find_row(double time) const noexcept;
  void discard_past_knots(double now) noexcept;
  double discount_older_chunks(double start_time) noexcept;
  [[nodiscard]] double get_action(const Chunk& chunk, Index row, Index column) const noexcept;
  void push_action(const Chunk& chunk, Index row) noexcept;
  void load_segment(const Chunk& chunk, Index sample) noexcept;
  void accumulate_targets(const Chunk& chunk, double weight) noexcept;
  void accumulate_levels(const Chunk& chunk, bool is_newest) noexcept;
  void infer_discrete_columns(const MatrixView& actions) noexcept;
  void interpolate_gaps() noexcept;

  const ChunkSettings& settings_;
  Index first_knot_ = 0;
  Index knot_count_ = 0;
  double newest_start_time_ = -std::numeric_limits<double>::infinity();
  double end_time_ = -std::numeric_limits<double>::infinity();
  Matrix targets_;  // The weighted mean at each knot.
  Vector weights_;  // Zero where no chunk covers the knot.
  LevelSchedule levels_;
  std::vector<std::array<double, 2>> observed_levels_;  // NaN until observed.
  bool has_chunk_ = false;

  // Workspace.
  Matrix window_;  // Four consecutive actions, clamped and without outliers.
  std::array<double, 4> window_times_{};
  Matrix segment_;  // The coefficients of a cubic in the fraction of the time between two samples.
  Vector cell_mean_;
  Matrix costates_;
};

}  // namespace kinema::internal
