#include "kinema/io/read.hpp"

#include <algorithm>
#include <cmath>
#include <map>
#include <ranges>
#include <set>

#include "io/directory.hpp"
#include "io/formats/formats.hpp"
#include "io/table/table.hpp"
#include "io/table/time_axis.hpp"
#include "io/text.hpp"
#include "kinema/core/interrupt.hpp"
#include "kinema/core/require.hpp"

namespace kinema {
namespace internal {
namespace {

namespace fs = std::filesystem;

std::vector<Recording> read_path(const fs::path& path, bool with_classes,
                                 const ReadOptions& options) {
  const DirectoryListing listing = list_input_files(path, with_classes);
  std::vector<std::string> skipped;
  std::vector<std::string> unrelated;
  for (const std::string& name : listing.ignored) {
    (may_hold_recordings(path / name) ? skipped : unrelated).push_back(name);
  }
  if (!skipped.empty()) {
    warn(options, format_text("{} has recordings or unknown files that were not read: {}",
                              path.string(), join(skipped, ", ", 6)));
  }
  if (options.on_note && !unrelated.empty()) {
    options.on_note(format_text("Not read in {}: {}", path.string(), join(unrelated, ", ", 6)));
  }
  ReadOptions file_options = options;
  std::set<std::string> notes;  // The files of a directory often have the same ones.
  file_options.on_note = [&](std::string_view note) {
    if (options.on_note && notes.emplace(note).second) {
      options.on_note(note);
    }
  };
  std::vector<Recording> recordings;
  for (const ListedFile& file : listing.files) {
    check_interrupt();
    for (Recording& recording : read_recording_file(file.path, file_options)) {
      recording.label = file.label ? file.label : recording.label;
      recordings.push_back(std::move(recording));
    }
  }
  return recordings;
}

struct ColumnDescriptions {
  std::vector<std::string> values;
  std::vector<std::string> excluded;  ///< Each with its role.
};

ColumnDescriptions describe_columns(const Recording& recording) {
  ColumnDescriptions descriptions;
  for (const auto& [index, column] : std::views::enumerate(recording.columns)) {
    const std::string name = column.name.empty() ? std::to_string(index) : column.name;
    if (column.role == value_role) {
      descriptions.values.push_back(name);
    } else if (column.role != time_role) {
      descriptions.excluded.push_back(format_text("{} ({})", name, column.role));
    }
  }
  return descriptions;
}

// Orders the columns by `model_names`, or else as in the first recording that has names.
void match_all_columns(std::vector<Recording>& recordings,
                       std::span<const std::string> model_names) {
  for (Recording& recording : recordings) {
    recording.trajectory =
        match_columns(std::move(recording.trajectory), model_names, recording.source_name);
  }
  const auto named = std::ranges::find_if(
      recordings, [](const Recording& recording) { return !recording.trajectory.names.empty(); });
  const Recording& reference = named == recordings.end() ? recordings.front() : *named;
  const std::vector<std::string> names = reference.trajectory.names;
  for (Recording& recording : recordings) {
    Trajectory& motion = recording.trajectory;
    if (motion.dimension() != reference.trajectory.dimension()) {
      fail("{} has {} value columns ({}), but {} has {} ({}); select the same columns with {}",
           recording.source_name, motion.dimension(), join(describe_columns(recording).values),
           reference.source_name, reference.trajectory.dimension(),
           join(describe_columns(reference).values), OptionReference{"columns"});
    }
    motion = match_columns(std::move(motion), names, recording.source_name);
    motion.names = names;
  }
}

// Rejects recordings that state different units for one column.
void check_units(const std::vector<Recording>& recordings) {
  std::map<std::string, std::pair<std::string_view, const Recording*>> first_units;
  for (const Recording& recording : recordings) {
    for (const auto& [index, column] : std::views::enumerate(recording.columns)) {
      if (column.unit.empty() || column.role != value_role) {
        continue;
      }
      const std::string name = column.name.empty() ? std::to_string(index) : column.name;
      const auto [unit, other] =
          first_units.try_emplace(to_lower_case(name), column.unit, &recording).first->second;
      require(unit == column.unit,
              "column {} has the unit {} in {}, but {} in {}; convert the files to one unit, or "
              "leave the column out with {}",
              name, column.unit, recording.source_name, unit, other->source_name,
              OptionReference{"columns"});
    }
  }
}

bool is_untimed(const Recording& recording) {
  return recording.time_source.empty();
}

void report_inferences(const std::vector<Recording>& recordings, const ReadOptions& options) {
  if (const Index count = std::ranges::count_if(recordings, is_untimed); count > 0) {
    const std::string& name = std::ranges::find_if(recordings, is_untimed)->source_name;
    options.on_note(format_text("{} lasts one second; set {} or {}",
                                count == 1
                                    ? name + " has no time, so it"
                                    : format_text("{} recordings have no time, so each", count),
                                rate_option, OptionReference{"time", "COLUMN"}));
  }
  const Recording& first = recordings.front();
  if (!is_untimed(first) && !options.time && !options.rate) {
    options.on_note(format_text("Time: {} (override with {} or {})", first.time_source,
                                OptionReference{"time", "COLUMN:UNIT"}, rate_option));
  }
  const std::vector<std::string> excluded = describe_columns(first).excluded;
  if (!excluded.empty() && options.columns.empty()) {
    options.on_note(format_text("Columns left out: {}", join(excluded, ", ", 6)));
  }
}

std::vector<Recording> read_sources(std::span<const Source> sources, bool with_classes,
                                    const ReadOptions& options) {
  require(!sources.empty(), "no recordings are given");
  require(!options.rate || (std::isfinite(*options.rate) && *options.rate > 0),
          "{} must be positive and finite, got {}", OptionReference{"rate"},
          options.rate.value_or(0));
  std::vector<Recording> recordings;
  for (const Source& source : sources) {
    const auto* frame = std::get_if<Frame>(&source);
    auto motions = frame != nullptr ? read_frame(*frame, options)
                                    : read_path(std::get<fs::path>(source), with_classes, options);
    recordings.append_range(std::views::as_rvalue(motions));
  }
  match_all_columns(recordings, options.model_column_names);
  check_units(recordings);
  for (Recording& recording : recordings) {
    recording.trajectory.is_timed = !is_untimed(recording);
  }
  if (options.on_note) {
    report_inferences(recordings, options);
  }
  return recordings;
}

LabelledRecordings to_labelled_recordings(std::vector<Recording> recordings) {
  LabelledRecordings result;
  const Recording& first = recordings.front();
  for (Recording& recording : recordings) {
    require(recording.label.has_value() == first.label.has_value(),
            "of {} and {}, only one has a label", first.source_name, recording.source_name);
    require(recording.target.has_value() == first.target.has_value(),
            "of {} and {}, only one has a target", first.source_name, recording.source_name);
    if (recording.label) {
      result.labels.push_back(*recording.label);
    }
    if (recording.target) {
      result.targets.push_back(*recording.target);
    }
    result.source_names.push_back(recording.source_name);
    result.series.push_back(std::move(recording.trajectory));
  }
  return result;
}

}  // namespace
}  // namespace internal

Trajectory read(const Source& source, const ReadOptions& options) {
  std::vector<Recording> recordings = internal::read_sources({&source, 1}, false, options);
  if (recordings.size() > 1) {
    const auto* frame = std::get_if<Frame>(&source);
    fail("{} holds {} motions, expected one",
         frame != nullptr ? frame->source_name : std::get<std::filesystem::path>(source).string(),
         recordings.size());
  }
  return std::move(recordings[0].trajectory);
}

std::vector<Trajectory> read_demonstrations(std::span<const Source> sources,
                                            const ReadOptions& options,
                                            std::vector<std::string>* source_names) {
  std::vector<Trajectory> trajectories;
  std::vector<std::string> names;
  for (Recording& recording : internal::read_sources(sources, false, options)) {
    trajectories.push_back(std::move(recording.trajectory));
    names.push_back(std::move(recording.source_name));
  }
  if (source_names != nullptr) {
    *source_names = std::move(names);
  }
  return trajectories;
}

std::vector<Trajectory> read_demonstrations(std::span<const std::filesystem::path> paths,
                                            const ReadOptions& options,
                                            std::vector<std::string>* source_names) {
  return read_demonstrations(std::vector<Source>(paths.begin(), paths.end()), options,
                             source_names);
}

LabelledRecordings read_labelled(const Source& source, const ReadOptions& options) {
  return internal::to_labelled_recordings(inspect(source, options));
}

LabelledRecordings read_labelled(std::span<const std::filesystem::path> paths,
                                 const ReadOptions& options) {
  const std::vector<Source> sources(paths.begin(), paths.end());
  return internal::to_labelled_recordings(internal::read_sources(sources, true, options));
}

std::vector<Recording> inspect(const Source& source, const ReadOptions& options) {
  return internal::read_sources({&source, 1}, true, options);
}

}  // namespace kinema
