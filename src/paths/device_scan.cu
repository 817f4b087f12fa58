// Queues the GPU's programs for the scan. The tests also compile this file as C++, to run on the
// host.

#include "kinema/paths/device_scan.hpp"

#include <string>

#include "kernels/cuda/scan_programs.hpp"
#include "kernels/development/scan_table.hpp"
#include "kinema/core/error.hpp"

namespace kinema {
namespace {

namespace cuda = kernels::cuda;

template <typename Real>
class DeviceScanPass {
 public:
  DeviceScanPass(const DeviceScan& call, const void* states, void* workspace)
      : stream_(call.stream) {
    const auto [batch, length, channels, m] = call.shape;
    job_.blocks = kernels::describe_blocks<Real>(kernels::Layout::rows, m, false);
    job_.tiling = cuda::Tiling::of(m);
    job_.batch = batch;
    job_.length = length;
    job_.channels = channels;
    job_.elements = static_cast<const Real*>(call.elements);
    job_.inputs = static_cast<const Real*>(call.inputs);
    job_.initial_state = static_cast<const Real*>(call.initial_state);
    job_.lengths = call.lengths;
    job_.states = static_cast<Real*>(const_cast<void*>(states));
    job_.transitions = static_cast<Real*>(workspace);
    job_.identity_weights = job_.transitions + job_.count_matrices() * m * m;
  }

  void forward() const {
    exponentiate<false>();
    run_recurrences<false>();
  }

  void backward(const void* cotangents, void* element_gradient, void* input_gradient,
                void* initial_state_gradient) {
    job_.cotangents = static_cast<const Real*>(cotangents);
    job_.element_gradient = static_cast<Real*>(element_gradient);
    job_.input_gradient = static_cast<Real*>(input_gradient);
    job_.initial_state_gradient = static_cast<Real*>(initial_state_gradient);
    exponentiate<false>();
    run_recurrences<true>();
    exponentiate<true>();
  }

 private:
  template <bool gradient>
  void exponentiate() const {
    const cuda::Tiling tiling = job_.tiling;
    const cuda::Launch shape{
        cuda::divide_rounding_up(job_.count_matrices(), tiling.groups_per_block()),
        tiling.block_threads(), cuda::ThreadGroup<Real>::shared_bytes(tiling), stream_};
    cuda::with_device_algebra<Real>(tiling, [&]<typename Algebra>() {
      cuda::launch(shape, cuda::ExponentiateSteps<Algebra, gradient>{job_});
    });
  }

  template <bool is_backward>
  void run_recurrences() const {
    using Program = cuda::RunRecurrences<Real, is_backward>;
    const Index blocks =
        cuda::divide_rounding_up(job_.batch * job_.channels, Program::threads / job_.blocks.size);
    cuda::launch({blocks, Program::threads, Program::shared_bytes, stream_}, Program{job_});
  }

  cuda::ScanJob<Real> job_{};
  void* stream_;
};

template <typename Use>
void with_scan_pass(const DeviceScan& call, const void* states, void* workspace, Use use) {
  call.shape.validate();
  if (call.shape.block_size > cuda::Tiling::largest) {
    throw InvalidInput("the GPU's kernels take blocks up to size 64, got " +
                       std::to_string(call.shape.block_size));
  }
  const cuda::DeviceScope scope(call.device);
  if (call.single_precision) {
    use(DeviceScanPass<float>(call, states, workspace));
  } else {
    use(DeviceScanPass<double>(call, states, workspace));
  }
}

}  // namespace

Index DeviceScan::get_workspace_bytes() const {
  const auto [batch, length, channels, m] = shape;
  return batch * length * channels * (m * m + 1) * (single_precision ? 4 : 8);
}

void DeviceScan::forward(void* states, void* workspace) const {
  with_scan_pass(*this, states, workspace, [](auto pass) { pass.forward(); });
}

void DeviceScan::backward(const void* states, const void* cotangents, void* element_gradient,
                          void* input_gradient, void* initial_state_gradient,
                          void* workspace) const {
  with_scan_pass(*this, states, workspace, [&](auto pass) {
    pass.backward(cotangents, element_gradient, input_gradient, initial_state_gradient);
  });
}

}  // namespace kinema
