#pragma once

#include <algorithm>

#include "command.hpp"
#include "console.hpp"
#include "kinema/core/format.hpp"
#include "kinema/core/text.hpp"
#include "kinema/io/read.hpp"
#include "kinema/preprocessing/pipeline.hpp"
#include "kinema/recognition/segmentation.hpp"
#include "kinema/recognition/series_preparation.hpp"
#include "python_decoder.hpp"

// The options and notes that the commands that read recordings have in common.
namespace kinema::cli {

/// Adds the options of every command that reads recordings, and prints the reader's notes.
[[nodiscard]] inline Command add_reader_options(Command command, ReadOptions& reading) {
  reading.on_note = write_note;
  reading.on_warning = [](std::string_view text) { write_note(format_text("warning: {}", text)); };
  reading.decoder = find_python_decoder();
  command.options.insert(
      command.options.end(),
      {{"--columns", "LIST", &reading.columns,
        "Names, globs and ranges from 0, as in x,y or 'q_*' or 2-4 (default: all measurements)"},
       {"--time", "COLUMN", &reading.time,
        "The time column, with its unit if needed (t:s, t:ms, t:us, t:ns), or none"},
       {"--rate", "HZ", &reading.rate, "The sample rate, which overrides any time column"},
       {"--topic", "TOPICS", &reading.topic, "A bag's topic, or several to join on one clock"},
       {"--id", "COLUMNS", &reading.id,
        "The columns that identify a long table's motions, rows for a series on each row, or none"},
       {"--label", "COLUMN", &reading.label, "The column with each motion's class, or none"},
       {"--pivot", "COLUMNS", &reading.pivot,
        "The columns that name each row's joint or source, or none"},
       {"--encoding", "NAME", &reading.encoding,
        "The encoding of text files, such as UTF-16 or CP1252 (default: UTF-8)"}});
  return command;
}

/// The options for reading the input of a trained model.
inline ReadOptions make_model_read_options(const SeriesPreparation& model, ReadOptions reading) {
  reading.model_column_names = model.names;
  return reading;
}

/// Adds the options for labelling a continuous recording.
inline void add_segmentation_options(Command& command, SegmentationOptions& options) {
  command.options.insert(
      command.options.end(),
      {{"--window", "LENGTH", &options.window,
        "The sliding window in seconds, or in samples if there are no times (default: as trained)"},
       {"--threshold", "COST", &options.threshold, "A higher value labels fewer samples as none"}});
}

/// Adds the options that declare which columns hold rotations.
inline void add_rotation_options(Command& command, RotationOptions& rotations) {
  command.options.insert(
      command.options.end(),
      {{{"--quaternion", "quaternions"},
        "COLUMN[:ORDER]",
        &rotations.quaternions,
        "The first of a quaternion's four columns; ORDER is wxyz or xyzw (default: detected)"},
       {"--degrees", "COLUMNS", &rotations.degrees,
        "Angles that wrap every 360 (default: detected)"},
       {"--radians", "COLUMNS", &rotations.radians,
        "Angles that wrap every 2 pi (default: detected)"},
       {{"--rotation-vector", "rotation_vectors"},
        "COLUMN",
        &rotations.rotation_vectors,
        "The first of a rotation vector's three columns (default: detected)"},
       {{"--period", "periods"},
        "COLUMNS:PERIOD",
        &rotations.periods,
        "Counts that wrap every PERIOD, as in servo:4096 (default: detected)"},
       {"--plain", "COLUMNS", &rotations.plain,
        "Columns to exclude from rotation detection, or '*' for all"}});
}

/// Adds the options that declare which columns have events.
inline void add_event_options(Command& command, EventOptions& events) {
  command.options.insert(
      command.options.end(),
      {{"--discrete", "COLUMNS", &events.discrete,
        "Columns with a few levels, such as a valve, or none (default: detected)"},
       {{"--gripper", "grippers"},
        "COLUMNS",
        &events.grippers,
        "Analogue grippers, whose openings and closings are events, or none (default: detected)"}});
}

/// Warns of the values that were treated as missing. `sources` has the name of each recording.
inline void report_glitches(std::span<const Glitch> glitches, std::span<const std::string> sources,
                            std::span<const std::string> names) {
  constexpr std::size_t max_listed = 10;
  for (const Glitch& glitch : glitches.first(std::min(glitches.size(), max_listed))) {
    write_note(format_text(
        "warning: {}: sample {} is {} in {}, far from the values around it; it was left out",
        sources[glitch.demonstration], glitch.row, glitch.value,
        format_dimension(glitch.column, names)));
  }
  if (glitches.size() > max_listed) {
    write_note(
        format_text("warning: {} more such values were left out", glitches.size() - max_listed));
  }
  if (!glitches.empty()) {
    write_note(format_text("{} keeps such values", OptionReference{"remove_glitches", "false"}));
  }
}

}  // namespace kinema::cli
