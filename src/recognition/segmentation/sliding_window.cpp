#include "recognition/segmentation/sliding_window.hpp"

#include <algorithm>
#include <cmath>
#include <numeric>
#include <utility>

#include "kinema/core/interpolation.hpp"
#include "kinema/core/require.hpp"
#include "recognition/time_stamps.hpp"

namespace kinema::internal {
namespace {

constexpr double max_threshold = 1000;
constexpr double max_window_cost = 10 * max_threshold;

/// Removes the windows for which `predicate(index)` holds, and their entries of `rows`.
void erase_windows(std::vector<Trajectory>& windows, std::vector<Index>& rows,
                   const auto& predicate) {
  std::size_t count = 0;
  for (std::size_t index = 0; index < windows.size(); ++index) {
    if (!predicate(index)) {
      std::swap(windows[count], windows[index]);
      rows[count++] = rows[index];
    }
  }
  windows.resize(count);
  rows.resize(count);
}

/// `window` without times, with `count` samples. A column without values stays missing.
Trajectory resample_window(Trajectory window, Index count) {
  if (window.length() == count) {
    window.is_timed = false;
    return window;
  }
  Matrix values = resample_uniformly(normalize_times(window), window.values, count);
  for (Index column = 0; column < values.cols(); ++column) {
    if (window.values.col(column).array().isNaN().all()) {
      values.col(column).setConstant(window.values(0, column));
    }
  }
  return Trajectory::evenly_spaced(std::move(values));
}

}  // namespace

void validate_segmentation_options(const Classifier& model, const SegmentationOptions& options) {
  require(options.threshold > 0 && options.threshold <= max_threshold,
          "{} must be in (0, {}], got {}", OptionReference{"threshold"}, max_threshold,
          options.threshold);
  require(options.window || model.profile(),
          "this model does not store the length of its training series: train it again, or give "
          "{} in seconds, or in samples for a recording without times",
          OptionReference{"window", "LENGTH"});
  const double window = options.window.value_or(1);
  require(std::isnormal(window) && window > 0, "{} must be finite and > 0, got {}",
          OptionReference{"window"}, window);
}

WindowGeometry::WindowGeometry(const Classifier& model, const SegmentationOptions& options,
                               bool has_times)
    : is_timed(has_times) {
  validate_segmentation_options(model, options);
  if (!is_timed) {
    recognition::require_duration_ignored(model.encoder().preparation(), "the recording");
  }
  const auto& profile = model.profile();
  const double clip_length = profile ? static_cast<double>(profile->length) : 0;
  const double clip_duration = profile ? profile->duration : 0;
  const double clip_step = clip_duration / (clip_length - 1);
  require(!is_timed || options.window || clip_duration > 0,
          "the recording has times but the training series had none, so their sample rates may "
          "differ; give a clip's duration as {}, or train with {}",
          OptionReference{"window", "SECONDS"}, OptionReference{"rate", "HZ"});
  const double step = is_timed ? clip_step : 1;
  length = options.window.value_or(clip_length * step);
  require(is_timed || length >= 2, "{} must be >= 2 samples for a recording without times, got {}",
          OptionReference{"window"}, length);
  max_gap = std::max(length / 4, std::min(1.5 * step, 0.75 * length));
  if (clip_duration == 0 && (profile || !is_timed)) {
    duration = 1;  // As for the training series, which have no times.
  } else if (!options.window) {
    duration = clip_duration;
  } else if (!is_timed) {
    duration = (length - 1) * clip_step;
  }
  const auto* windows = std::get_if<WindowFeatures>(&model.encoder().features());
  if (windows != nullptr && windows->normalizes_time &&
      model.encoder().preparation().duration == 0) {
    const DurationRange& range = model.encoder().preparation().training_durations;
    sample_count =
        std::lround(std::clamp(is_timed ? clip_length : length, range.min + 1, range.max + 1));
  }
}

Trajectory WindowGeometry::make_window(std::span<const double> positions,
                                       const MatrixView& values) const {
  const Index core_count = values.rows();
  const double step = (positions.back() - positions.front()) / static_cast<double>(core_count - 1);
  const Index count =
      std::lround(std::clamp(length / step, static_cast<double>(core_count), 2.0 * core_count - 1));
  const Index margin = (count - core_count) / 2;
  Trajectory window{Vector(count), Matrix(count, values.cols())};
  for (Index row = 0; row < count; ++row) {
    const Index pivot = std::clamp<Index>(row - margin, 0, core_count - 1);
    const Index source = 2 * pivot - (row - margin);
    window.times[row] =
        (positions[pivot] - positions.front()) + (positions[pivot] - positions[source]);
    window.values.row(row) = values.row(source);
  }
  window.times.array() -= double{window.times[0]};
  if (duration) {
    window.times = window.times / window.duration() * *duration;
  }
  if (sample_count) {
    return resample_window(std::move(window), *sample_count);
  }
  return window;
}

Matrix compute_window_costs(const Classifier& model, std::vector<Trajectory> windows,
                            double threshold) {
  Matrix costs =
      Matrix::Constant(std::ssize(windows), std::ssize(model.classes()), max_window_cost);
  std::vector<Index> rows(windows.size());
  std::ranges::iota(rows, 0);
  erase_windows(windows, rows, [&](std::size_t index) { return windows[index].length() == 0; });

  constexpr double typical_novelty = 0.5;
  const auto& profile = model.profile();
  const Matrix novelty = profile
                             ? profile->compute_novelty(model.encoder().preparation(), windows)
                             : Matrix::Constant(std::ssize(rows), costs.cols(), typical_novelty);
  for (Index index = 0; index < std::ssize(rows); ++index) {
    costs.row(rows[index]) = novelty.row(index);
  }
  // These cannot be part of an interval, and may be beyond the encoder's range.
  erase_windows(windows, rows, [&](std::size_t index) {
    return profile && costs.row(rows[index]).minCoeff() > 2 * threshold;
  });

  const Matrix scores = log_softmax(model.head().compute_scores(model.encoder(), windows));
  const double log_confidence = profile ? std::log(profile->confidence) : 0;
  for (Index index = 0; index < std::ssize(rows); ++index) {
    const auto row = scores.row(index).array();
    costs.row(rows[index]).array() += std::max(row.maxCoeff(), log_confidence) - row;
  }
  return costs.cwiseMin(max_window_cost);
}

}  // namespace kinema::internal
