#include <algorithm>
#include <array>
#include <memory>

#include "command.hpp"
#include "kinema/core/format.hpp"
#include "kinema/io/classifier_file.hpp"
#include "kinema/io/table_file.hpp"
#include "kinema/recognition/segmentation.hpp"
#include "kinema/serialization/json.hpp"
#include "output.hpp"
#include "recordings.hpp"

namespace kinema::cli {
namespace {

struct SegmentArguments {
  std::filesystem::path model;
  std::filesystem::path recording;
  std::filesystem::path output;
  ReadOptions reading;
  SegmentationOptions segmentation;
  bool per_sample = false;
  bool json = false;
};

std::string format_segmentation_json(const Segmentation& result, bool per_sample) {
  Json::array_t intervals;
  for (const LabelledInterval& interval : result.intervals) {
    intervals.push_back({{"start", interval.start},
                         {"end", interval.end},
                         {"label", result.get_label(interval.class_index)},
                         {"first_sample", interval.first_sample},
                         {"sample_count", interval.sample_count}});
  }
  Json json{{"none_label", result.none_label},
            {"unit", result.is_timed ? "s" : "samples"},
            {"classes", result.classes},
            {"intervals", std::move(intervals)}};
  if (per_sample) {
    Json& labels = json["labels"];
    for (const Index class_index : result.class_indices) {
      labels.push_back(result.get_label(class_index));
    }
  }
  return format_json(json);
}

void add_interval_rows(CsvWriter& table, const Segmentation& result) {
  table.add_texts({{"start", "end", "label", "first_sample", "sample_count"}}).end_row();
  // Counts are written as text, since the shortest form of 100000 as a number is 1e+05.
  const auto add_integer = [&](Index value) { table.add_text(std::to_string(value)); };
  for (const LabelledInterval& interval : result.intervals) {
    if (result.is_timed) {
      table.add_number(interval.start).add_number(interval.end);
    } else {
      add_integer(interval.first_sample);
      add_integer(interval.first_sample + interval.sample_count);
    }
    table.add_text(result.get_label(interval.class_index));
    add_integer(interval.first_sample);
    add_integer(interval.sample_count);
    table.end_row();
  }
}

void add_sample_rows(CsvWriter& table, const Segmentation& result, const Vector& times) {
  table.add_text(result.is_timed ? choose_time_header(times) : "sample")
      .add_text("label")
      .end_row();
  for (Index row = 0; row < times.size(); ++row) {
    if (result.is_timed) {
      table.add_number(times[row]);
    } else {
      table.add_text(std::to_string(row));
    }
    table.add_text(result.get_label(result.class_indices[row])).end_row();
  }
}

bool is_segmentation_output(std::string_view prefix) {
  return std::ranges::any_of(std::array{"start,end,label,first_sample,", "{\n  \"none_label\":"},
                             [&](std::string_view header) { return prefix.starts_with(header); });
}

void write_segmentation_notes(const Classifier& model, const Segmentation& result,
                              bool has_window) {
  const auto none_count = static_cast<double>(std::ranges::count(result.class_indices, no_class));
  write_note(format_text("intervals: {}; window: {} samples; labelled '{}': {:.1f}% of {} samples",
                         result.intervals.size(), result.window_length, result.none_label,
                         100 * none_count / static_cast<double>(result.class_indices.size()),
                         result.class_indices.size()));
  if (!result.is_timed) {
    write_note("the recording has no times, so positions are sample indices");
  }
  if (!model.profile()) {
    write_note("warning: this model cannot detect unfamiliar input until it is trained again");
  } else if (!has_window && !result.is_timed && model.profile()->duration > 0) {
    write_note(
        "warning: the recording is assumed to have the sample rate of the training series, since "
        "it has no times; give --rate HZ");
  }
}

void segment_recording(const SegmentArguments& arguments) {
  using enum TableFormat;
  const TableFormat format =
      arguments.json ? json : choose_table_format(arguments.output, {csv, tsv, json});
  const auto model = load<Classifier>(arguments.model);
  const Trajectory recording =
      read(arguments.recording,
           make_model_read_options(model.encoder().preparation(), arguments.reading));
  const Segmentation result = segment(model, recording, arguments.segmentation);
  if (format == json) {
    write_result(format_segmentation_json(result, arguments.per_sample), arguments.output);
  } else {
    CsvWriter table(get_separator(format));
    if (arguments.per_sample) {
      add_sample_rows(table, result, recording.times);
    } else {
      add_interval_rows(table, result);
    }
    write_result(table.str(), arguments.output);
  }
  write_segmentation_notes(model, result, arguments.segmentation.window.has_value());
}

}  // namespace

Command make_segment_command() {
  const auto arguments = std::make_shared<SegmentArguments>();
  Command command{
      "segment",
      "Label a continuous recording as intervals of a classifier's classes",
      "  kinema segment activities.json session.csv\n"
      "  kinema segment activities.json session.csv --per-sample -o labels.csv",
      {{"MODEL", "", &arguments->model, "A model that train wrote", true},
       {"RECORDING", "", &arguments->recording, "One long recording", true},
       {"--per-sample", "", &arguments->per_sample, "Write the label of each sample"},
       {"--json", "", &arguments->json, "Write JSON, not CSV"},
       {"-o,--output", "FILE", &arguments->output, "The output file (default: standard output)"}},
      [arguments] { segment_recording(*arguments); },
      "`kinema report MODEL RECORDING -o PAGE` draws the timeline.\n"};
  add_segmentation_options(command, arguments->segmentation);
  command.matches_output_prefix = is_segmentation_output;
  return add_reader_options(std::move(command), arguments->reading);
}

}  // namespace kinema::cli
