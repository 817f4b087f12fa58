#pragma once

#include <gtest/gtest.h>

#include <cstdlib>
#include <filesystem>

namespace kinema::test {

/// A fixture for tests on real recordings, which are not part of the repository.
class RealData : public ::testing::Test {
 protected:
  void SetUp() override {
    const char* folder = std::getenv("KINEMA_DATA");  // NOLINT(concurrency-mt-unsafe)
    if (folder == nullptr) {
      GTEST_SKIP() << "KINEMA_DATA does not name the folder of real recordings";
    }
    folder_ = folder;
  }

  [[nodiscard]] std::filesystem::path data(const std::filesystem::path& relative) const {
    return folder_ / relative;
  }

 private:
  std::filesystem::path folder_;
};

}  // namespace kinema::test
