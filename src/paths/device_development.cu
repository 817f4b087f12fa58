// Plans and queues the GPU's programs. The tests also compile this file as C++, to run on the host.

#include "kinema/paths/device_development.hpp"

#include <algorithm>
#include <cmath>
#include <string>

#include "kernels/cuda/programs.hpp"
#include "kinema/core/error.hpp"
#include "paths/kernel_channels.hpp"
#include "paths/projection.hpp"

namespace kinema {
namespace {

using kernels::cuda::Block;
using kernels::cuda::divide_rounding_up;
using kernels::cuda::Job;
using kernels::cuda::Stage;
using kernels::cuda::Tiling;

// A block copies one matrix and projects it. Given `real_form`, it also writes the matrix there,
// padded, and with each a + ib as [[a, b], [−b, a]].
template <typename Real>
struct ProjectMatrices {
  Group group;
  Index m;
  Index parts;
  const Real* source;
  Real* target;
  Real* real_form;
  int padded;

  KINEMA_PORTABLE void operator()() const {
    const Index entries = m * m * parts;
    const Index first = kernels::cuda::block_index() * entries;
    for (Index at = first + Block::rank(); at < first + entries; at += Block::size()) {
      target[at] = source[at];
    }
    Block::sync();
    Constraints<Real, Block>(target + first, m, parts).impose(group);
    const int area = real_form != nullptr ? padded * padded : 0;
    for (int at = Block::rank(); at < area; at += Block::size()) {
      const int i = at / padded;
      const int j = at % padded;
      const bool is_odd_row = parts == 2 && i % 2 == 1;
      const Index n = m * parts;
      const Real value =
          i < n && j < n ? target[first + i / parts * n + (is_odd_row ? j ^ 1 : j)] : 0;
      real_form[kernels::cuda::block_index() * area + at] =
          is_odd_row && j % 2 == 0 ? -value : value;
    }
  }
};

template <typename Real>
class DevicePass {
 public:
  // With no workspace, it only measures.
  DevicePass(const DeviceDevelopment& call, bool backward, void* workspace)
      : call_(call), workspace_(static_cast<Real*>(workspace)) {
    job_.length = call.length + (call.increments ? 1 : 0);
    job_.channel = describe_channel<Real>(call.group, call.shape, call.complex, job_.length - 1);
    job_.channel.reads_increments = call.increments;
    job_.gradient_copies = call.deterministic ? call.shape.channels : 1;
    job_.batch = call.batch;
    job_.channels = call.shape.channels;
    job_.sequence = call.output == Output::sequence;
    job_.paths = static_cast<const Real*>(call.paths);
    job_.lengths = call.lengths;
    job_.tiling = Tiling::of(job_.channel.size);
    choose_chunks();
    plan_memory(backward);
  }

  [[nodiscard]] Index workspace_bytes() const { return used_ * static_cast<Index>(sizeof(Real)); }

  void forward(void* developments) {
    job_.developments = static_cast<Real*>(developments);
    develop_chunks();
    if (job_.sequence) {
      run<Stage::totals>(true);
    }
  }

  void backward(const void* developments, const void* cotangents, void* path_gradient,
                void* generator_gradient) {
    job_.developments = static_cast<Real*>(const_cast<void*>(developments));
    job_.cotangents = static_cast<const Real*>(cotangents);
    if (path_gradient == nullptr) {
      job_.increment_gradients = nullptr;
    }
    if (generator_gradient == nullptr) {
      job_.generator_sums = nullptr;
    }
    zero(job_.increment_gradients, job_.increment_offset(job_.gradient_copies, 0, 0));
    develop_chunks();
    if (job_.channel.skew()) {
      run<Stage::compact_gradients>();
    } else {
      run<Stage::general_gradients>();
    }
    if (auto* gradient = static_cast<Real*>(path_gradient)) {
      launch(divide_rounding_up(job_.batch * call_.length * job_.channel.dimension, 256), 256, 0,
             kernels::cuda::SumIncrementGradients<Real>{job_, gradient});
    }
    if (auto* gradient = static_cast<Real*>(generator_gradient)) {
      launch(packed_generator_entries(), 256, Block::reserved_bytes,
             kernels::cuda::SumSegments<Real>{job_, gradient});
      project(gradient, gradient, nullptr);
    }
  }

 private:
  [[nodiscard]] Index packed_generator_entries() const {
    return call_.shape.entries() * (call_.complex ? 2 : 1);
  }

  // Enough chunks to fill a large device, but not so many that joining them takes longer than
  // walking them, or that their sums take much memory.
  void choose_chunks() {
    constexpr Index threads_to_fill = 1 << 16;
    constexpr Index max_sums = 1 << 25;
    const Index steps = job_.length - 1;
    const Index workers = std::min(threads_to_fill / job_.tiling.group_threads(),
                                   max_sums / job_.generator_entries());
    const Index chunk_count =
        std::min(workers / std::max<Index>(job_.batch * job_.channels, 1),
                 static_cast<Index>(std::sqrt(2.0 * static_cast<double>(steps))));
    job_.chunk_steps =
        std::max<Index>(divide_rounding_up(steps, std::max<Index>(chunk_count, 1)), 1);
    job_.chunks = std::max<Index>(divide_rounding_up(steps, job_.chunk_steps), 1);
  }

  void plan_memory(bool backward) {
    const Tiling tiling = job_.tiling;
    const Index blocks = divide_rounding_up(job_.segments(), tiling.groups_per_block());
    const Index each_segment = job_.segments() * job_.matrix_entries();
    projected_ = take(packed_generator_entries());
    job_.channel.generators = real_form_ = take(job_.channels * job_.generator_entries());
    job_.totals = take(each_segment);
    job_.ends = take(each_segment);
    if (!backward) {
      return;
    }
    job_.pulled_back = take(job_.sequence ? each_segment : 0);
    job_.end_cotangents = take(each_segment);
    job_.increment_gradients = take(job_.increment_offset(job_.gradient_copies, 0, 0));
    job_.generator_sums = take(blocks * job_.block_sum_entries());
    // With more, too few blocks would fit on a multiprocessor.
    constexpr Index max_sum_bytes_per_thread = 512;
    job_.sums_are_shared =
        sum_bytes() <= max_sum_bytes_per_thread * tiling.block_threads() &&
        group_bytes() + sum_bytes() <= kernels::cuda::get_max_shared_bytes(call_.device);
    if (!job_.channel.skew()) {
      const Index matrices = 2 * kernels::replay_stretch(job_.chunk_steps, 0) + 1;
      job_.scratch_entries = matrices * tiling.tile * tiling.tile;
      job_.scratch = take(blocks * tiling.block_threads() * job_.scratch_entries);
    }
  }

  [[nodiscard]] Index group_bytes() const {
    return kernels::cuda::ThreadGroup<Real>::shared_bytes(job_.tiling);
  }
  [[nodiscard]] Index sum_bytes() const {
    return job_.block_sum_entries() * static_cast<Index>(sizeof(Real));
  }

  // Each array starts at a multiple of 16 bytes.
  Real* take(Index entries) {
    const Index count = divide_rounding_up(entries, 4) * 4;
    used_ += count;
    return workspace_ != nullptr ? workspace_ + used_ - count : nullptr;
  }

  template <typename Program>
  void launch(Index blocks, int threads, Index shared_bytes, const Program& program) const {
    kernels::cuda::launch({blocks, threads, shared_bytes, call_.stream}, program);
  }

  void zero(Real* values, Index count) const {
    if (values != nullptr) {
      launch(divide_rounding_up(count, 256), 256, 0, kernels::cuda::Zero<Real>{values, count});
    }
  }

  void project(const Real* source, Real* target, Real* real_form) const {
    launch(call_.shape.channels * call_.shape.dimension, 64, 0,
           ProjectMatrices<Real>{call_.group, call_.shape.matrix_size, call_.complex ? 2 : 1,
                                 source, target, real_form, job_.tiling.padded()});
  }

  void develop_chunks() const {
    project(static_cast<const Real*>(call_.generators), projected_, real_form_);
    run<Stage::totals>();
    run<Stage::join>();
  }

  template <Stage stage>
  void run(bool writes_states = false) const {
    const Tiling tiling = job_.tiling;
    const Index groups = stage == Stage::join ? job_.batch * job_.channels : job_.segments();
    const bool has_sums = stage > Stage::join && job_.sums_are_shared;
    kernels::cuda::with_device_algebra<Real>(tiling, [&]<typename Algebra>() {
      launch(divide_rounding_up(groups, tiling.groups_per_block()), tiling.block_threads(),
             group_bytes() + (has_sums ? sum_bytes() : 0),
             kernels::cuda::Program<Algebra, stage>{job_, writes_states});
    });
  }

  const DeviceDevelopment& call_;
  Real* workspace_;
  Index used_ = 0;
  Job<Real> job_{};
  Real* projected_ = nullptr;
  Real* real_form_ = nullptr;
};

template <typename Use>
auto with_pass(const DeviceDevelopment& call, bool backward, void* workspace, Use use) {
  static_assert(DeviceDevelopment::max_real_size == Tiling::largest);
  call.shape.validate(call.group, call.complex);
  const Index size = call.shape.matrix_size * (call.complex ? 2 : 1);
  if (size > DeviceDevelopment::max_real_size) {
    throw InvalidInput(
        "the GPU's kernels take real matrices up to size 64 and complex ones up to 32, not " +
        std::to_string(call.shape.matrix_size));
  }
  if (call.batch < 0 || call.length < (call.increments ? 0 : 1)) {
    throw InvalidInput("a path needs at least one sample");
  }
  return call.single_precision ? use(DevicePass<float>(call, backward, workspace))
                               : use(DevicePass<double>(call, backward, workspace));
}

}  // namespace

Index get_max_device_matrix_size(int device, bool single_precision) {
  using kernels::cuda::ThreadGroup;
  const kernels::cuda::DeviceScope scope(device);
  if (!kernels::cuda::has_device_code<kernels::cuda::Zero<float>>()) {
    return 0;
  }
  const auto count_bytes =
      single_precision ? ThreadGroup<float>::shared_bytes : ThreadGroup<double>::shared_bytes;
  const Index max_bytes = kernels::cuda::get_max_shared_bytes(device);
  Index size = Tiling::largest;
  while (count_bytes(Tiling::of(size)) > max_bytes) {
    size /= 2;
  }
  return size;
}

Index DeviceDevelopment::workspace_bytes(bool backward) const {
  return with_pass(*this, backward, nullptr, [](auto pass) { return pass.workspace_bytes(); });
}

void DeviceDevelopment::forward(void* developments, void* workspace) const {
  with_pass(*this, false, workspace, [&](auto pass) {
    const kernels::cuda::DeviceScope scope(device);
    pass.forward(developments);
  });
}

void DeviceDevelopment::backward(const void* developments, const void* cotangents,
                                 void* path_gradient, void* generator_gradient,
                                 void* workspace) const {
  with_pass(*this, true, workspace, [&](auto pass) {
    const kernels::cuda::DeviceScope scope(device);
    pass.backward(developments, cotangents, path_gradient, generator_gradient);
  });
}

}  // namespace kinema
