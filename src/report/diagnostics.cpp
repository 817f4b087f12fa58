#include "report/diagnostics.hpp"

#include <algorithm>
#include <cmath>
#include <numeric>
#include <ranges>

#include "kinema/core/format.hpp"
#include "kinema/io/csv_writer.hpp"

namespace kinema::report {
namespace {

struct ErrorStatistics {
  double squared_error_sum = 0;
  double in_band_count = 0;
  double count = 0;

  void add(double error, bool in_band) {
    squared_error_sum += error * error;
    in_band_count += in_band ? 1 : 0;
    ++count;
  }
  [[nodiscard]] double rms_percent() const {
    return 100 * std::sqrt(squared_error_sum / std::max(count, 1.0));
  }
  [[nodiscard]] double band_percent() const { return 100 * in_band_count / std::max(count, 1.0); }
};

// Indices, in descending order of distance.
std::vector<Index> sort_by_distance(const std::vector<ErrorStatistics>& statistics) {
  std::vector<Index> order(statistics.size());
  std::ranges::iota(order, 0);
  std::ranges::stable_sort(order, {},
                           [&](Index index) { return -statistics[index].rms_percent(); });
  return order;
}

std::string_view describe_coverage(double coverage) {
  if (coverage < 85) {
    return "That is too few: these motions differ from the ones it learned, or were not "
           "preprocessed as those were.";
  }
  return coverage > 99 ? "The band is wider than these motions need, as is typical for the ones it "
                         "learned from: it allows for new ones."
                       : "The band matches how much they vary.";
}

void add_fit_table(Page& page, const Overlay& overlay,
                   const std::vector<ErrorStatistics>& statistics, bool has_band) {
  constexpr std::size_t max_listed = 20;
  std::vector<Index> order = sort_by_distance(statistics);
  const double median_distance = statistics[order[order.size() / 2]].rms_percent();
  const double max_distance = statistics[order[0]].rms_percent();
  if (order.size() >= 3 && max_distance > 2.5 * median_distance && max_distance > 1) {
    page.add_paragraph(
        format_text("Look at {}: it lies {:.1f}% from the mean, where {:.1f}% is typical, "
                    "and may not belong.",
                    overlay.names[order[0]], max_distance, median_distance));
  }
  if (order.size() > max_listed) {
    page.add_paragraph(format_text("These are the {} furthest of {}.", max_listed, order.size()));
    order.resize(max_listed);
  }
  TableRow header{"motion", "seconds", "distance", "in the band"};
  header.resize(has_band ? 4 : 3);
  std::vector<TableRow> rows;
  for (const Index index : order) {
    rows.push_back({overlay.names[index], format_text("{:.4g}", overlay.durations[index]),
                    format_text("{:.1f}%", statistics[index].rms_percent()),
                    format_text("{:.1f}%", statistics[index].band_percent())});
    rows.back().resize(header.size());
    if (statistics[index].count == 0) {
      std::fill(rows.back().begin() + 2, rows.back().end(), "no values");
    }
  }
  page.add_table(header, rows);
}

// The model or, for a mixture, the component whose mean is nearest to `motion`.
PrimitiveView select_nearest_route(const PrimitiveView& model, const Trajectory& motion,
                                   const Vector& scales) {
  const auto nearest = std::ranges::min_element(model.routes, {}, [&](const ProMP& route) {
    const Matrix errors = (motion.values - route.mean(motion.times)) * scales.asDiagonal();
    return errors.array().isNaN().select(0, errors).squaredNorm();
  });
  return model.routes.empty() ? model : PrimitiveView(*nearest);
}

}  // namespace

void add_diagnostics(Page& page, const PrimitiveView& model, const Overlay& overlay) {
  page.add_heading("How well it fits");
  ErrorStatistics total;
  std::vector<ErrorStatistics> by_motion(overlay.motions.size());
  std::vector<ErrorStatistics> by_column(model.dimension);
  const Vector scales =
      by_motion.empty() ? Vector() : compute_inverse_ranges(model, overlay.motions);
  for (const auto& [index, recording] : std::views::enumerate(overlay.motions)) {
    const Trajectory motion = subsample_recording(recording);
    const PrimitiveView route = select_nearest_route(model, motion, scales);
    const Matrix errors = (motion.values - route.compute_mean(motion.times)).cwiseAbs();
    const Matrix deviations = route.compute_std ? route.compute_std(motion.times) : errors;
    for (Index entry = 0; entry < errors.size(); ++entry) {
      const Index column = entry % model.dimension;
      if (std::isnan(errors(entry)) || scales[column] == 0) {
        continue;
      }
      for (ErrorStatistics* target : {&total, &by_motion[index], &by_column[column]}) {
        target->add(errors(entry) * scales[column],
                    errors(entry) <= band_half_width * deviations(entry));
      }
    }
  }
  if (total.count == 0) {
    page.add_paragraph("Give demonstrations that move to see how well the model describes them.");
    return;
  }
  const Index worst = sort_by_distance(by_column)[0];
  page.add_paragraph(format_text(
      "The motions given lie {:.1f}% of each dimension's range from the mean (root mean square). "
      "They are furthest from it in {}, at {:.1f}%.",
      total.rms_percent(), make_column_names(model.names, model.dimension)[worst],
      by_column[worst].rms_percent()));
  if (model.compute_std) {
    page.add_paragraph(format_text("The 95% band holds {:.1f}% of their values. {}",
                                   total.band_percent(), describe_coverage(total.band_percent())));
  }
  add_fit_table(page, overlay, by_motion, static_cast<bool>(model.compute_std));
}

}  // namespace kinema::report
