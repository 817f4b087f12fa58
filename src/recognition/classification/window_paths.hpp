#pragma once

#include <array>
#include <optional>
#include <vector>

#include "kinema/recognition/window_features.hpp"

namespace kinema::internal {

/// Builds the paths that the banks of `WindowFeatures` develop for one series. It resamples the
/// series once for all banks that share a view. The arguments must outlive it.
class WindowPathBuilder {
 public:
  /// `index` identifies the series in error messages.
  WindowPathBuilder(const SeriesPreparation& preparation, const WindowFeatures& features,
                    const Trajectory& series, Index index)
      : preparation_(&preparation), features_(&features), series_(&series), index_(index) {}

  /// Writes the path's increments, (step, coordinate). A path that is shorter than one window gets
  /// more padding than `bank.padding`.
  void write_increments(const WindowFeatures::Bank& bank, std::vector<float>& increments);

 private:
  [[nodiscard]] double count_samples_at_training_rate() const;
  [[nodiscard]] UniformSeries resample_series(bool keeps_rate) const;
  const UniformSeries& get_signal(const WindowFeatures::View& view);

  const SeriesPreparation* preparation_;
  const WindowFeatures* features_;
  const Trajectory* series_;
  Index index_;
  /// Indexed by `keeps_rate` and `is_differenced`.
  std::array<std::array<std::optional<UniformSeries>, 2>, 2> signals_;
};

}  // namespace kinema::internal
