#pragma once

#include <filesystem>
#include <optional>

namespace kinema::internal {

/// The CPUs, rounded up, that the quotas of this process's Linux cgroup and its ancestors allow, in
/// cgroup version 1 or 2. `root` is the directory that holds proc/ and sys/.
std::optional<int> read_cpu_quota(const std::filesystem::path& root);

}  // namespace kinema::internal
