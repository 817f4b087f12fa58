#pragma once

#include <filesystem>
#include <functional>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <variant>
#include <vector>

#include "kinema/core/trajectory.hpp"
#include "kinema/io/decoder.hpp"
#include "kinema/io/frame.hpp"

namespace kinema {

/// Overrides of what the readers infer. docs/formats.md gives the defaults.
struct ReadOptions {
  /// Names, globs (`actual_q_*`), zero-based indices and ranges (`2-4`), in output order. An entry
  /// may be a comma-separated list.
  std::vector<std::string> columns{};
  /// The time column's name or index, optionally with its unit (`t:ms`), or `none`.
  std::optional<std::string> time{};
  /// The sample rate in Hz. It spaces the rows uniformly, and overrides any time column.
  std::optional<double> rate{};
  /// The comma-separated columns that identify each motion of a long table, `rows` if each row is
  /// one series, or `none`.
  std::optional<std::string> id{};
  /// The column of a long table that holds each motion's class, or `none`.
  std::optional<std::string> label{};
  /// The comma-separated columns that name the joint or source of each row, or `none`. Each of
  /// those gets its own value columns.
  std::optional<std::string> pivot{};
  /// The encoding of text files, by its iconv name. The default is UTF-8.
  std::optional<std::string> encoding{};
  /// A model's column names. Named columns are put in this order, and others are dropped.
  std::vector<std::string> model_column_names{};
  /// False accepts a time column of unknown unit, for callers that use only the sample order.
  bool needs_seconds = true;
  /// Called with each note on what the reader inferred or excluded.
  std::function<void(std::string_view note)> on_note{};
  /// Called where data was dropped: an incomplete last line, or a recording in a directory.
  std::function<void(std::string_view warning)> on_warning{};
  /// The comma-separated topics of a bag, which are joined on the clock of the first.
  std::optional<std::string> topic{};
  /// Reads the formats that need a Python library. Without it they are refused by name.
  Decoder decoder{};
};

/// How one column of a file was used.
struct ColumnReport {
  std::string name;    ///< Empty if the file has no header.
  std::string role;    ///< `value`, `time`, or the reason for its exclusion: `text`, `counter`, ...
  Index missing = 0;   ///< The number of missing cells.
  std::string unit{};  ///< The unit that the file states, in lower case, or empty.
};

/// A motion, and how its source was interpreted.
struct Recording {
  Trajectory trajectory;
  std::string source_name;  ///< The path, and the line, index or id if it holds several motions.
  std::string format;       ///< A description of the file format.
  std::string time_source;  ///< A description; empty if the motion has no time.
  std::vector<ColumnReport> columns{};
  std::optional<std::string> label{};
  std::optional<double> target{};  ///< The regression target.
};

/// Series with their classes or regression targets, and their sources.
struct LabelledRecordings : LabelledSet {
  std::vector<double> targets;            ///< One for each series of a regression, or none.
  std::vector<std::string> source_names;  ///< As in `Recording`.
};

/// A file, a directory, `-` for standard input, or a table in memory.
using Source = std::variant<std::filesystem::path, Frame>;

/// One motion from delimited text, TRC, BVH, a `.npy` file or a frame. Its time starts at 0.
Trajectory read(const Source& source, const ReadOptions& options = {});

/// All the motions in files, directories, long tables and 3-D `.npy` files, with columns in the
/// order of the first. `source_names` receives the `Recording::source_name` of each.
std::vector<Trajectory> read_demonstrations(std::span<const Source> sources,
                                            const ReadOptions& options = {},
                                            std::vector<std::string>* source_names = nullptr);
std::vector<Trajectory> read_demonstrations(std::span<const std::filesystem::path> paths,
                                            const ReadOptions& options = {},
                                            std::vector<std::string>* source_names = nullptr);

/// Series from a `.ts`, `.arff` or UCR `.tsv` file, a long table, or a directory with one
/// subdirectory for each class. Any other input of `read_demonstrations` gives series without
/// labels.
LabelledRecordings read_labelled(const Source& source, const ReadOptions& options = {});
LabelledRecordings read_labelled(std::span<const std::filesystem::path> paths,
                                 const ReadOptions& options = {});

/// The series of `read_labelled`, each with its source and interpretation.
std::vector<Recording> inspect(const Source& source, const ReadOptions& options = {});

}  // namespace kinema
