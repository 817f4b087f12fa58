#pragma once

#include <functional>

#include "kinema/report/report.hpp"
#include "report/plot.hpp"

namespace kinema::report {

/// The half-width of the 95% band, in standard deviations.
constexpr double band_half_width = 1.96;

/// The number of samples in a plotted line.
constexpr Index plot_sample_count = 150;

/// The interface of a ProMP or a DMP that a report uses. The arguments must outlive it.
struct PrimitiveView {
  template <typename Model>
  explicit PrimitiveView(const Model& model, std::span<const Obstacle> avoided_obstacles = {})
      : names(model.names()),
        dimension(model.dimension()),
        duration(model.duration()),
        chart(model.chart()),
        preprocessing(model.parameters().preprocessing.value_or(PreprocessingSteps{})),
        timeline(get_event_timeline(model.parameters())),
        is_cyclic(model.is_cyclic()) {
    if constexpr (std::same_as<Model, ProMP>) {
      has_velocities = model.parameters().velocity_noise.size() > 0;
      evaluate = [&model](const Vector& times, Derivative derivative) {
        return model.mean(times, derivative);
      };
      compute_std = [&model](const Vector& times) { return model.std(times); };
    } else {
      evaluate = [&model, avoided_obstacles](const Vector& times, Derivative derivative) {
        return model.rollout(times, derivative, avoided_obstacles);
      };
    }
  }

  [[nodiscard]] Matrix compute_mean(const Vector& times) const {
    return evaluate(times, Derivative::position);
  }

  [[nodiscard]] Trajectory sample_mean() const {
    const Vector times = Vector::LinSpaced(plot_sample_count, 0, duration);
    return {times, compute_mean(times)};
  }

  std::vector<std::string> names;  ///< Empty if the model has none.
  Index dimension;
  double duration;
  Chart chart;
  PreprocessingSteps preprocessing;  ///< The defaults if the model does not record them.
  EventTimeline timeline;
  bool is_cyclic;
  bool has_velocities = false;
  std::function<Matrix(const Vector&, Derivative)> evaluate;
  std::function<Matrix(const Vector&)> compute_std;  ///< Empty for a DMP.
  std::span<const ProMP> routes;                     ///< A mixture's components, or none.
};

/// Adds the mean on top of the scene, and a ProMP's band beneath it.
void add_model(Scene& scene, const PrimitiveView& model);

/// Preprocessed demonstrations or their cycles, in a model's time, columns and rotation branches.
struct Overlay {
  std::vector<Trajectory> motions;
  std::vector<std::string> names;
  std::vector<double> durations;  ///< Before they were scaled to the model's.
};

/// `names` has one for each recording. For a cyclic model, recordings longer than 1.5 times
/// `period` are cut into cycles of about that period.
Overlay make_overlay(const PrimitiveView& model, std::span<const Trajectory> recordings,
                     std::span<const std::string> names, const ReportOptions& options,
                     double period);

/// At most `plot_sample_count` evenly spaced rows, for statistics.
Trajectory subsample_recording(const Trajectory& recording);

/// The recording with its times scaled to run from 0 to `duration`.
Trajectory stretch_recording(Trajectory recording, double duration);

/// 1 / range of each column over `motions` (not empty) and the model's mean; 0 if it is constant.
Vector compute_inverse_ranges(const PrimitiveView& model, std::span<const Trajectory> motions);

}  // namespace kinema::report
