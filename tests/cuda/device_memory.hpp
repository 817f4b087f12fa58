#pragma once

#include <gtest/gtest.h>

#include <cstddef>
#include <memory>
#include <string>
#include <vector>

// A real GPU's memory in gpu.cu, and the emulator's in emulator.cpp.

namespace kinema::test {

std::shared_ptr<void> device_allocate(std::size_t bytes);
/// In either direction, after all that is queued.
void device_copy(void* target, const void* source, std::size_t bytes);

/// An array on the device, followed by a guard that must come back untouched.
template <typename Item>
class DeviceArray {
 public:
  explicit DeviceArray(const std::vector<Item>& values) : DeviceArray(values.size()) {
    device_copy(data(), values.data(), bytes_);
  }
  /// All bits are set, which makes NaN of whatever is read before it is written.
  explicit DeviceArray(std::size_t count)
      : bytes_(count * sizeof(Item)), memory_(device_allocate(bytes_ + guard_.size())) {
    const std::string ones(bytes_ + guard_.size(), guard_[0]);
    device_copy(data(), ones.data(), ones.size());
  }

  [[nodiscard]] Item* data() const { return static_cast<Item*>(memory_.get()); }

  std::vector<Item> read() const {
    std::string after(guard_.size(), 0);
    device_copy(after.data(), static_cast<const char*>(memory_.get()) + bytes_, after.size());
    EXPECT_TRUE(after == guard_) << "a program wrote past the end of an array";
    std::vector<Item> values(bytes_ / sizeof(Item));
    device_copy(values.data(), data(), bytes_);
    return values;
  }

 private:
  std::string guard_ = std::string(4096, '\xFF');
  std::size_t bytes_;
  std::shared_ptr<void> memory_;
};

}  // namespace kinema::test
