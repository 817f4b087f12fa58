#include "kinema/paths/development_stream.hpp"

#include <algorithm>
#include <memory_resource>
#include <utility>
#include <vector>

#include "kernels/dispatch.hpp"
#include "kinema/core/require.hpp"
#include "paths/kernel_channels.hpp"

namespace kinema {

template <typename Scalar>
struct DevelopmentStream<Scalar>::Parts {
  /// A stream's length is unknown, so its steps are taken as carefully as those of a long path.
  static constexpr Index assumed_steps = 1'000'000;

  explicit Parts(Generators<Scalar> given)
      : generators(std::move(given)),
        channels(generators, assumed_steps),
        segment_samples(2 * generators.shape().dimension),
        state(generators.shape().entries() / generators.shape().dimension),
        next_state(state.size()),
        scratch(kernels::one_step_scratch_bytes(channels.size(), generators.shape().dimension)) {}

  /// Sets `next_state` from `state` and `segment_samples`.
  void step() {
    const Index m = generators.shape().matrix_size;
    for (Index channel = 0; channel < generators.shape().channels; ++channel) {
      const kernels::Segment<double> segment{
          .samples = segment_samples.data(),
          .steps = 1,
          .start = as_reals(&state[channel * m * m]),
          .forward = {.steps_before = samples - 1, .end = as_reals(&next_state[channel * m * m])}};
      std::pmr::monotonic_buffer_resource arena(scratch.data(), scratch.size());
      kernel.forward(channels.channel(channel, kernels::Layout::rows), {&segment, 1}, arena);
    }
  }

  const kernels::DevelopmentKernels<double>& kernel =
      kernels::active<kernels::DevelopmentKernels<double>>();
  Generators<Scalar> generators;
  KernelChannels<Scalar> channels;
  Index samples = 0;
  std::vector<double> segment_samples;  ///< The last sample, then the new one.
  std::vector<Scalar> state;
  std::vector<Scalar> next_state;
  std::vector<std::byte> scratch;
};

template <typename Scalar>
DevelopmentStream<Scalar>::DevelopmentStream(Generators<Scalar> generators)
    : parts_(std::make_unique<Parts>(std::move(generators))) {
  reset();
}

template <typename Scalar>
DevelopmentStream<Scalar>::DevelopmentStream(DevelopmentStream&& other) noexcept = default;
template <typename Scalar>
DevelopmentStream<Scalar>& DevelopmentStream<Scalar>::operator=(
    DevelopmentStream&& other) noexcept = default;
template <typename Scalar>
DevelopmentStream<Scalar>::~DevelopmentStream() = default;

template <typename Scalar>
void DevelopmentStream<Scalar>::push(std::span<const double> sample) {
  Parts& parts = *parts_;
  const Index d = parts.generators.shape().dimension;
  require(std::ssize(sample) == d, "sample {} has {} values, but a channel has {} generators",
          parts.samples, sample.size(), d);
  require(all_finite(sample), "sample {} has a value that is not finite", parts.samples);
  if (parts.samples > 0) {
    std::ranges::copy(sample, parts.segment_samples.begin() + d);
    parts.step();
    if (!all_finite(std::span(parts.next_state))) {
      fail<Overflow>(
          "the {} development overflows at sample {}: scale the path or the generators down",
          to_string(parts.generators.group()), parts.samples);
    }
    parts.state.swap(parts.next_state);
  }
  std::ranges::copy(sample, parts.segment_samples.begin());
  ++parts.samples;
}

template <typename Scalar>
void DevelopmentStream<Scalar>::reset() {
  parts_->samples = 0;
  set_identities(std::span(parts_->state), generators().shape().matrix_size);
}

template <typename Scalar>
std::span<const Scalar> DevelopmentStream<Scalar>::state() const {
  return parts_->state;
}

template <typename Scalar>
Index DevelopmentStream<Scalar>::samples() const {
  return parts_->samples;
}

template <typename Scalar>
const Generators<Scalar>& DevelopmentStream<Scalar>::generators() const {
  return parts_->generators;
}

template class DevelopmentStream<double>;
template class DevelopmentStream<std::complex<double>>;

}  // namespace kinema
