#include <algorithm>

#include "io/formats/series.hpp"
#include "io/reader_limits.hpp"
#include "io/text.hpp"
#include "kinema/core/labels.hpp"
#include "kinema/core/require.hpp"

namespace kinema::internal {
namespace {

// Splits at the colons that are outside (time,value) pairs.
std::vector<std::string_view> split_dimensions(std::string_view line, const std::string& location) {
  std::vector<std::string_view> fields;
  bool is_in_pair = false;
  const bool has_pairs = line.contains('(');
  for (const std::string_view part : split(line, ':')) {
    if (is_in_pair) {
      fields.back() = {fields.back().data(), part.data() + part.size()};
    } else {
      fields.push_back(part);
    }
    if (const auto last = has_pairs ? part.find_last_of("()") : part.size(); last < part.size()) {
      is_in_pair = part[last] == '(';
    }
  }
  check_column_limit(std::ssize(fields) - 1, location);
  std::ranges::transform(fields, fields.begin(), trim);
  return fields;
}

// A .ts line has colons between its dimensions and before its label.
struct TsParser : SeriesParser {
  bool has_timestamps = false;
  bool has_labels = false;
  bool has_targets = false;
  std::vector<std::string> classes;

  void parse_header(std::string_view line, const std::string& /*location*/) override {
    std::string text(line);
    std::ranges::replace(text, '\t', ' ');
    auto words = split(text, ' ');
    std::erase(words, "");
    const std::string keyword = to_lower_case(words[0]);
    const bool is_true = words.size() > 1 && to_lower_case(words[1]) == "true";
    if (keyword == "@timestamps") {
      has_timestamps = is_true;
    } else if (keyword == "@targetlabel") {
      has_targets = is_true;
    } else if (keyword == "@classlabel" && is_true) {
      has_labels = true;
      classes.assign(words.begin() + 2, words.end());
    }
  }

  // The declared spelling of a label. Case matters only where it distinguishes two classes.
  [[nodiscard]] std::string find_declared_label(std::string_view label,
                                                const std::string& location) const {
    if (classes.empty()) {
      return std::string(label);
    }
    if (const std::optional<Index> index = find_class(classes, label)) {
      return classes[*index];
    }
    const std::string lower = to_lower_case(label);
    require(std::ranges::count(classes, lower, to_lower_case) == 1,
            "{}: the label \"{:.40}\" is not declared by @classLabel", location, label);
    return *std::ranges::find(classes, lower, to_lower_case);
  }

  [[nodiscard]] Recording parse_line(std::string_view line, const std::string& location,
                                     const ReadOptions& options) override {
    auto fields = split_dimensions(line, location);
    const std::string_view last = fields.back();
    if (has_labels || has_targets) {
      require(fields.size() > 1 && !last.empty(), "{}: the series has no label after a colon",
              location);
      fields.pop_back();
    }
    Recording recording = parse_series(fields, has_timestamps, location, options);
    recording.format = ".ts";
    if (has_labels) {
      recording.label = find_declared_label(last, location);
    } else if (has_targets) {
      recording.target = parse_target(last, location);
    }
    return recording;
  }
};

}  // namespace

std::vector<Recording> read_ts(InputFile& file, const ReadOptions& options) {
  TsParser parser;
  return read_series_lines(file, options, parser);
}

}  // namespace kinema::internal
