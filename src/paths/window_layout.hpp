#pragma once

#include "kernels/windows/table.hpp"
#include "kinema/paths/windows.hpp"

namespace kinema {

/// Approximate costs, relative to that of one step within a segment.
struct WindowCosts {
  double step_factor;  ///< A step that is a factor of its own, with its products.
  double segment_setup;
  double segment_products;
};

/// Divides a path into segments such that each window is a range of them, and the windows into runs
/// for the kernels. A segment's transform is a factor, and a window's is a product of factors.
///
/// Dyadic windows have a level of factors for each of their levels. The segments give level 0, and
/// a later level has the products of pairs in the previous one. Each window is then one factor.
class WindowLayout {
 public:
  WindowLayout(const Windows& windows, Index padded_length, const WindowCosts& costs);

  [[nodiscard]] const Windows& get_windows() const { return windows_; }
  [[nodiscard]] Index get_window_count() const { return window_count_; }
  [[nodiscard]] Index get_level_count() const { return level_count_; }
  [[nodiscard]] const kernels::WindowRun& get_run() const { return run_; }
  [[nodiscard]] bool has_step_factors() const { return segments_ == Segments::steps; }

  /// The segment of a factor in a path of `length` samples, truncated at the path's end.
  [[nodiscard]] Windows::Window get_segment(Index factor, Index length) const;
  /// The number of segments under `window_count` consecutive windows.
  [[nodiscard]] Index count_segments(Index window_count) const;

 private:
  enum class Segments {
    steps,
    strides,        ///< The stride divides the windows' steps.
    split_strides,  ///< Each stride is cut in two where a window ends.
    windows,
    leaves,  ///< The finest dyadic windows.
  };

  void select_sliding_segments(const WindowCosts& costs);
  void set_run(Segments segments, Index pivot, Index stride);

  Windows windows_;
  Index window_count_;
  Index level_count_ = 1;
  Segments segments_ = Segments::steps;
  kernels::WindowRun run_{0, 0, 1, window_count_};  ///< That of the prefixes, unless it is set.
};

}  // namespace kinema
