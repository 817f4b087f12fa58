#pragma once

#include <array>
#include <atomic>

namespace kinema::internal {

/// Passes the latest value from one writer to one reader. Both are wait-free.
template <typename Value>
class TripleBuffer {
 public:
  /// Constructs each slot from `argument`.
  template <typename Argument>
  explicit TripleBuffer(const Argument& argument)
      : slots_{Value(argument), Value(argument), Value(argument)} {}

  /// The writer's slot, which has stale content.
  [[nodiscard]] Value& back() noexcept { return slots_[back_]; }
  void publish() noexcept {
    back_ = middle_.exchange(back_ | unread_flag, std::memory_order_acq_rel) & ~unread_flag;
  }

  [[nodiscard]] bool has_update() const noexcept {
    return (middle_.load(std::memory_order_relaxed) & unread_flag) != 0;
  }
  /// Makes the latest published value the front. Requires `has_update()`.
  void acquire_update() noexcept {
    front_ = middle_.exchange(front_, std::memory_order_acq_rel) & ~unread_flag;
  }
  [[nodiscard]] const Value& front() const noexcept { return slots_[front_]; }

 private:
  static constexpr unsigned unread_flag = 4;

  std::array<Value, 3> slots_;
  unsigned back_ = 0;
  std::atomic<unsigned> middle_ = 1;
  unsigned front_ = 2;
};

}  // namespace kinema::internal
