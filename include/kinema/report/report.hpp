#pragma once

#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "kinema/planning/motion_plan.hpp"
#include "kinema/primitives/dmp.hpp"
#include "kinema/primitives/promp_mixture.hpp"
#include "kinema/recognition/classifier.hpp"
#include "kinema/recognition/segmentation.hpp"
#include "kinema/recognition/skill_library.hpp"

// Each function returns one self-contained HTML page without scripts. The recordings are optional,
// and all diagnostics are computed from them.
namespace kinema {

/// A primitive's demonstrations are preprocessed as the model records. Each of `trim`, `align` and
/// `remove_glitches` that is set overrides that record.
struct ReportOptions {
  std::string title{};                 ///< By default, the kind of model.
  std::vector<std::string> sources{};  ///< A name for each recording; by default, its index.
  std::optional<bool> trim{};
  std::optional<bool> align{};
  /// The duration in seconds at which a primitive or its cycle is drawn, and via-points are timed.
  std::optional<double> duration{};
  std::optional<bool> remove_glitches{};
  /// Whether a classifier's series are continuous recordings, each of which is segmented and drawn
  /// as a timeline. Default: if `segmentation` has a window or another threshold, or if they have
  /// no labels and each is at least three times as long as the training series.
  std::optional<bool> timeline{};
  SegmentationOptions segmentation{};
  /// The limits to compare a primitive with, which the report does not enforce. Default: those that
  /// a ProMP records.
  Limits limits{};
  /// The obstacles to draw, which a DMP's rollout avoids. Default: those that a ProMP records.
  std::vector<Obstacle> obstacles{};

  template <typename Primitive>
  [[nodiscard]] Primitive apply_duration(const Primitive& model) const {
    return duration ? model.with_duration(*duration) : model;
  }
};

/// The plots show the model adapted to `via_points`; the diagnostics describe it unadapted.
std::string html_report(const ProMP& model, std::span<const Trajectory> demonstrations = {},
                        const ReportOptions& options = {},
                        std::span<const ViaPoint> via_points = {});

/// The plots show every route, and each demonstration is compared with the nearest one.
std::string html_report(const ProMPMixture& model, std::span<const Trajectory> demonstrations = {},
                        const ReportOptions& options = {},
                        std::span<const ViaPoint> via_points = {});

/// The plots show the result of `plan_motion`; the diagnostics describe the model before it.
std::string html_report(const ProMP& model, std::span<const Trajectory> demonstrations,
                        const ReportOptions& options, MotionRequest request);
std::string html_report(const ProMPMixture& model, std::span<const Trajectory> demonstrations,
                        const ReportOptions& options, MotionRequest request);

/// `adapted` is the same model with another start, goal or limits, which the plots then show.
std::string html_report(const DMP& model, std::span<const Trajectory> demonstrations = {},
                        const ReportOptions& options = {}, const std::optional<DMP>& adapted = {});

/// The confusion matrix and the list of misclassified series require labels.
std::string html_report(const Classifier& model, const LabelledSet& data = {},
                        const ReportOptions& options = {});
std::string html_report(const SkillLibrary& model, const LabelledSet& data = {},
                        const ReportOptions& options = {});

/// Whether a file that starts with `prefix` is a page from `html_report`.
bool is_html_report(std::string_view prefix);

}  // namespace kinema
