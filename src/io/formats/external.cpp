#include "io/formats/external.hpp"

#include <unistd.h>

#include <algorithm>
#include <array>
#include <cstdint>
#include <ranges>

#include "io/formats/formats.hpp"
#include "io/text.hpp"
#include "kinema/core/require.hpp"
#include "kinema/io/decoder.hpp"

namespace kinema::internal {
namespace {

namespace fs = std::filesystem;

constexpr std::array<ExternalFormat, 9> external_formats{
    {{"lerobot", "", "a LeRobot dataset", "pyarrow"},
     {"bag", ".bag .mcap .db3", "a ROS bag", "rosbags"},
     {"parquet", ".parquet .pq", "a Parquet file", "pyarrow"},
     {"hdf5", ".h5 .hdf5", "an HDF5 file", "h5py"},
     {"npz", ".npz", "a NumPy archive", "numpy"},
     {"matlab", ".mat", "a MATLAB file", "scipy"},
     {"excel", ".xlsx .xlsm", "an Excel workbook", "python-calamine"},
     {"c3d", ".c3d", "a C3D file", "ezc3d"},
     {"compressed", ".gz .bz2 .xz .zst .zstd", "a compressed file", "its standard library"}}};

const ExternalFormat* get_external_format(std::string_view identifier) {
  return std::ranges::find(external_formats, identifier, &ExternalFormat::identifier);
}

const ExternalFormat* find_directory_format(const fs::path& directory) {
  std::error_code ignored;
  if (fs::is_regular_file(directory / "meta" / "info.json", ignored)) {
    return get_external_format("lerobot");
  }
  const ExternalFormat* bag = get_external_format("bag");
  const auto is_bag_file = [&](const fs::directory_entry& entry) {
    return find_external_format(entry.path(), false) == bag;
  };
  const bool is_bag = fs::is_regular_file(directory / "metadata.yaml", ignored) &&
                      std::ranges::any_of(fs::directory_iterator(directory, ignored), is_bag_file);
  return is_bag ? bag : nullptr;
}

std::vector<std::string> split_terminated(std::string_view text) {
  const std::vector<std::string_view> items = split(text, '\0');
  return text.empty() ? std::vector<std::string>()
                      : std::vector<std::string>(items.begin(), items.end() - 1);
}

decltype(Frame::Column::cells) parse_cells(std::string_view type, std::string_view bytes,
                                           std::string_view dictionary) {
  const std::size_t count = bytes.size() / sizeof(double);
  if (type == "numbers" || type == "rows") {
    return Frame::Numbers(reinterpret_cast<const double*>(bytes.data()), count);
  }
  const Frame::Integers integers(reinterpret_cast<const Index*>(bytes.data()), count);
  if (type == "integers") {
    return integers;
  }
  if (type == "strings") {
    return Frame::Strings{integers, split_terminated(dictionary)};
  }
  return Frame::Dates{integers, static_cast<Index>(parse_number(type).value_or(0))};
}

std::vector<Recording> read_reply(Message reply, const ReadOptions& options) {
  require(reply.size() >= 2, "the decoder's reply has only {} fields", reply.size());
  if (reply[0] == "frame") {
    return read_frame(parse_frame(reply), options);
  }
  if (reply[0] != "content" || reply.size() != 4) {
    if (const auto& report = reply[0] == "warning" ? options.on_warning : options.on_note) {
      report(reply[1]);
    }
    return {};
  }
  InputFile file(std::string{reply[1]}, reply[3]);
  const std::string_view format = reply[2];
  if (format.empty()) {
    return read_content(file, options);
  }
  ReadOptions utf8_options = options;
  utf8_options.encoding.reset();
  std::vector<Recording> recordings = read_content(file, utf8_options);
  for (Recording& recording : recordings) {
    recording.format = format;
  }
  return recordings;
}

}  // namespace

bool is_compressed(const fs::path& path) {
  return is_one_of(to_lower_case(path.extension().string()),
                   get_external_format("compressed")->extensions);
}

const ExternalFormat* find_external_format(const fs::path& path, bool is_directory) {
  if (is_directory) {
    return find_directory_format(path);
  }
  const auto find_by_extension = [](const fs::path& name) -> const ExternalFormat* {
    const std::string extension = to_lower_case(name.extension().string());
    const auto* format = std::ranges::find_if(external_formats, [&](const auto& candidate) {
      return !extension.empty() && is_one_of(extension, candidate.extensions);
    });
    return format == external_formats.end() ? nullptr : format;
  };
  const ExternalFormat* inner = is_compressed(path) ? find_by_extension(path.stem()) : nullptr;
  return inner != nullptr ? inner : find_by_extension(path);
}

std::vector<Recording> read_external(const fs::path& path, const ExternalFormat& format,
                                     const ReadOptions& options) {
  if (access(path.c_str(), R_OK) != 0) {
    throw_file_error("read", path);
  }
  require(options.decoder != nullptr,
          "{} is {}, which Python reads with {}, and this build has no Python; use the kinema "
          "command that pip installs, or convert it with kinema.read(PATH).save(\"motion.csv\")",
          path.string(), format.description, format.library);
  const std::string topics = options.topic.value_or("");
  const std::string key_columns =
      format_text("{},{},{},{}", options.time.value_or(""), options.id.value_or(""),
                  options.label.value_or(""), options.pivot.value_or(""));
  const auto& selection = options.columns.empty() ? options.model_column_names : options.columns;
  const std::string value_columns = join(selection, ",", selection.size());
  const std::array<std::string_view, 5> request{path.native(), format.identifier, topics,
                                                value_columns, key_columns};
  std::vector<Recording> recordings;
  options.decoder(request, [&](Message reply) {
    recordings.append_range(std::views::as_rvalue(read_reply(reply, options)));
  });
  require(!recordings.empty(), "{} holds no motion", path.string());
  return recordings;
}

}  // namespace kinema::internal

kinema::Frame kinema::parse_frame(Message message) {
  constexpr std::size_t header_size = 4;
  constexpr std::size_t block_size = 6;
  require(message.size() % block_size == header_size, "a frame's message has {} fields",
          message.size());
  Frame frame{std::string(message[1]), std::string(message[2])};
  frame.rate = parse_number(message[3]);
  for (std::size_t offset = header_size; offset < message.size(); offset += block_size) {
    const Message block = message.subspan(offset, block_size);
    const std::string_view cells = block[4];
    std::vector<std::string> names = internal::split_terminated(block[1]);
    require(cells.empty() || reinterpret_cast<std::uintptr_t>(cells.data()) % alignof(double) == 0,
            "the cells of {} are not aligned", frame.source_name);
    const bool is_row_major = block[0] == "rows";
    for (std::size_t index = 0; index < names.size(); ++index) {
      const std::size_t size = cells.size() / sizeof(double) / names.size() * sizeof(double);
      const std::string_view bytes = is_row_major && size > 0 ? cells.substr(index * sizeof(double))
                                                              : cells.substr(index * size, size);
      frame.columns.push_back({.name = std::move(names[index]),
                               .cells = internal::parse_cells(block[0], bytes, block[5]),
                               .is_index = !block[3].empty(),
                               .unit = std::string(block[2]),
                               .stride = is_row_major ? std::ssize(names) : 1});
    }
  }
  return frame;
}
