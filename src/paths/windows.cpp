#include "kinema/paths/windows.hpp"

#include <algorithm>
#include <bit>

#include "kinema/core/require.hpp"
#include "paths/window_layout.hpp"

namespace kinema {

Windows Windows::sliding(Index width, Index stride) {
  require(width >= 2, "a window needs at least 2 samples, got width {}", width);
  require(stride >= 1, "the stride must be at least 1, got {}", stride);
  return {Kind::sliding, width, stride, 0};
}

Windows Windows::dyadic(Index depth) {
  constexpr Index max_depth = 24;
  require(depth >= 1 && depth <= max_depth, "the dyadic depth must be from 1 to {}, got {}",
          max_depth, depth);
  return {Kind::dyadic, 0, 0, depth};
}

Index Windows::count(Index padded_length) const {
  if (kind_ == Kind::dyadic) {
    return (Index{1} << depth_) - 1;
  }
  if (kind_ == Kind::prefixes) {
    return padded_length;
  }
  require(width_ <= padded_length, "windows of {} samples do not fit in paths of {}", width_,
          padded_length);
  return (padded_length - width_) / stride_ + 1;
}

Windows::Window Windows::at(Index index, Index length) const {
  const Index steps = length - 1;
  if (kind_ == Kind::dyadic) {
    const auto parts = static_cast<Index>(std::bit_floor(static_cast<std::size_t>(index + 1)));
    const Index part = index + 1 - parts;
    return {steps * part / parts, steps * (part + 1) / parts};
  }
  return {kind_ == Kind::prefixes ? 0 : std::min(index * stride_, steps),
          std::min(index * stride_ + width_ - 1, steps)};
}

WindowLayout::WindowLayout(const Windows& windows, Index padded_length, const WindowCosts& costs)
    : windows_(windows), window_count_(windows.count(padded_length)) {
  if (windows.kind() == Windows::Kind::dyadic) {
    level_count_ = std::bit_width(static_cast<std::size_t>(window_count_));
    set_run(Segments::leaves, 1, 1);
  } else if (windows.kind() == Windows::Kind::sliding) {
    select_sliding_segments(costs);
  }
}

void WindowLayout::select_sliding_segments(const WindowCosts& costs) {
  const Index steps = windows_.width() - 1;
  const Index stride = windows_.stride();
  const Index parts = steps % stride == 0 ? 1 : 2;  // Of each stride.
  const auto path_steps = static_cast<double>((window_count_ - 1) * stride + steps);
  const double separate_cost =
      static_cast<double>(window_count_) * (static_cast<double>(steps) + costs.segment_setup);
  const double step_cost = path_steps * costs.step_factor;
  const double segment_count =
      path_steps * static_cast<double>(parts) / static_cast<double>(stride);
  const double stride_cost =
      path_steps + segment_count * (costs.segment_setup + costs.segment_products);
  if (stride > steps || separate_cost <= std::min(step_cost, stride_cost)) {
    set_run(Segments::windows, 1, 1);
  } else if (step_cost <= stride_cost) {
    set_run(Segments::steps, steps, stride);
  } else if (parts == 1) {
    set_run(Segments::strides, steps / stride, 1);
  } else {
    set_run(Segments::split_strides, 2 * (steps / stride) + 1, 2);
  }
}

void WindowLayout::set_run(Segments segments, Index pivot, Index stride) {
  segments_ = segments;
  run_ = {pivot, stride, stride, std::min(window_count_, pivot / stride + 1)};
}

Windows::Window WindowLayout::get_segment(Index factor, Index length) const {
  if (segments_ == Segments::windows || segments_ == Segments::leaves) {
    return windows_.at(factor + (segments_ == Segments::leaves ? window_count_ / 2 : 0), length);
  }
  const Index stride = has_step_factors() ? 1 : windows_.stride();
  const auto get_boundary = [&](Index index) {
    const Index sample = segments_ == Segments::split_strides
                             ? index / 2 * stride + index % 2 * ((windows_.width() - 1) % stride)
                             : index * stride;
    return std::min(sample, length - 1);
  };
  return {get_boundary(factor), get_boundary(factor + 1)};
}

Index WindowLayout::count_segments(Index window_count) const {
  return segments_ == Segments::leaves ? (window_count + 1) / 2 : run_.get_end(window_count - 1);
}

}  // namespace kinema
