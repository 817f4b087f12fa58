#pragma once

#include <optional>
#include <span>
#include <string>
#include <vector>

#include "kinema/core/trajectory.hpp"
#include "kinema/geometry/chart.hpp"
#include "kinema/preprocessing/events.hpp"

// The pipeline between recordings and a model. Its steps run in this order: detection of discrete
// columns and rotations, glitch removal, conversion to the chart's coordinates, cycle cutting,
// trimming or alignment of the idle time, alignment by dynamic time warping, alignment on events.
namespace kinema {

/// Declares which columns hold rotations. Those in other columns are detected from their names and
/// values. A column is given by its name or its index.
struct RotationOptions {
  /// Each is the first of four adjacent columns with an optional order (`3`, `3:xyzw`), the columns
  /// of w, x, y and z (`d,a,b,c`), or the order of detected ones without names (`wxyz`, `xyzw`).
  std::vector<std::string> quaternions{};
  std::vector<std::string> degrees{};  ///< Angles with a period of 360.
  std::vector<std::string> radians{};  ///< Angles with a period of 2π.
  std::vector<std::string> plain{};    ///< Columns excluded from detection; `*` disables it.
  /// Each is the first of three adjacent columns that hold an axis times an angle in radians.
  std::vector<std::string> rotation_vectors{};
  /// Angles with any period, such as encoder counts. Each is `COLUMNS:PERIOD`, as in `2,3:4096`.
  std::vector<std::string> periods{};
};

/// `FitOptions` documents the fields.
struct PreprocessingOptions {
  bool with_velocities = false;
  RotationOptions rotations{};
  bool remove_glitches = true;
  bool cyclic = false;
  std::optional<double> rough_period{};
  bool already_cut = false;
  std::optional<bool> trim{};
  bool align = false;
  EventOptions events{};
  std::vector<std::string> source_names{};
};

/// The part of a recording between its idle ends, as fractions of its duration. It excludes the
/// first and the last 5% of the distance moved.
struct MotionInterval {
  double onset = 0;
  double end = 1;

  [[nodiscard]] double length() const { return end - onset; }
  bool operator==(const MotionInterval&) const = default;
};

/// The steps that ran, as a model stores them. The detected rotations are in its `Chart`.
struct PreprocessingSteps {
  bool remove_glitches = true;
  bool cut_cycles = false;
  bool trim = false;  ///< Skipped with `cut_cycles`, which already excludes idle intervals.
  bool align = false;
  bool align_events = false;  ///< False if there were no events.
  /// Set if the demonstrations' idle times differed, so that each was retimed onto this interval.
  std::optional<MotionInterval> motion_interval{};

  [[nodiscard]] bool changes_timing() const {
    return cut_cycles || trim || align || align_events || motion_interval.has_value();
  }
  bool operator==(const PreprocessingSteps&) const = default;
};

/// A sensor spike or sentinel value that was replaced by NaN. The indices refer to the input.
struct Glitch {
  Index demonstration;
  Index row;
  Index column;
  double value;
};

/// The pipeline's result. It refers to the input, which must outlive it.
struct PreprocessedData {
  std::span<const Trajectory> input;
  PreprocessingSteps steps{};
  Chart chart{};
  std::vector<std::string> names{};    ///< Of the position columns; empty if they have none.
  std::vector<Trajectory> modified{};  ///< Empty if no step changed the input.
  std::vector<Glitch> glitches{};      ///< Sorted by demonstration, row and column.
  /// With `steps.cut_cycles`, the index of each cycle's recording.
  std::vector<Index> recording_indices{};
  /// In the demonstrations' mean duration. `clean_recordings` sets only the discrete columns'
  /// indices.
  EventTimeline timeline{};

  [[nodiscard]] std::span<const Trajectory> demonstrations() const {
    return modified.empty() ? input : modified;
  }
};

/// Runs the whole pipeline. The resulting demonstrations are in the coordinates of its chart, where
/// each discrete column is constant at its initial value.
/// Throws `InvalidInput` for recordings or options from which no primitive can be learned.
PreprocessedData preprocess(std::span<const Trajectory> recordings,
                            const PreprocessingOptions& options = {});

/// Runs only validation, the detection of columns and glitch removal, so the values stay in
/// columns. `labels` is empty or has one class for each recording; glitches are then detected per
/// class.
PreprocessedData clean_recordings(std::span<const Trajectory> recordings,
                                  const PreprocessingOptions& options,
                                  std::span<const std::string> labels = {});

/// Runs a model's `steps` with its `chart` on other recordings of the same columns, and returns the
/// values in columns. `rough_period` is for `find_cycles`. `timeline` is the model's: recordings
/// are aligned on its events, and its discrete columns have no glitches.
PreprocessedData apply_preprocessing(std::span<const Trajectory> recordings,
                                     const PreprocessingSteps& steps, const Chart& chart = {},
                                     std::optional<double> rough_period = std::nullopt,
                                     const EventTimeline& timeline = {});

}  // namespace kinema
