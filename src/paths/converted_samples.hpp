#pragma once

#include <algorithm>
#include <memory>
#include <span>
#include <type_traits>
#include <vector>

namespace kinema {

/// A reusable buffer for paths in the precision `Work`.
template <typename Work>
class ConvertedSamples {
 public:
  /// Views that are valid until the next call. Paths that are in `Work` already are not copied.
  template <typename Real>
  std::vector<std::span<const Work>> convert(std::span<const std::span<const Real>> paths) {
    if constexpr (std::is_same_v<Real, Work>) {
      return {paths.begin(), paths.end()};
    } else {
      std::size_t size = 0;
      for (const std::span<const Real> path : paths) {
        size += path.size();
      }
      if (size > capacity_) {
        values_ = std::make_unique_for_overwrite<Work[]>(size);
        capacity_ = size;
      }
      std::vector<std::span<const Work>> views;
      views.reserve(paths.size());
      Work* target = values_.get();
      for (const std::span<const Real> path : paths) {
        views.emplace_back(target, path.size());
        target = std::copy_n(path.data(), path.size(), target);
      }
      return views;
    }
  }

 private:
  std::unique_ptr<Work[]> values_;
  std::size_t capacity_ = 0;
};

}  // namespace kinema
