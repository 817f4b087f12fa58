#include "core/cpu_quota.hpp"

#include <algorithm>
#include <cmath>
#include <fstream>
#include <string>

namespace kinema::internal {
namespace {

// An unlimited quota is "max" in version 2, and -1 in version 1.
std::optional<double> read_directory_quota(const std::filesystem::path& directory) {
  double quota = 0;
  double period = 0;
  if (!(std::ifstream(directory / "cpu.max") >> quota >> period)) {
    std::ifstream(directory / "cpu.cfs_quota_us") >> quota;
    std::ifstream(directory / "cpu.cfs_period_us") >> period;
  }
  return quota > 0 && period > 0 ? std::optional(quota / period) : std::nullopt;
}

}  // namespace

std::optional<int> read_cpu_quota(const std::filesystem::path& root) {
  std::optional<int> cpu_count;
  std::ifstream memberships(root / "proc/self/cgroup");
  // Each line is hierarchy:controllers:path. Version 2 lists no controller.
  for (std::string hierarchy, controllers, group; std::getline(memberships, hierarchy, ':') &&
                                                  std::getline(memberships, controllers, ':') &&
                                                  std::getline(memberships, group);) {
    if (!controllers.empty() && !("," + controllers + ",").contains(",cpu,")) {
      continue;
    }
    const auto mount = root / "sys/fs/cgroup" / (controllers.empty() ? "" : "cpu");
    // A container mounts its own cgroup as the root, so the last ancestor is then the one to read.
    for (auto path = std::filesystem::path(group).relative_path();; path = path.parent_path()) {
      if (const std::optional quota = read_directory_quota(mount / path)) {
        const auto allowed = static_cast<int>(std::ceil(std::min(*quota, 1e6)));
        cpu_count = std::min(allowed, cpu_count.value_or(allowed));
      }
      if (path.empty()) {
        break;
      }
    }
  }
  return cpu_count;
}

}  // namespace kinema::internal
