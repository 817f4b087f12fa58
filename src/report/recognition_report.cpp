#include <algorithm>
#include <map>
#include <ranges>

#include "kinema/core/labels.hpp"
#include "kinema/core/require.hpp"
#include "kinema/core/text.hpp"
#include "kinema/io/csv_writer.hpp"
#include "report/html.hpp"
#include "report/overlay.hpp"
#include "report/timeline.hpp"

namespace kinema {
namespace {

using namespace report;

template <typename Item>
std::vector<Item> select_items(const std::vector<Item>& items, std::span<const Index> indices) {
  return {std::from_range,
          indices | std::views::transform([&](Index index) { return items[index]; })};
}

// A model's predicted class for each series.
struct Predictions {
  const LabelledSet& data;
  std::vector<std::string> sources;
  std::vector<std::string> classes;  // A library may have "none of these" after its labels.
  Index label_count;                 // The number of `classes` that are labels.
  std::vector<std::string> true_labels = match_labels(data.labels, classes);
  std::vector<Index> predicted{};
  std::vector<double> probabilities{};

  Predictions(const LabelledSet& set, const ReportOptions& options, std::vector<std::string> labels)
      : data(set),
        sources(make_source_names(options.sources, std::ssize(set.series), "series")),
        classes(std::move(labels)),
        label_count(std::ssize(classes)) {
    require(options.trim != true && options.align != true, "{} is for a ProMP or a DMP",
            OptionReference{options.trim == true ? "trim" : "align"});
    require(set.labels.empty() || set.labels.size() == set.series.size(),
            "there are {} series but {} labels", set.series.size(), set.labels.size());
  }

  [[nodiscard]] bool is_misclassified(Index series) const {
    return !true_labels.empty() && !true_labels[series].empty() &&
           (predicted[series] >= label_count || true_labels[series] != classes[predicted[series]]);
  }
  [[nodiscard]] std::vector<Index> find_series(const auto& predicate) const {
    return {std::from_range,
            std::views::iota(0z, std::ssize(predicted)) | std::views::filter(predicate)};
  }
};

void add_confusion_matrix(Page& page, const Predictions& predictions) {
  constexpr std::size_t max_label_count = 200;
  std::vector<std::string> true_labels;
  std::map<std::string, Index> rows;
  const auto add_row = [&](const std::string& label) {
    if (!label.empty() && rows.emplace(label, std::ssize(rows)).second) {
      true_labels.push_back(label);
    }
  };
  std::ranges::for_each(predictions.classes | std::views::take(predictions.label_count), add_row);
  std::ranges::for_each(predictions.true_labels, add_row);
  if (std::ssize(true_labels) > predictions.label_count) {
    page.add_paragraph(
        format_text("The model does not know these labels, so they count as wrong: {}.",
                    join(std::span(true_labels).subspan(predictions.label_count))));
  }
  page.add_heading("Confusion matrix");
  if (true_labels.size() > max_label_count) {
    page.add_paragraph(format_text("It is drawn for {} labels at most.", max_label_count));
    return;
  }
  page.add_paragraph(
      "A row is a true label, and a column the model's answer. Red cells are mistakes.");
  Matrix cells = Matrix::Zero(std::ssize(true_labels), std::ssize(predictions.classes));
  for (Index series = 0; series < std::ssize(predictions.predicted); ++series) {
    if (const std::string& label = predictions.true_labels[series]; !label.empty()) {
      ++cells(rows[label], predictions.predicted[series]);
    }
  }
  std::vector<TableRow> texts(true_labels.size());
  for (Index row = 0; row < cells.rows(); ++row) {
    const double total = cells.row(row).sum();
    for (Index column = 0; column < cells.cols(); ++column) {
      double& cell = cells(row, column);
      texts[row].push_back(format_text("{:.0f}", cell));
      const double sign = row == column && row < predictions.label_count ? 1 : -1;
      cell = cell > 0 ? sign * (0.2 + 0.8 * cell / total) : 0;
    }
  }
  page.add_heat_map(true_labels, predictions.classes, cells, texts);
}

void add_results(Page& page, const Predictions& predictions) {
  page.add_heading("How well it does");
  if (predictions.true_labels.empty()) {
    page.add_paragraph(
        "Give labelled series to see the accuracy, the confusion matrix and the mistakes.");
    return;
  }
  std::vector<Index> misclassified =
      predictions.find_series([&](Index series) { return predictions.is_misclassified(series); });
  const Index total =
      std::ssize(predictions.predicted) - std::ranges::count(predictions.true_labels, "");
  const Index correct_count = total - std::ssize(misclassified);
  page.add_paragraph(
      format_text("It is right about {} of {} series ({:.1f}%). If it learned from these, expect "
                  "less on new ones.",
                  correct_count, total, 100.0 * correct_count / total));
  add_confusion_matrix(page, predictions);
  if (misclassified.empty()) {
    return;
  }

  constexpr std::size_t max_listed = 50;
  page.add_heading("Mistakes");
  std::ranges::stable_sort(misclassified, {},
                           [&](Index series) { return -predictions.probabilities[series]; });
  misclassified.resize(std::min(misclassified.size(), max_listed));
  page.add_paragraph(format_text("The most confident come first, up to {}.", max_listed));
  std::vector<TableRow> rows;
  for (const Index series : misclassified) {
    const bool is_known = predictions.predicted[series] < predictions.label_count;
    rows.push_back({predictions.sources[series], predictions.true_labels[series],
                    predictions.classes[predictions.predicted[series]],
                    is_known ? format_text("{:.2f}", predictions.probabilities[series]) : ""});
  }
  page.add_table({"series", "true label", "answer", "probability"}, rows);
}

// Some series of one class. Without a `skill`, they are drawn against normalised time.
Scene make_group_scene(const Predictions& predictions, const ReportOptions& options,
                       std::span<const Index> members, std::span<const std::string> model_names,
                       const ProMP* skill) {
  Scene scene;
  Overlay overlay;
  if (skill != nullptr) {
    overlay = make_overlay(PrimitiveView(*skill), select_items(predictions.data.series, members),
                           select_items(predictions.sources, members), options, skill->duration());
  }
  for (const auto [index, series] : std::views::enumerate(members)) {
    scene.emplace_back(
        predictions.is_misclassified(series) ? MarkStyle::misclassified : MarkStyle::demonstration,
        skill != nullptr ? std::move(overlay.motions[index])
                         : match_columns(stretch_recording(predictions.data.series[series], 1),
                                         model_names, predictions.sources[series]));
  }
  if (skill != nullptr) {
    add_model(scene, PrimitiveView(*skill));
  }
  return scene;
}

// Adds a section for each predicted class, with some of its series. A library passes its `skills`,
// and the series are then drawn over their skill's model.
void add_groups(Page& page, const Predictions& predictions, const ReportOptions& options,
                const std::vector<std::string>& model_names, Index dimension,
                std::span<const ProMP> skills = {}) {
  constexpr Index max_drawn = 12;
  const std::vector<std::string> names = make_column_names(model_names, dimension);
  const PlotColumns columns = select_plot_columns(names);
  for (Index group = 0; group < std::ssize(predictions.classes); ++group) {
    const auto members = predictions.find_series(
        [&](Index series) { return predictions.predicted[series] == group; });
    page.add_heading(predictions.classes[group], 3);
    if (!predictions.predicted.empty()) {
      page.add_paragraph(format_text("{} series{}{}", members.size(), members.empty() ? "." : ": ",
                                     join(select_items(predictions.sources, members), ", ", 4)));
    }
    if (group >= predictions.label_count || (members.empty() && skills.empty())) {
      continue;
    }
    std::vector<Index> drawn(std::min(std::ssize(members), max_drawn));
    for (std::size_t index = 0; index < drawn.size(); ++index) {
      drawn[index] = members[index * members.size() / drawn.size()];
    }
    const Scene scene = make_group_scene(predictions, options, drawn, model_names,
                                         skills.empty() ? nullptr : &skills[group]);
    std::string figures;
    for (Index column = columns.first; column < columns.end; ++column) {
      figures += render_plot(names[column], scene, column);
    }
    page.add_figures(figures);
  }
}

void add_dimension_importance(Page& page, const Classifier& model,
                              std::span<const Trajectory> series) {
  constexpr std::size_t max_listed = 50;
  page.add_heading("Dimensions that it relies on");
  if (series.size() < 2) {
    page.add_paragraph("Give two series or more to see the importance of each dimension.");
    return;
  }
  page.add_paragraph(format_text(
      "Permutation importance: the probability that moves to other classes when a dimension is "
      "taken from another series. Dimensions that can replace each other score low. The largest "
      "come first, up to {}.",
      max_listed));
  const Vector importance = model.compute_dimension_importance(series);
  std::vector<Index> order(std::from_range, std::views::iota(0z, importance.size()));
  std::ranges::stable_sort(order, {}, [&](Index column) { return -importance[column]; });
  order.resize(std::min(order.size(), max_listed));
  Matrix shades(order.size(), 1);
  std::vector<TableRow> texts;
  for (const Index column : order) {
    shades(std::ssize(texts), 0) = importance[column] / std::max(importance.maxCoeff(), 1e-3);
    texts.push_back({format_text("{:.1f}%", 100 * importance[column])});
  }
  const auto names = make_column_names(model.encoder().preparation().names, importance.size());
  page.add_heat_map(select_items(names, order), std::vector<std::string>{"importance"}, shades,
                    texts);
}

bool is_timeline_requested(const Classifier& model, const LabelledSet& data,
                           const ReportOptions& options) {
  const auto& profile = model.profile();
  const auto is_long = [&](const Trajectory& series) {
    return profile->duration > 0 && series.is_timed ? series.duration() >= 3 * profile->duration
                                                    : series.length() >= 3 * profile->length;
  };
  return options.timeline.value_or(options.segmentation.window ||
                                   options.segmentation.threshold !=
                                       SegmentationOptions().threshold ||
                                   (profile && data.labels.empty() && !data.series.empty() &&
                                    std::ranges::all_of(data.series, is_long)));
}

// Appends one window from the middle of each of up to 128 labelled intervals.
void append_interval_clips(const Classifier& model, const Trajectory& recording,
                           const Segmentation& segmentation, std::vector<Trajectory>& clips) {
  std::vector<LabelledInterval> intervals = segmentation.intervals;
  std::erase_if(intervals, [](const auto& interval) { return interval.class_index == no_class; });
  const Index length = std::min(segmentation.window_length, recording.length());
  for (const auto& interval : intervals | std::views::stride(std::ssize(intervals) / 128 + 1)) {
    const Index first =
        std::clamp<Index>(interval.first_sample + (interval.sample_count - length) / 2, 0,
                          recording.length() - length);
    Trajectory clip{recording.times.segment(first, length),
                    recording.values.middleRows(first, length), recording.names};
    if (const auto& profile = model.profile()) {
      clip.times = normalize_times(clip) * (profile->duration > 0 ? profile->duration : 1);
    }
    if (!clip.values.array().isNaN().all()) {
      clips.push_back(std::move(clip));
    }
  }
}

void add_timelines(Page& page, const Classifier& model, const Predictions& predictions,
                   const ReportOptions& options) {
  const LabelledSet& data = predictions.data;
  require(!data.series.empty(), "{} requires a recording", OptionReference{"timeline"});
  std::vector<Trajectory> clips;
  for (const auto [index, recording] : std::views::enumerate(data.series)) {
    const std::string& source = predictions.sources[index];
    page.add_heading(format_text("Timeline of {}", source));
    try {
      const Segmentation segmentation = segment(model, recording, options.segmentation);
      add_timeline(page, recording, segmentation);
      append_interval_clips(model, recording, segmentation, clips);
    } catch (const InvalidInput& error) {
      fail("{}: {}", source, error);
    }
  }
  add_dimension_importance(page, model, clips);
}

}  // namespace

std::string html_report(const Classifier& model, const LabelledSet& data,
                        const ReportOptions& options) {
  const SeriesPreparation& preparation = model.encoder().preparation();
  Predictions predictions(data, options, model.classes());
  Page page(options.title.empty() ? "classifier" : options.title);
  page.add_paragraph(format_text("A classifier of series in {}, with {} classes and {} features.",
                                 format_count(preparation.dimension(), "dimension"),
                                 predictions.label_count, model.encoder().feature_count()));
  if (is_timeline_requested(model, data, options)) {
    add_timelines(page, model, predictions, options);
    return page.render();
  }
  if (!data.series.empty()) {
    const Classification result = model.classify(data.series);
    for (const auto& row : result.probabilities.rowwise()) {
      predictions.probabilities.push_back(row.maxCoeff(&predictions.predicted.emplace_back()));
    }
    if (const Index novel_count = (result.novelty.array() > 1).count(); novel_count > 0) {
      page.add_paragraph(
          format_text("Low confidence in {} of {} series, which are unlike the training series of "
                      "their predicted class.",
                      novel_count, data.series.size()));
    }
  }
  add_results(page, predictions);
  add_dimension_importance(page, model, data.series);
  page.add_heading("Groups");
  if (!data.series.empty()) {
    page.add_paragraph(
        "Some of the series given each answer, in up to three dimensions, against the "
        "fraction of their duration. Red ones have another label.");
  }
  add_groups(page, predictions, options, preparation.names, preparation.dimension());
  return page.render();
}

std::string html_report(const SkillLibrary& model, const LabelledSet& data,
                        const ReportOptions& options) {
  Predictions predictions(data, options, model.labels());
  for (Index series = 0; series < std::ssize(data.series); ++series) {
    try {
      const Recognition result = model.recognise(data.series[series]);
      predictions.predicted.push_back(result.is_known() ? result.skill : predictions.label_count);
      predictions.probabilities.push_back(result.is_known() ? result.probabilities[result.skill]
                                                            : 0);
    } catch (const InvalidInput& error) {
      fail("{}: {}", predictions.sources[series], error);
    }
  }
  if (std::ranges::count(predictions.predicted, predictions.label_count) > 0) {
    predictions.classes.emplace_back("none of these");
  }
  Page page(options.title.empty() ? "skill library" : options.title);
  page.add_paragraph(format_text("A library of {} in {}.",
                                 format_count(predictions.label_count, "skill"),
                                 format_count(model.dimension(), "dimension")));
  add_results(page, predictions);
  page.add_heading("Groups");
  page.add_paragraph(
      "Each skill in up to three dimensions, against time in seconds. Blue: its mean and "
      "95% band. Grey: some of the series taken for it. Red ones have another label.");
  add_groups(page, predictions, options, model.names(), model.dimension(),
             model.parameters().skills);
  return page.render();
}

}  // namespace kinema
