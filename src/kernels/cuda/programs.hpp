#pragma once

#include <cstdint>
#include <limits>

#include "kernels/cuda/device_segment.hpp"
#include "kernels/development/backward_compact.hpp"
#include "kernels/development/backward_general.hpp"

// Each path is cut into chunks of time, so that a small batch fills the device. A group of
// threads takes one chunk of one channel: a segment.

namespace kinema::kernels::cuda {

template <typename Real>
struct Job {
  Channel<Real> channel;  ///< The first; the others' generators follow its.
  Index batch;
  Index length;  ///< The states of a padded path: its steps and 1.
  Index channels;
  bool sequence;
  Index chunks;
  Index chunk_steps;
  Tiling tiling;
  bool sums_are_shared;   ///< Whether a block's generator sums grow in its shared memory.
  Index scratch_entries;  ///< For each thread.

  const Real* paths;
  const std::int64_t* lengths;  ///< Or null.
  Real* developments;           ///< Only read in the backward pass.
  const Real* cotangents;       ///< Null in the forward pass.
  /// (gradient_copies, batch, length − 1, d), or null. With a copy for each channel, every entry
  /// has one writer, so the result does not depend on the order of the threads.
  Real* increment_gradients;
  Index gradient_copies;

  // A matrix for each segment.
  Real* totals;       ///< Its own development.
  Real* ends;         ///< z at its end.
  Real* pulled_back;  ///< What its outputs add to the cotangent at its start.
  Real* end_cotangents;

  Real* generator_sums;  ///< Each block's, as `DeviceSums` lays them out; or null.
  Real* scratch;

  [[nodiscard]] KINEMA_PORTABLE Index count_rows() const {
    return length - (channel.reads_increments ? 1 : 0);
  }
  [[nodiscard]] KINEMA_PORTABLE Index increment_offset(Index copy, Index path, Index step) const {
    return ((copy * batch + path) * (length - 1) + step) * channel.dimension;
  }
  [[nodiscard]] KINEMA_PORTABLE Index segments() const { return batch * chunks * channels; }
  [[nodiscard]] KINEMA_PORTABLE Index matrix_entries() const {
    return channel.time_stride / channels;
  }
  [[nodiscard]] KINEMA_PORTABLE Index generator_entries() const {
    return channel.dimension * tiling.padded() * tiling.padded();
  }
  [[nodiscard]] KINEMA_PORTABLE Index block_sum_entries() const {
    return tiling.groups_per_block() * generator_entries();
  }
  /// Of a segment's sum for entry (i, j) of generator k.
  [[nodiscard]] KINEMA_PORTABLE Index sum_offset(Index segment, Index k, int i, int j) const {
    const int tile = tiling.tile;
    const Index thread = segment % tiling.groups_per_block() * tiling.group_threads() +
                         interleaved::rank(i / tile, j / tile);
    return segment / tiling.groups_per_block() * block_sum_entries() +
           ((k * tile + i % tile) * tiling.block_threads() + thread) * tile + j % tile;
  }
  [[nodiscard]] KINEMA_PORTABLE Index output_offset(Index path, Index sample,
                                                    Index channel_index) const {
    return ((sequence ? path * length + sample : path) * channels + channel_index) *
           matrix_entries();
  }
};

enum class Stage {
  totals,  ///< Each segment from the identity.
  join,    ///< For each path and channel, the products of its segments' totals.
  compact_gradients,
  general_gradients,
};

template <typename Algebra, Stage stage>
struct Program {
  using Real = typename Algebra::Real;

  Job<Real> job;
  bool writes_states = false;  ///< Walks each segment from its start instead, for a sequence.

  KINEMA_PORTABLE KINEMA_INLINE void operator()() const {
    const Index thread = get_global_thread_index();
    const Index group = thread / job.tiling.group_threads();
    const Index tasks = stage == Stage::join ? job.batch * job.channels : job.segments();
    const Index task = std::min(group, tasks - 1);
    Channel<Real> channel = job.channel;
    channel.generators += task % job.channels * job.generator_entries();
    Real* scratch = job.scratch + thread * job.scratch_entries;
    const Algebra algebra(channel, scratch, group >= tasks);
    if constexpr (stage == Stage::join) {
      join(algebra, task / job.channels, task % job.channels);
    } else {
      walk(algebra, channel, task, group >= tasks);
    }
  }

 private:
  KINEMA_PORTABLE KINEMA_INLINE void walk(const Algebra& algebra, const Channel<Real>& channel,
                                          Index index, bool idle) const {
    const Index path = index / job.channels / job.chunks;
    const Index chunk = index / job.channels % job.chunks;
    const Index first = chunk * job.chunk_steps;
    // A length cannot be checked without waiting for the device, so one out of range gives NaN.
    const Index given =
        job.lengths != nullptr ? job.lengths[path] + job.length - job.count_rows() : job.length;
    const bool valid = given >= 1 && given <= job.length;
    const auto steps_before = [&](Index samples) {
      return std::clamp<Index>(samples - 1 - first, 0, job.chunk_steps);
    };
    const Index own = index * job.matrix_entries();
    const Index sample = (path * job.count_rows() + first) * channel.dimension;
    const Index in_sequence = job.output_offset(path, first + 1, index % job.channels);

    Segment<Real> segment{job.paths + sample,
                          steps_before(job.sequence || !valid ? job.length : given)};
    segment.cotangents =
        job.sequence && job.cotangents != nullptr ? job.cotangents + in_sequence : nullptr;
    if (chunk > 0 && (writes_states || stage != Stage::totals)) {
      segment.start = job.ends + own - job.channel.time_stride;
    }
    DeviceSegment<Algebra> bundle(algebra, channel, segment,
                                  Algebra::S::any(segment.steps > 0) ? job.chunk_steps : 0,
                                  valid && !idle ? steps_before(given) : 0,
                                  valid ? 0 : std::numeric_limits<Real>::quiet_NaN());

    if constexpr (stage != Stage::totals) {
      segment.backward = {job.ends + own, job.sequence ? job.developments + in_sequence : nullptr,
                          job.end_cotangents + own};
      walk_back(algebra, channel, bundle,
                job.increment_offset(index % job.gradient_copies, path, first));
    } else {
      segment.forward.end = writes_states ? nullptr : job.totals + own;
      segment.forward.states = writes_states ? job.developments + in_sequence : nullptr;
      segment.forward.pulled_back = segment.cotangents != nullptr ? job.pulled_back + own : nullptr;
      forward(algebra, channel, bundle);
    }
  }

  KINEMA_PORTABLE KINEMA_INLINE void walk_back(const Algebra& algebra, const Channel<Real>& channel,
                                               DeviceSegment<Algebra>& bundle,
                                               Index increment_offset) const {
    using SumRow = Row<Real, Algebra::tile>;
    const Index rows = job.generator_sums != nullptr ? job.block_sum_entries() / Algebra::tile : 0;
    SumRow* finished = reinterpret_cast<SumRow*>(job.generator_sums) + block_index() * rows;
    SumRow* growing = job.sums_are_shared
                          ? shared_at<SumRow>(ThreadGroup<Real>::shared_bytes(job.tiling))
                          : finished;
    for (Index row = thread_index(); row < rows; row += block_threads()) {
      growing[row] = {};
    }
    const DeviceSums<Algebra> sums{
        algebra, channel, bundle, rows > 0 ? growing + thread_index() : nullptr,
        job.increment_gradients != nullptr ? job.increment_gradients + increment_offset : nullptr};
    if constexpr (stage == Stage::compact_gradients) {
      backward_compact(algebra, channel, bundle, sums);
    } else {
      backward_general(algebra, channel, bundle, sums);
    }
    for (Index row = thread_index(); row < rows && growing != finished; row += block_threads()) {
      finished[row] = growing[row];
    }
  }

  KINEMA_PORTABLE KINEMA_INLINE void join(const Algebra& algebra, Index path, Index channel) const {
    const auto offset = [&](Index chunk) {
      return ((path * job.chunks + chunk) * job.channels + channel) * job.matrix_entries();
    };
    const Index output = job.output_offset(path, 0, channel);
    const bool is_forward = job.cotangents == nullptr;
    auto running = algebra.matrix();
    auto factor = algebra.matrix();
    auto next = algebra.matrix();

    algebra.add_identity(running, 1);
    if (is_forward && job.sequence) {
      algebra.store(running, job.developments + output);
    }
    for (Index chunk = 0; chunk < job.chunks; ++chunk) {
      algebra.load(factor, job.totals + offset(chunk));
      algebra.multiply(next, running, factor);
      std::swap(running, next);
      algebra.store(running, job.ends + offset(chunk));
    }
    if (is_forward) {
      if (!job.sequence) {
        algebra.store(running, job.developments + output);
      }
      return;
    }

    // What reaches a chunk's start is what reached its end, times its totalᵀ, and its own part.
    algebra.load(running, job.sequence ? nullptr : job.cotangents + output);
    for (Index chunk = job.chunks - 1; chunk >= 0; --chunk) {
      algebra.store(running, job.end_cotangents + offset(chunk));
      algebra.load(next, job.totals + offset(chunk));
      algebra.transpose(factor, next);
      algebra.load(next, job.sequence ? job.pulled_back + offset(chunk) : nullptr);
      algebra.multiply_add(next, running, factor, 1, next);
      std::swap(running, next);
    }
  }
};

template <typename Real>
struct Zero {
  Real* values;
  Index count;

  KINEMA_PORTABLE void operator()() const {
    if (const Index at = get_global_thread_index(); at < count) {
      values[at] = 0;
    }
  }
};

/// Adds up the copies of the increments' gradient, in a fixed order, and converts the sum to the
/// gradient of the paths' rows. A thread takes one number.
template <typename Real>
struct SumIncrementGradients {
  Job<Real> job;
  Real* path_gradient;

  KINEMA_PORTABLE void operator()() const {
    const Index index = get_global_thread_index();
    const Index d = job.channel.dimension;
    const Index path = index / d / job.count_rows();
    const Index row = index / d % job.count_rows();
    const auto sum_copies = [&](Index step) {
      Real sum = 0;
      for (Index copy = 0; copy < job.gradient_copies && step >= 0 && step + 1 < job.length;
           ++copy) {
        sum += job.increment_gradients[job.increment_offset(copy, path, step) + index % d];
      }
      return sum;
    };
    if (path < job.batch) {
      path_gradient[index] =
          job.channel.reads_increments ? sum_copies(row) : sum_copies(row - 1) - sum_copies(row);
    }
  }
};

/// Adds up the segments' sums, in a fixed order. A block takes one real number of the gradient.
template <typename Real>
struct SumSegments {
  Job<Real> job;
  Real* gradient;

  KINEMA_PORTABLE void operator()() const {
    const Index n = job.channel.size;
    const Index entries = job.channel.dimension * job.matrix_entries();
    const Index channel = block_index() / entries;
    const Index packed = block_index() % entries;
    const Index row = packed / n * (job.channel.complex ? 2 : 1);
    double sum = 0;
    for (Index piece = Block::rank(); piece < job.batch * job.chunks; piece += Block::size()) {
      sum += job.generator_sums[job.sum_offset(piece * job.channels + channel, row / n,
                                               static_cast<int>(row % n),
                                               static_cast<int>(packed % n))];
    }
    sum = Block::sum(sum, Block::size());
    if (Block::rank() == 0) {
      gradient[block_index()] = static_cast<Real>(sum);
    }
  }
};

}  // namespace kinema::kernels::cuda
