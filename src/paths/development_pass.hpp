#pragma once

#include <algorithm>
#include <array>
#include <memory_resource>
#include <vector>

#include "kernels/dispatch.hpp"
#include "kinema/paths/development.hpp"
#include "paths/kernel_channels.hpp"
#include "paths/schedule.hpp"
#include "paths/step_batch.hpp"

namespace kinema {

/// A forward or backward pass over a batch: its schedule, the offsets into its arrays, and the
/// kernel calls for each piece and channel. The members after `cost` are derived.
template <typename Scalar>
struct DevelopmentPass {
  using Real = RealOf<Scalar>;
  using Segment = kernels::Segment<Real>;

  StepBatch<Real> paths;
  const Generators<Scalar>& generators;
  bool is_sequence;
  StepCost cost;
  GeneratorShape shape = generators.shape();
  Index matrix_stride = shape.matrix_size * shape.matrix_size;
  Index state_stride = shape.channels * matrix_stride;
  Index tasks_per_group = cost.parallel_channels ? shape.channels : 1;
  const kernels::DevelopmentKernels<Real>& table =
      kernels::active<kernels::DevelopmentKernels<Real>>();
  KernelChannels<Scalar> channels{generators, paths.padded_length() - 1};
  Schedule schedule =
      select_schedule({paths.steps(), shape.channels, channels.size(), table.lanes, cost});
  Index task_count = schedule.count_groups() * tasks_per_group;

  /// The offset of a state in the output. Unless `is_sequence`, `sample` is ignored.
  [[nodiscard]] Index get_offset(Index path, Index sample, Index channel = 0) const {
    const Index state = is_sequence ? path * paths.padded_length() + sample : path;
    return state * state_stride + channel * matrix_stride;
  }
  [[nodiscard]] Index get_last_offset(Index path, Index channel = 0) const {
    return get_offset(path, paths.length(path) - 1, channel);
  }
  /// The offset of the state after a piece's first step, if it has one.
  [[nodiscard]] Index get_sequence_offset(Index piece, Index channel) const {
    const auto [path, first_step, steps] = schedule.pieces[piece];
    return get_offset(path, first_step + std::min<Index>(steps, 1), channel);
  }
  /// The offset in an array of shape (piece, channel, m, m).
  [[nodiscard]] Index get_piece_offset(Index piece, Index channel = 0) const {
    return piece * state_stride + channel * matrix_stride;
  }
  /// A segment's `start`, given z at the end of each piece.
  [[nodiscard]] const Real* get_start(const std::vector<Scalar>& end_states, Index piece,
                                      Index channel) const {
    return schedule.pieces[piece].first_step == 0
               ? nullptr
               : as_reals(&end_states[get_piece_offset(piece - 1, channel)]);
  }

  /// `bind(segment, piece, channel)` sets the arrays of a segment that has its samples.
  void run_forward(auto bind) const {
    parallel_for(task_count, schedule.seconds,
                 [&](Index task) { run_task(task, bind, table.forward); });
  }

  /// As `run_forward`. Returns the generators' gradient in real form, (d, n, n), for each of
  /// `group_count` equal ranges of paths and each channel. With no groups it is not computed.
  [[nodiscard]] std::vector<std::vector<double>> run_backward(auto bind, Index group_count) const {
    // Each shard has its own sums, so the result does not depend on which thread ran first. It
    // allocates only those that its tasks add to.
    const Index threads = choose_thread_count(schedule.seconds);
    const Index shard_count = std::clamp<Index>(task_count, 1, threads == 1 ? 1 : 2 * threads);
    const Index sum_count = group_count * shape.channels;
    const Index sum_size = shape.dimension * channels.size() * channels.size();
    std::vector<std::vector<double>> sums(shard_count * sum_count);
    parallel_for(shard_count, schedule.seconds, [&](Index shard) {
      const auto bind_with_sum = [&](Segment& segment, Index piece, Index channel) {
        bind(segment, piece, channel);
        if (group_count > 0) {
          const Index group = schedule.pieces[piece].path * group_count / paths.count();
          std::vector<double>& sum = sums[shard * sum_count + group * shape.channels + channel];
          sum.resize(sum_size);
          segment.backward.generator_gradient = sum.data();
        }
      };
      for (Index task = shard; task < task_count; task += shard_count) {
        run_task(task, bind_with_sum, table.backward);
      }
    });
    for (Index index = 0; index < sum_count; ++index) {
      std::vector<double>& total = sums[index];
      total.resize(sum_size);
      for (Index shard = 1; shard < shard_count; ++shard) {
        std::ranges::transform(sums[shard * sum_count + index], total, total.begin(), std::plus{});
      }
    }
    sums.resize(sum_count);
    return sums;
  }

 private:
  void run_task(Index task, auto& bind, auto kernel) const {
    const std::span<const Index> group = schedule.get_group(task / tasks_per_group);
    std::array<Segment, kernels::max_lanes> segments;
    for (Index channel = task % tasks_per_group; channel < shape.channels;
         channel += tasks_per_group) {
      for (std::size_t lane = 0; lane < group.size(); ++lane) {
        const auto [path, first_step, steps] = schedule.pieces[group[lane]];
        segments[lane] = {.samples = paths[path].data() + first_step * shape.dimension,
                          .steps = steps};
        bind(segments[lane], group[lane], channel);
      }
      std::array<std::byte, 32768> stack;  // Enough to keep small matrices off the heap.
      std::pmr::monotonic_buffer_resource scratch(stack.data(), stack.size());
      kernels::Channel<Real> description = channels.channel(channel, schedule.layout);
      description.reads_increments = paths.holds_increments();
      kernel(description, std::span<const Segment>(segments.data(), group.size()), scratch);
    }
  }
};

}  // namespace kinema
