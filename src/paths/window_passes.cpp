#include "paths/window_passes.hpp"

#include <algorithm>
#include <limits>
#include <memory>

#include "kinema/core/interrupt.hpp"
#include "paths/batch.hpp"
#include "paths/scalars.hpp"

namespace kinema {
namespace {

/// `lane` with its arrays moved on by so many numbers.
template <typename Output, typename Work>
auto offset_lane(kernels::WindowLane<Output, Work> lane, Index factor_offset, Index output_offset) {
  const auto advance = [](auto*& array, Index offset) {
    array = array == nullptr ? nullptr : array + offset;
  };
  advance(lane.factors, factor_offset);
  advance(lane.factor_gradients, factor_offset);
  advance(lane.outputs, output_offset);
  advance(lane.cotangents, output_offset);
  return lane;
}

/// Appends a lane for each run and channel of the consecutive windows in `arrays`.
template <typename Lane>
void append_lanes(std::vector<Lane>& lanes, Lane arrays, const kernels::WindowRun& run,
                  const WindowSizes& sizes) {
  for (Index first = 0, count = arrays.window_count; first < count; first += run.window_count) {
    arrays.window_count = std::min(run.window_count, count - first);
    for (Index channel = 0; channel < sizes.channels; ++channel) {
      lanes.push_back(offset_lane(
          arrays, first * run.end_stride * run.factor_row_stride + channel * sizes.factor_size,
          first * run.output_row_stride + channel * sizes.output_size));
    }
  }
}

kernels::WindowRun add_row_strides(kernels::WindowRun run, const WindowSizes& sizes) {
  run.factor_row_stride = sizes.channels * sizes.factor_size;
  run.output_row_stride = sizes.channels * sizes.output_size;
  return run;
}

/// `samples`, in which each non-finite one repeats the previous finite one, or else the first.
template <typename Real>
std::vector<Real> fill_non_finite(std::span<const Real> samples, Index dimension) {
  std::vector<Real> filled(samples.size());
  const Real* last_finite = nullptr;
  for (Index offset = 0; offset < std::ssize(samples); offset += dimension) {
    Index first = offset;
    if (all_finite(&samples[offset], dimension)) {
      first = last_finite == nullptr ? 0 : offset;
      last_finite = &samples[offset];
    }
    for (; last_finite != nullptr && first <= offset; first += dimension) {
      std::copy_n(last_finite, dimension, &filled[first]);
    }
  }
  return filled;
}

}  // namespace

template <typename Work>
template <typename Real>
WindowBlock<Work>::WindowBlock(const PathBatch<Real>& paths, const WindowLayout& layout,
                               std::span<const WindowRange> ranges)
    : layout_(layout), dimension_(paths.dimension()) {
  std::vector<std::span<const Real>> samples;
  for (const WindowRange& range : ranges) {
    const Index length = paths.length(range.path);
    const Index first_factor = range.first_window * layout.get_run().end_stride;
    const Index factor_count = layout.count_segments(range.window_count);
    const Index first = layout.get_segment(first_factor, length).first;
    const Index last = layout.get_segment(first_factor + factor_count - 1, length).last;
    parts_.push_back({range, length, first_factor, factor_count, first, row_count_});
    samples.push_back(
        paths[range.path].subspan(first * dimension_, (last - first + 1) * dimension_));
    row_count_ += factor_count;
  }
  samples_ = converted_.template convert<Real>(samples);
}

template <typename Work>
PathBatch<Work> WindowBlock<Work>::list_segments() const {
  std::vector<std::span<const Work>> segments(row_count_);
  for_each_segment([&](Index row, Index part, Windows::Window segment) {
    segments[row] = samples_[part].subspan(segment.first * dimension_,
                                           (segment.last - segment.first + 1) * dimension_);
  });
  return {std::move(segments), dimension_};
}

template <typename Work>
void BlockGradients<Work>::add_segments(const WindowBlock<Work>& block,
                                        std::span<const Work> gradients, Index padded_length,
                                        Index dimension) {
  block.for_each_segment([&](Index row, Index part, Windows::Window segment) {
    const Work* source = &gradients[row * padded_length * dimension];
    Work* target = &samples[part][segment.first * dimension];
    std::transform(target, target + (segment.last - segment.first + 1) * dimension, source, target,
                   std::plus{});
  });
}

// Sliding windows are cut into ranges of whole runs, and the other kinds only between paths.
template <typename Real, typename Work>
auto WindowPasses<Real, Work>::partition() const -> std::vector<Ranges> {
  if (paths_.count() == 0) {
    return {};
  }
  constexpr Index cached_bytes = 256 * 1024;
  constexpr Index run_multiple = 8;  // Fills the lanes, and keeps the blocks' overlap small.
  const Index window_count = layout_.get_window_count();
  const Index run_windows = layout_.get_windows().kind() == Windows::Kind::sliding
                                ? layout_.get_run().window_count
                                : window_count;
  const Index run_bytes = (layout_.count_segments(run_windows) * sizes_.factor_size +
                           run_windows * sizes_.output_size) *
                          sizes_.channels * Index{sizeof(Work)} / 2;
  const Index block_runs =
      divide_rounding_up(cached_bytes, run_bytes * run_multiple) * run_multiple;
  std::vector<Ranges> blocks;
  Index free_runs = 0;
  for (Index path = 0; path < paths_.count(); ++path) {
    for (Index first = 0; first < window_count;) {
      if (free_runs == 0) {
        blocks.emplace_back();
        free_runs = block_runs;
      }
      const Index count = std::min(window_count - first, free_runs * run_windows);
      blocks.back().push_back({path, first, count});
      free_runs -= divide_rounding_up(count, run_windows);
      first += count;
    }
  }
  return blocks;
}

template <typename Real, typename Work>
void WindowPasses<Real, Work>::for_each_block(Index block_count,
                                              const std::function<void(Index)>& visit) const {
  const Index steps = paths_.padded_length();
  const double seconds = sizes_.product_seconds * static_cast<double>(paths_.count()) *
                         static_cast<double>(steps + 4 * layout_.get_window_count());
  // With long segments the factors are most of the work, and they can use the threads themselves.
  if (!layout_.has_step_factors() && block_count < choose_thread_count(seconds)) {
    for (Index block = 0; block < block_count; ++block) {
      visit(block);
    }
  } else {
    parallel_for(block_count, seconds, visit);
  }
}

template <typename Real, typename Work>
void WindowPasses<Real, Work>::write_levels(const Block& block, Work* factors) const {
  write_factors(block, std::span(factors, get_level_offset(block, 1)));
  for (Index level = 1; level < layout_.get_level_count(); ++level) {
    multiply_level(block, level, factors, nullptr);
  }
}

// Writes a level of factors from the previous one. With `gradients`, it is the adjoint of that.
template <typename Real, typename Work>
void WindowPasses<Real, Work>::multiply_level(const Block& block, Index level, Work* factors,
                                              Work* gradients) const {
  using Lane = kernels::WindowLane<Work, Work>;
  WindowSizes sizes = sizes_;
  sizes.output_size = sizes.factor_size;
  const kernels::WindowRun run = add_row_strides({2, 2, 2, 1}, sizes);
  const Index count = block.get_level_start(level + 1) - block.get_level_start(level);
  const Lane arrays{factors, count, gradients == nullptr ? factors : nullptr, gradients, gradients};
  std::vector<Lane> lanes;
  append_lanes(
      lanes,
      offset_lane(arrays, get_level_offset(block, level - 1), get_level_offset(block, level)), run,
      sizes);
  multiply_factors(run, lanes);
}

// `arrays` has the block's factors and their gradients, and the batch's outputs or cotangents.
template <typename Real, typename Work>
void WindowPasses<Real, Work>::multiply_block(const Block& block,
                                              const kernels::WindowLane<Real, Work>& arrays) const {
  const kernels::WindowRun run = add_row_strides(layout_.get_run(), sizes_);
  const bool outputs_are_factors = run.pivot == 1 && sizes_.factor_size == sizes_.output_size;
  const bool is_dyadic = layout_.get_windows().kind() == Windows::Kind::dyadic;
  std::vector<kernels::WindowLane<Real, Work>> lanes;
  for (Index level = 0; level < layout_.get_level_count(); ++level) {
    for (const auto& part : block.get_parts()) {
      const Index count = is_dyadic ? part.factor_count >> level : part.window_count;
      const Index row = block.get_level_start(level) + (part.first_row >> level);
      const Index window =
          part.path * layout_.get_window_count() + (is_dyadic ? count - 1 : part.first_window);
      auto lane = offset_lane(arrays, row * run.factor_row_stride, window * run.output_row_stride);
      lane.window_count = count;
      if (!outputs_are_factors) {
        append_lanes(lanes, lane, run, sizes_);
      } else if (lane.outputs != nullptr) {
        std::copy_n(lane.factors, count * run.output_row_stride, lane.outputs);
      } else {
        std::copy_n(lane.cotangents, count * run.output_row_stride, lane.factor_gradients);
      }
    }
  }
  if (!lanes.empty()) {
    multiply_windows(run, lanes);
  }
}

template <typename Real, typename Work>
void WindowPasses<Real, Work>::check_outputs(const WindowRange& range,
                                             std::span<Real> outputs) const {
  if (all_finite(select_rows(range, outputs))) {
    return;
  }
  const std::span<const Real> samples = paths_[range.path];
  const Index d = paths_.dimension();
  Index non_finite_sample = -1;  // The one that the previous window had, if any.
  for (Index index = range.first_window; index < range.first_window + range.window_count; ++index) {
    const std::span output = select_rows({range.path, index, 1}, outputs);
    if (all_finite(output)) {
      continue;
    }
    const auto [first, last] = layout_.get_windows().at(index, paths_.length(range.path));
    if (non_finite_sample < first || non_finite_sample > last) {
      non_finite_sample = last;
    }
    while (non_finite_sample >= first && all_finite(samples.subspan(non_finite_sample * d, d))) {
      --non_finite_sample;
    }
    if (non_finite_sample < first) {
      fail<Overflow>(
          "the {} of path {} overflows {} between samples {} and {}: scale the path down",
          describe_output(), range.path, precision_name<Real>, first, last);
    }
    std::ranges::fill(output, std::numeric_limits<Real>::quiet_NaN());
  }
}

template <typename Real, typename Work>
void WindowPasses<Real, Work>::forward(std::span<Real> outputs) const {
  require_rows(outputs.size(), paths_.count() * layout_.get_window_count(),
               sizes_.channels * sizes_.output_size, "windows' results");
  const std::vector<Ranges> blocks = partition();
  for_each_block(std::ssize(blocks), [&](Index index) {
    check_interrupt();
    const Block block(paths_, layout_, blocks[index]);
    const auto factors =
        std::make_unique_for_overwrite<Work[]>(get_level_offset(block, layout_.get_level_count()));
    write_levels(block, factors.get());
    multiply_block(block, {.factors = factors.get(), .window_count = 0, .outputs = outputs.data()});
    for (const WindowRange& range : blocks[index]) {
      check_outputs(range, outputs);
    }
  });
}

template <typename Real, typename Work>
void WindowPasses<Real, Work>::backpropagate_block(const Block& block,
                                                   std::span<const Real> cotangents,
                                                   BlockGradients<Work>& result) const {
  std::vector<Work> factors(get_level_offset(block, layout_.get_level_count()));
  std::vector<Work> gradients(factors.size());
  write_levels(block, factors.data());
  multiply_block(block, {factors.data(), 0, nullptr, cotangents.data(), gradients.data()});
  for (Index level = layout_.get_level_count() - 1; level > 0; --level) {
    multiply_level(block, level, factors.data(), gradients.data());
  }
  const Index size = get_level_offset(block, 1);
  backpropagate_factors(block, std::span(factors).first(size), std::span(gradients).first(size),
                        result);
}

template <typename Real, typename Work>
bool WindowPasses<Real, Work>::uses_non_finite_sample(Index path,
                                                      std::span<const Real> cotangents) const {
  const Index d = paths_.dimension();
  std::vector<Index> counts_before(paths_.length(path) + 1);
  for (Index sample = 0; sample < paths_.length(path); ++sample) {
    counts_before[sample + 1] =
        counts_before[sample] + (all_finite(&paths_[path][sample * d], d) ? 0 : 1);
  }
  for (Index index = 0; index < layout_.get_window_count(); ++index) {
    const auto [first, last] = layout_.get_windows().at(index, paths_.length(path));
    if (first < last && counts_before[last + 1] > counts_before[first] &&
        !is_all_zero(select_rows({path, index, 1}, cotangents))) {
      return true;
    }
  }
  return false;
}

template <typename Real, typename Work>
PathBatch<Real> WindowPasses<Real, Work>::fill_unused_samples(
    std::span<const Real> cotangents, std::vector<std::vector<Real>>& storage) const {
  std::vector<std::span<const Real>> paths(std::from_range, paths_.all());
  for (Index path = 0; path < paths_.count(); ++path) {
    if (!all_finite(paths[path]) && !uses_non_finite_sample(path, cotangents)) {
      paths[path] = storage.emplace_back(fill_non_finite(paths[path], paths_.dimension()));
    }
  }
  return {std::move(paths), paths_.dimension(), paths_.padded_length()};
}

template <typename Real, typename Work>
void WindowPasses<Real, Work>::backward(std::span<const Real> cotangents,
                                        std::span<Real> path_gradients,
                                        std::span<Real> parameter_gradient) const {
  const Index d = paths_.dimension();
  const Index path_stride = paths_.padded_length() * d;
  require_rows(cotangents.size(), paths_.count() * layout_.get_window_count(),
               sizes_.channels * sizes_.output_size, "cotangents");
  if (!path_gradients.empty()) {
    require_rows(path_gradients.size(), paths_.count(), path_stride, "paths' gradients");
  }
  std::vector<std::vector<Real>> filled_samples;
  const PathBatch<Real> paths = fill_unused_samples(cotangents, filled_samples);
  std::vector<Ranges> blocks = partition();
  std::vector<BlockGradients<Work>> results(blocks.size());
  for_each_block(std::ssize(blocks), [&](Index index) {
    check_interrupt();
    std::erase_if(blocks[index], [&](const WindowRange& range) {
      return is_all_zero(select_rows(range, cotangents));
    });
    const Block block(paths, layout_, blocks[index]);
    if (get_level_offset(block, 1) == 0 || (path_gradients.empty() && parameter_gradient.empty())) {
      blocks[index].clear();
      return;
    }
    BlockGradients<Work>& result = results[index];
    result.parameters.resize(parameter_gradient.size());
    for (const std::span<const Work> samples : block.get_samples()) {
      result.samples.emplace_back(path_gradients.empty() ? 0 : samples.size());
    }
    backpropagate_block(block, cotangents, result);
  });

  // The sums are taken in order, so they do not depend on which thread ran first.
  std::ranges::fill(path_gradients, 0);
  std::vector<double> parameter_sum(parameter_gradient.size());
  for (std::size_t index = 0; index < blocks.size(); ++index) {
    std::ranges::transform(results[index].parameters, parameter_sum, parameter_sum.begin(),
                           std::plus{});
    for (std::size_t part = 0; part < blocks[index].size() && !path_gradients.empty(); ++part) {
      const auto [path, first_window, window_count] = blocks[index][part];
      const Index first_sample = layout_.get_windows().at(first_window, paths_.length(path)).first;
      const std::span target = path_gradients.subspan(path * path_stride + first_sample * d);
      std::ranges::transform(results[index].samples[part], target, target.begin(), std::plus{});
    }
  }
  std::ranges::copy(parameter_sum, parameter_gradient.begin());
}

template class WindowBlock<float>;
template class WindowBlock<double>;
template struct BlockGradients<float>;
template struct BlockGradients<double>;
template class WindowPasses<float>;
template class WindowPasses<float, double>;
template class WindowPasses<double>;

}  // namespace kinema
