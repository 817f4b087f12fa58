// Writes files durably, and protects those that a writer did not create.

#include <fcntl.h>
#include <sys/stat.h>
#include <sys/xattr.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <cstdint>
#include <cstdio>
#include <system_error>

#include "io/directory.hpp"
#include "io/formats/external.hpp"
#include "io/input_file.hpp"
#include "kinema/core/require.hpp"
#include "kinema/io/files.hpp"

namespace kinema {
namespace {

namespace fs = std::filesystem;

constexpr const char* provenance_attribute = "user.kinema.output";

void check_write(bool succeeded, const fs::path& path) {
  if (!succeeded) {
    internal::throw_file_error("write", path);
  }
}

struct FileDescriptor {
  explicit FileDescriptor(int descriptor) : value(descriptor) {}
  FileDescriptor(const FileDescriptor&) = delete;
  FileDescriptor& operator=(const FileDescriptor&) = delete;
  ~FileDescriptor() {
    if (value >= 0) {
      close(value);
    }
  }

  int value;
};

bool write_all(int descriptor, std::string_view content) {
  while (!content.empty()) {
    const ssize_t count = write(descriptor, content.data(), content.size());
    if (count < 0 && errno != EINTR) {
      return false;
    }
    content.remove_prefix(std::max<ssize_t>(count, 0));
  }
  return true;
}

// True for /dev/stdout when the shell redirects it to a file.
bool is_standard_output(const struct stat& file) {
  struct stat output{};
  return fstat(STDOUT_FILENO, &output) == 0 && output.st_dev == file.st_dev &&
         output.st_ino == file.st_ino;
}

// Unlike `fs::canonical`, this also follows a link whose target does not exist.
fs::path resolve_symlinks(fs::path path) {
  constexpr int max_link_count = 40;
  std::error_code ignored;
  for (int count = 0; fs::is_symlink(path, ignored); ++count) {
    if (count == max_link_count) {
      internal::throw_file_error("write", path, ELOOP);
    }
    path = path.parent_path() / fs::read_symlink(path, ignored);
  }
  return path;
}

std::string format_provenance(const OutputPolicy& policy, const struct stat& status) {
  return format_text("{} {} {}.{:09}", policy.writer, status.st_size, status.st_mtim.tv_sec,
                     status.st_mtim.tv_nsec);
}

bool is_own_output(const fs::path& path, const struct stat& status, const OutputPolicy& policy) {
  std::array<char, 256> record{};
  const ssize_t size = getxattr(path.c_str(), provenance_attribute, record.data(), record.size());
  if (size > 0 && std::string_view(record.data(), size) == format_provenance(policy, status)) {
    return true;
  }
  constexpr std::size_t prefix_bytes = 1 << 18;
  return policy.matches_prefix != nullptr &&
         policy.matches_prefix(internal::InputFile(path).read_bytes(0, prefix_bytes));
}

// Failure to record the provenance is ignored, since not every file system has attributes.
bool write_with_provenance(int descriptor, std::string_view content, const OutputPolicy& policy) {
  struct stat status{};
  if (!write_all(descriptor, content) || ftruncate(descriptor, std::ssize(content)) != 0 ||
      fsync(descriptor) != 0 || fstat(descriptor, &status) != 0) {
    return false;
  }
  const std::string record = format_provenance(policy, status);
  fsetxattr(descriptor, provenance_attribute, record.data(), record.size(), 0);
  return true;
}

// Returns 0 or an `errno` value. `mode` is null for a new file.
int replace_atomically(const fs::path& target, const mode_t* mode, std::string_view content,
                       const OutputPolicy& policy) {
  // The name is random because process ids repeat in containers, where the file that a killed
  // writer left would block its successor.
  std::uint64_t suffix = 0;
  if (getentropy(&suffix, sizeof suffix) != 0) {
    return errno;
  }
  const fs::path directory = target.parent_path() / ".";
  const fs::path temporary = directory / format_text(".kinema-{:016x}", suffix);
  const FileDescriptor file(open(temporary.c_str(), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0666));
  if (file.value < 0) {
    return errno;
  }
  if (mode != nullptr) {
    fchmod(file.value, *mode);
  }
  if (!write_with_provenance(file.value, content, policy) ||
      std::rename(temporary.c_str(), target.c_str()) != 0) {
    const int error_code = errno;
    unlink(temporary.c_str());
    return error_code;
  }
  // Makes the rename durable, where the directory can be opened and synchronised.
  const FileDescriptor parent(open(directory.c_str(), O_RDONLY | O_DIRECTORY | O_CLOEXEC));
  return parent.value < 0 || fsync(parent.value) == 0 || errno == EINVAL ? 0 : errno;
}

void write_in_place(const fs::path& path, std::string_view content, const OutputPolicy& policy) {
  const FileDescriptor file(open(path.c_str(), O_WRONLY | O_CLOEXEC));
  check_write(file.value >= 0, path);
  // Reserving the space first keeps the old content if the disk is full.
  const bool is_reserved = fallocate(file.value, FALLOC_FL_KEEP_SIZE, 0, std::ssize(content)) == 0;
  check_write(is_reserved || (errno != ENOSPC && errno != EDQUOT), path);
  check_write(write_with_provenance(file.value, content, policy), path);
}

// `input`, and the recordings in it if it is a directory. For `-`, the shell may redirect a file.
std::vector<fs::path> list_protected_files(const fs::path& input) {
  std::error_code ignored;
  const bool is_redirected = input == "-" && fs::is_regular_file("/dev/stdin", ignored);
  std::vector<fs::path> paths{is_redirected ? "/dev/stdin" : input};
  if (internal::is_directory_path(input)) {
    for (const auto& listing : {internal::list_directory(input), internal::list_classes(input)}) {
      for (const auto& file : listing.files) {
        paths.push_back(file.path);
      }
    }
  }
  return paths;
}

// Whether `path` is in `input`, and that is a directory that is read as a whole.
bool is_in_dataset(const fs::path& path, const fs::path& input) {
  std::error_code ignored;
  return internal::is_directory_path(input) &&
         internal::find_external_format(input, true) != nullptr &&
         !fs::relative(path, input, ignored).native().starts_with("../");
}

}  // namespace

void check_output(const fs::path& output, const OutputPolicy& policy,
                  std::span<const fs::path> inputs) {
  struct stat status{};
  if (stat(output.c_str(), &status) != 0) {
    const fs::path directory = resolve_symlinks(output).parent_path() / ".";
    check_write(access(directory.c_str(), W_OK) == 0, output);
    return;
  }
  if (S_ISDIR(status.st_mode)) {
    internal::throw_file_error("write", output, EISDIR);
  }
  const bool is_replaceable = !S_ISREG(status.st_mode) || status.st_size == 0 ||
                              is_standard_output(status) || is_own_output(output, status, policy);
  std::error_code ignored;
  for (const fs::path& input : inputs) {
    for (const fs::path& file : list_protected_files(input)) {
      require(!fs::equivalent(output, file, ignored) &&
                  (is_replaceable || !is_in_dataset(output, file)),
              "the output {} would replace the input {}", output.string(), file.string());
    }
  }
  require(is_replaceable || policy.overwrite,
          "the output {} exists and is not an earlier output of {}, so it is left as it is; select "
          "another output, or set {}",
          output.string(), policy.writer, OptionReference{"overwrite", "true"});
  check_write(is_standard_output(status) || access(output.c_str(), W_OK) == 0, output);
}

void write_file(const fs::path& path, std::string_view content, const OutputPolicy& policy) {
  check_output(path, policy);
  struct stat status{};
  const bool exists = stat(path.c_str(), &status) == 0;
  if (exists && is_standard_output(status)) {
    check_write(std::fflush(stdout) == 0 && write_all(STDOUT_FILENO, content), path);
    return;
  }
  if (exists && !S_ISREG(status.st_mode)) {  // A device or a pipe must not be replaced.
    const FileDescriptor file(open(path.c_str(), O_WRONLY | O_CLOEXEC));
    check_write(file.value >= 0 && write_all(file.value, content), path);
    return;
  }
  const int error_code = replace_atomically(resolve_symlinks(path),
                                            exists ? &status.st_mode : nullptr, content, policy);
  // A bind-mounted file cannot be renamed over, and its directory is often read-only.
  constexpr std::array unreplaceable_errors{EBUSY, EXDEV, EACCES, EPERM, EROFS};
  if (exists && std::ranges::contains(unreplaceable_errors, error_code)) {
    write_in_place(path, content, policy);
  } else if (error_code != 0) {
    internal::throw_file_error("write", path, error_code);
  }
}

}  // namespace kinema
