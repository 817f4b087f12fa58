#include <algorithm>
#include <cstdint>
#include <optional>

#include "io/formats/series.hpp"
#include "io/reader_limits.hpp"
#include "io/table/time_axis.hpp"
#include "io/text.hpp"
#include "kinema/core/labels.hpp"
#include "kinema/core/require.hpp"

namespace kinema::internal {
namespace {

// Removes a quoted or bare value from the front of `text`, through the next of `delimiters`.
std::string consume_arff_value(std::string_view& text, std::string_view delimiters) {
  text = trim(text);
  std::string value;
  std::size_t offset = 0;
  const bool is_quoted = text.starts_with('\'') || text.starts_with('"');
  if (is_quoted) {
    std::size_t close = std::min(text.find(text[0], 1), text.size());
    for (offset = 1; offset < close;) {
      const std::size_t escape = std::min(text.substr(0, close).find('\\', offset), close);
      value += text.substr(offset, escape - offset);
      offset = escape;
      if (escape < close) {
        const char escaped = text[std::min(escape + 1, text.size() - 1)];
        value += escaped == 'n' ? '\n' : escaped;
        offset += 2;
        close = offset > close ? std::min(text.find(text[0], offset), text.size()) : close;
      }
    }
  }
  const std::size_t end = std::min(text.find_first_of(delimiters, offset), text.size());
  if (!is_quoted) {
    value = trim(text.substr(0, end));
  }
  text.remove_prefix(std::min(end + 1, text.size()));
  return value;
}

// Outside quotes, removes a trailing comment, and turns tabs between values into commas.
std::string normalize_arff_line(std::string_view line, bool is_data) {
  std::string text;
  char quote = '\0';
  bool is_value_start = true;
  for (std::size_t index = 0; index < line.size() && (quote != '\0' || line[index] != '%');
       ++index) {
    const char byte = line[index];
    if (quote != '\0') {
      text += byte == '\\' ? line.substr(index++, 2) : line.substr(index, 1);
      quote = byte == quote ? '\0' : quote;
      continue;
    }
    if (byte == '\t' && is_data && !trim(text).ends_with(',')) {
      const std::size_t next = line.find_first_not_of(" \t", index);
      text += next < line.size() && line[next] != ',' && line[next] != '%' ? "," : "";
      index = std::min(next, line.size()) - 1;
    } else {
      text += byte;
    }
    quote = is_value_start && (byte == '\'' || byte == '"') ? byte : '\0';
    is_value_start = std::string_view(", \t{").contains(byte);
  }
  return std::string(trim(text));
}

// Removes `count` samples from the front of `line`, and returns them unquoted between commas.
std::string consume_flat_samples(std::string_view& line, Index count) {
  std::size_t end = 0;
  for (Index sample = 0; sample < count && end <= line.size(); ++sample) {
    end = std::min(line.find(',', end), line.size()) + 1;
  }
  std::string samples(line.substr(0, end > 0 ? end - 1 : 0));
  if (!samples.contains('\'') && !samples.contains('"')) {
    line.remove_prefix(std::min(end, line.size()));
    return samples;
  }
  samples.clear();
  for (Index sample = 0; sample < count && !line.empty(); ++sample) {
    samples.append(sample > 0 ? "," : "").append(consume_arff_value(line, ","));
  }
  return samples;
}

// Every series has as many attributes as the longest, so the others end in missing values.
void remove_padding(Recording& recording, const ReadOptions& options) {
  Matrix& values = recording.trajectory.values;
  const Index row_count = count_unpadded_rows(values);
  if (row_count < values.rows()) {
    for (ColumnReport& column : recording.columns) {
      column.missing = std::max<Index>(column.missing - (values.rows() - row_count), 0);
    }
    values.conservativeResize(row_count, Eigen::NoChange);
    recording.trajectory.times = make_uniform_time_axis(row_count, options.rate).times;
  }
}

// A flat .arff file has an attribute for each sample of one dimension. A relational one has its
// dimensions in one quoted cell, with \n between them. Either may end in a class or a target.
class ArffParser : public SeriesParser {
 public:
  void parse_header(std::string_view line, const std::string& location) override {
    const std::string normalized = normalize_arff_line(line, false);
    line = normalized;
    const std::string keyword = to_lower_case(consume_arff_value(line, " \t"));
    is_in_relation_ = is_in_relation_ && keyword != "@end";
    if (keyword != "@attribute") {
      return;
    }
    const std::string name = consume_arff_value(line, " \t");
    line = trim(line);
    const bool is_nominal = line.starts_with('{');
    const std::string type = is_nominal ? "string" : to_lower_case(consume_arff_value(line, " \t"));
    const bool is_numeric = is_one_of(type, "numeric real integer");
    if (type == "relational" && !is_relational_ && sample_count_ == 0 &&
        last_ == LastAttribute::sample) {
      is_relational_ = is_in_relation_ = true;
      return;
    }
    require(
        last_ == LastAttribute::sample && (is_numeric || (type == "string" && !is_in_relation_)),
        "{}: unexpected attribute \"{:.40}\"; a series has numeric attributes or one relational "
        "one, and then at most a class or a target",
        location, name);
    const bool has_target_name = is_one_of(to_lower_case(name), "target class label response");
    if (is_numeric && (is_in_relation_ || (!is_relational_ && !has_target_name))) {
      ++sample_count_;
      return;
    }
    last_ = is_numeric ? LastAttribute::target : LastAttribute::label;
    for (line = is_nominal ? line.substr(1, line.rfind('}') - 1) : ""; !line.empty();) {
      classes_.push_back(consume_arff_value(line, ","));
    }
  }

  [[nodiscard]] Recording parse_line(std::string_view line, const std::string& location,
                                     const ReadOptions& options) override {
    require(!line.starts_with('{'),
            "{}: sparse rows are not supported; save the file as dense rows", location);
    std::string normalized;
    if (line.contains('%') || line.contains('\t')) {
      line = normalized = normalize_arff_line(line, true);
    }
    const double weight = consume_weight(line);
    first_weight_ = first_weight_.value_or(weight);
    require(weight == first_weight_,
            "{}: the series has the weight {}, and the first has {}; instance weights are not "
            "supported, so remove them from the file",
            location, weight, *first_weight_);
    const std::string samples =
        is_relational_ ? consume_arff_value(line, ",") : consume_flat_samples(line, sample_count_);
    const std::vector<std::string_view> dimensions = split(trim(samples), '\n');
    check_column_limit(std::ssize(dimensions), location);
    Recording recording = parse_series(dimensions, false, location, options);
    recording.format = is_relational_ ? "relational .arff" : "flat .arff";
    require(recording.trajectory.length() == sample_count_,
            "{}: the series has {} samples, but the header declares {}", location,
            recording.trajectory.length(), sample_count_);
    remove_padding(recording, options);

    const std::string value = consume_arff_value(line, ",");
    require(line.empty() && value.empty() == (last_ == LastAttribute::sample),
            "{}: the row has {} values than the header declares", location,
            value.empty() ? "fewer" : "more");
    if (last_ == LastAttribute::target) {
      recording.target = parse_target(value, location);
    } else if (last_ == LastAttribute::label && value != "?") {
      const std::optional<Index> index = find_class(classes_, value);
      require(classes_.empty() || index.has_value(),
              "{}: the label \"{:.40}\" is not declared in the header", location, value);
      recording.label = index ? classes_[*index] : value;
    }
    return recording;
  }

 private:
  enum class LastAttribute : std::uint8_t { sample, label, target };

  // A row may end in its weight, such as `{0.5}`.
  static double consume_weight(std::string_view& line) {
    const std::size_t begin = line.ends_with('}') ? line.rfind('{') : line.size();
    const auto weight = begin < line.size()
                            ? parse_number(trim(line.substr(begin + 1, line.size() - begin - 2)))
                            : std::nullopt;
    if (!weight) {
      return 1;
    }
    line = trim(line.substr(0, begin));
    line.remove_suffix(line.ends_with(',') ? 1 : 0);
    return *weight;
  }

  std::optional<double> first_weight_;
  bool is_relational_ = false;
  bool is_in_relation_ = false;
  Index sample_count_ = 0;
  LastAttribute last_ = LastAttribute::sample;
  std::vector<std::string> classes_;
};

}  // namespace

std::vector<Recording> read_arff(InputFile& file, const ReadOptions& options) {
  ArffParser parser;
  return read_series_lines(file, options, parser);
}

}  // namespace kinema::internal
