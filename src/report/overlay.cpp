#include "report/overlay.hpp"

#include <algorithm>
#include <cmath>
#include <ranges>

#include "geometry/chart_fit.hpp"
#include "kinema/core/require.hpp"
#include "preprocessing/column_statistics.hpp"
#include "preprocessing/demonstrations.hpp"

namespace kinema::report {
namespace {

// The recording's position columns, in the model's order.
Trajectory select_model_columns(const PrimitiveView& model, const Trajectory& recording,
                                std::string_view source_name) {
  recording.validate(source_name);
  const Trajectory matched = match_columns(recording, model.names, source_name);
  require(matched.dimension() == model.dimension ||
              (model.has_velocities && matched.dimension() == 2 * model.dimension),
          "{} has {} dimensions, but the model has {}; if it was learned with {}, read the same "
          "columns here",
          source_name, matched.dimension(), model.dimension, OptionReference{"columns"});
  return {matched.times, matched.values.leftCols(model.dimension)};
}

// Cycles that are cut from new recordings can start at any phase. This rotates them all by the
// phase shift with the least squared error to the model's mean.
void match_cycle_phase(const PrimitiveView& model, std::vector<Trajectory>& cycles) {
  constexpr int shift_count = 100;
  const Vector scales = compute_inverse_ranges(model, cycles);
  std::vector<double> errors(shift_count);
  for (const Trajectory& cycle :
       cycles | std::views::take(8) | std::views::transform(subsample_recording)) {
    for (int step = 0; step < shift_count; ++step) {
      const double shift = model.duration * step / shift_count;
      const Matrix residuals =
          (cycle.values - model.compute_mean(cycle.times.array() + shift)) * scales.asDiagonal();
      errors[step] += residuals.array().isNaN().select(0, residuals).squaredNorm();
    }
  }
  const Index best_step = std::ranges::min_element(errors) - errors.begin();
  for (auto& [times, values, names, is_timed] : cycles) {
    times.array() += model.duration * best_step / shift_count;
    const Index pivot = (times.array() <= model.duration).count();
    times.tail(times.size() - pivot).array() -= model.duration;
    std::rotate(times.begin(), times.begin() + pivot, times.end());
    std::rotate(values.data(), values.data() + pivot * values.cols(),
                values.data() + values.size());
  }
}

}  // namespace

void add_model(Scene& scene, const PrimitiveView& model) {
  const auto [times, mean, names, is_timed] = model.sample_mean();
  if (model.compute_std) {
    const Matrix half_width = band_half_width * model.compute_std(times);
    Trajectory outline{Vector(2 * times.size()), Matrix(2 * times.size(), mean.cols())};
    outline.times << times, times.reverse();
    outline.values << mean + half_width, (mean - half_width).colwise().reverse();
    scene.insert(scene.begin(), {MarkStyle::band, std::move(outline)});
  }
  for (const Event& event : model.timeline.events) {
    scene.push_back({MarkStyle::event, {Vector::Constant(1, event.time), Matrix(1, 0)}});
  }
  scene.push_back({MarkStyle::mean, {times, mean}});
}

Overlay make_overlay(const PrimitiveView& model, std::span<const Trajectory> recordings,
                     std::span<const std::string> names, const ReportOptions& options,
                     double period) {
  if (recordings.empty()) {
    return {};
  }
  std::vector<Trajectory> matched;
  for (const auto& [recording, name] : std::views::zip(recordings, names)) {
    matched.push_back(select_model_columns(model, recording, name));
  }
  const bool overrides_trim = options.trim && !(*options.trim && model.preprocessing.trim);
  PreprocessingSteps steps{
      .remove_glitches = options.remove_glitches.value_or(model.preprocessing.remove_glitches),
      .trim = options.trim.value_or(model.preprocessing.trim),
      .align = options.align.value_or(model.preprocessing.align),
      .align_events = model.preprocessing.align_events,
      .motion_interval = overrides_trim ? std::nullopt : model.preprocessing.motion_interval};
  if (model.is_cyclic) {
    // These recordings need not be cut as the model's were. Idle time that is trimmed is ignored.
    const PreprocessedData trimmed = apply_preprocessing(
        matched, {.remove_glitches = steps.trim && steps.remove_glitches, .trim = steps.trim},
        model.chart);
    steps.cut_cycles = internal::compute_mean_duration(trimmed.demonstrations()) > 1.5 * period;
  }
  const PreprocessedData data =
      apply_preprocessing(matched, steps, model.chart, period, model.timeline);
  const Trajectory mean = model.chart.is_plain() ? Trajectory() : model.sample_mean();
  Overlay overlay;
  for (const auto& [index, demonstration] : std::views::enumerate(data.demonstrations())) {
    const std::string& name = names[steps.cut_cycles ? data.recording_indices[index] : index];
    overlay.names.push_back(
        steps.cut_cycles ? format_text("{} from {:.4g} s", name, demonstration.times[0]) : name);
    overlay.durations.push_back(demonstration.duration());
    Trajectory& motion =
        overlay.motions.emplace_back(stretch_recording(demonstration, model.duration));
    if (!model.chart.is_plain()) {
      motion.values = internal::convert_to_columns(
          model.chart, internal::to_continuous_coordinates(model.chart, motion, mean).values);
    }
  }
  if (model.is_cyclic) {
    match_cycle_phase(model, overlay.motions);
  }
  return overlay;
}

Trajectory subsample_recording(const Trajectory& recording) {
  const Index count = std::min(recording.length(), plot_sample_count);
  Trajectory result{Vector(count), Matrix(count, recording.dimension()), recording.names};
  for (Index row = 0; row < count; ++row) {
    const Index source = row * (recording.length() - 1) / std::max<Index>(count - 1, 1);
    result.times[row] = recording.times[source];
    result.values.row(row) = recording.values.row(source);
  }
  return result;
}

Trajectory stretch_recording(Trajectory recording, double duration) {
  recording.times = normalize_times(recording) * duration;
  return recording;
}

Vector compute_inverse_ranges(const PrimitiveView& model, std::span<const Trajectory> motions) {
  const Matrix mean = model.sample_mean().values;
  // Normalisation leaves rounding error in a quaternion's components, even in those that are zero.
  Vector min_ranges = Vector::Constant(model.dimension, 1e-300);
  for (const QuaternionColumns& quaternion : model.chart.quaternions()) {
    min_ranges(quaternion.columns).setConstant(1e-9);
  }
  const auto [minima, maxima] = internal::compute_column_bounds(motions);
  const Vector constants = internal::find_constant_columns(motions);
  return Vector::NullaryExpr(model.dimension, [&](Index column) {
    const double high = std::max(maxima[column], mean.col(column).maxCoeff());
    const double range = high - std::min(minima[column], mean.col(column).minCoeff());
    const double tolerance = std::isnan(constants[column]) ? 1e-9 : 2 * internal::float32_tolerance;
    return range > tolerance * std::abs(high) + min_ranges[column] ? 1 / range : 0;
  });
}

}  // namespace kinema::report
