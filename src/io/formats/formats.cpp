#include "io/formats/formats.hpp"

#include "io/directory.hpp"
#include "io/formats/external.hpp"
#include "io/text.hpp"
#include "kinema/core/require.hpp"

namespace kinema::internal {
namespace {

// In lower case, and from its first 100 bytes. Comments and empty rows are skipped.
std::string get_first_line(std::string_view text) {
  for (std::size_t offset = 0; offset < text.size();) {
    const std::size_t end = find_line_end(text, offset);
    const std::string_view line = trim(text.substr(offset, end - offset));
    if (line.find_first_not_of(",;") < line.size() && line.find_first_of("#%") != 0) {
      return to_lower_case(line.substr(0, 100));
    }
    offset = end + 1;
  }
  return {};
}

// A loss of power can leave zero bytes after the last write.
void remove_zero_padding(InputFile& file) {
  while (file.size() > 0 && file.read_bytes(file.size() - 1, 1)[0] == '\0') {
    const std::size_t begin = file.size() - std::min<std::size_t>(file.size(), 1 << 18);
    file.truncate(begin + file.read_bytes(begin, file.size()).find_last_not_of('\0') + 1);
  }
}

// A table may also start with a bracket: in a unit, a time stamp or a line of metadata.
bool is_json_text(InputFile& file, std::string_view first_line, std::string_view extension) {
  if (first_line.find_first_of("{[") != 0) {
    return false;
  }
  const std::string_view tail =
      file.read_bytes(file.size() - std::min<std::size_t>(file.size(), 4096), 4096);
  const std::size_t last = tail.find_last_not_of(" \t\r\n");
  return extension.starts_with(".json") ||
         (last < tail.size() && (tail[last] == '}' || tail[last] == ']'));
}

std::vector<Recording> read_text_file(InputFile& file, std::string_view head,
                                      const ReadOptions& options) {
  const std::string line = get_first_line(head);
  const std::string extension =
      to_lower_case(std::filesystem::path(file.name()).extension().string());
  const std::string_view word = std::string_view(line).substr(0, line.find_first_of(" \t,;"));
  if (is_one_of(word, "@relation @attribute")) {
    return read_arff(file, options);
  }
  if (is_one_of(word,
                "@problemname @timestamps @missing @univariate @dimensions @equallength "
                "@serieslength @classlabel @targetlabel @data")) {
    return read_ts(file, options);
  }
  if (extension == ".arff" || extension == ".ts") {  // These readers report what is missing.
    return extension == ".ts" ? read_ts(file, options) : read_arff(file, options);
  }
  // ROS prints each message as a YAML document. So the first key recurs after a separator.
  if (const std::size_t separator = head.find("\n---");
      word.ends_with(':') && separator < head.size() &&
      head.substr(separator).contains(head.substr(0, head.find(':') + 1))) {
    fail(
        "{} holds YAML messages, not a table; record them with ros2 topic echo --csv, with "
        "rostopic echo -p, or in a bag",
        file.name());
  }
  require(!is_json_text(file, line, extension),
          "{} holds JSON, which is not a recording format; save the recording as .csv or .npy",
          file.name());
  return read_delimited(file,
                        word == "pathfiletype" ? read_trc_layout
                        : word == "hierarchy"  ? read_bvh_layout
                                               : detect_layout,
                        options);
}

}  // namespace

std::vector<Recording> read_recording_file(const std::filesystem::path& path,
                                           const ReadOptions& options) {
  const ExternalFormat* format = find_external_format(path, is_directory_path(path));
  require(!options.topic || (format != nullptr && format->identifier == "bag"),
          "{} is set, but {} is not a bag", OptionReference{"topic"}, path.string());
  if (format != nullptr) {
    return read_external(path, *format, options);
  }
  InputFile file(path);
  return read_content(file, options);
}

std::vector<Recording> read_content(InputFile& file, const ReadOptions& options) {
  if (file.read_bytes(0, 6) == "\x93NUMPY") {
    return read_npy(file, options);
  }
  if (options.encoding) {
    file.convert_to_utf8(*options.encoding);
  }
  remove_zero_padding(file);
  constexpr std::string_view byte_order_mark = "\ufeff";
  file.skip_prefix(file.read_bytes(0, 3) == byte_order_mark ? byte_order_mark.size() : 0);
  require(file.size() > 0, "{} is empty", file.name());
  const std::string_view head = file.read_bytes(0, 1 << 18);
  require(!head.contains('\0'),
          "{} is neither UTF-8 text nor a .npy file: byte {} is zero; for text in another "
          "encoding, set {} or the like",
          file.name(), head.find('\0'), OptionReference{"encoding", "UTF-16"});
  return read_text_file(file, head, options);
}

}  // namespace kinema::internal
