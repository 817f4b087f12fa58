#include "core/cpu_quota.hpp"

#include <gtest/gtest.h>
#include <unistd.h>

#include <fstream>
#include <initializer_list>
#include <string>
#include <utility>

namespace kinema::internal {
namespace {

// Each file is a path under sys/fs/cgroup, and its content.
std::optional<int> read_simulated_quota(
    const std::string& memberships,
    std::initializer_list<std::pair<std::string, std::string>> files) {
  const auto root =
      std::filesystem::path(::testing::TempDir()) / ("kinema-cgroup-" + std::to_string(::getpid()));
  const auto write_file = [](const std::filesystem::path& path, const std::string& content) {
    std::filesystem::create_directories(path.parent_path());
    std::ofstream(path) << content << '\n';
  };
  write_file(root / "proc/self/cgroup", memberships);
  for (const auto& [name, content] : files) {
    write_file(root / "sys/fs/cgroup" / name, content);
  }
  const std::optional quota = read_cpu_quota(root);
  std::filesystem::remove_all(root);
  return quota;
}

TEST(CpuQuota, Version2TakesTheLeastAncestorAndRoundsUp) {
  EXPECT_EQ(read_simulated_quota("0::/", {{"cpu.max", "50000 100000"}}), 1);
  EXPECT_EQ(read_simulated_quota("0::/a/b/c", {{"a/cpu.max", "250000 100000"},
                                               {"a/b/cpu.max", "800000 100000"},
                                               {"a/b/c/cpu.max", "max 100000"}}),
            3);
}

TEST(CpuQuota, Version1ReadsTheRootOfAContainer) {
  EXPECT_EQ(read_simulated_quota(
                "5:cpuset:/\n4:cpu,cpuacct:/docker/1f",
                {{"cpu/cpu.cfs_quota_us", "200000"}, {"cpu/cpu.cfs_period_us", "100000"}}),
            2);
}

TEST(CpuQuota, AnUnlimitedGroupHasNone) {
  EXPECT_EQ(read_simulated_quota("0::/", {{"cpu.max", "max 100000"}}), std::nullopt);
  EXPECT_EQ(read_simulated_quota(
                "1:cpu:/", {{"cpu/cpu.cfs_quota_us", "-1"}, {"cpu/cpu.cfs_period_us", "100000"}}),
            std::nullopt);
  EXPECT_EQ(read_simulated_quota("", {}), std::nullopt);
}

}  // namespace
}  // namespace kinema::internal
