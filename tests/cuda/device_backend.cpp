#include <gmock/gmock.h>

#include "cuda/device_memory.hpp"
#include "kinema/paths/device_development.hpp"
#include "laws/backend.hpp"
#include "paths/scalars.hpp"

namespace kinema::test {
namespace {

template <typename Scalar>
struct DeviceCall {
  explicit DeviceCall(const Call<Scalar>& call)
      : paths(call.paths),
        generators(call.generators),
        lengths(std::vector<std::int64_t>(call.lengths.begin(), call.lengths.end())),
        development{call.group,
                    call.shape,
                    is_complex_v<Scalar>,
                    sizeof(RealOf<Scalar>) == 4,
                    std::ssize(call.lengths),
                    call.length,
                    call.output,
                    paths.data(),
                    generators.data(),
                    lengths.data()},
        result(call.lengths.size() * (call.output == Output::sequence ? call.length : 1) *
               call.shape.entries() / call.shape.dimension) {
    const DeviceArray<char> workspace(development.workspace_bytes(false));
    development.forward(result.data(), workspace.data());
    workspace.read();
  }

  DeviceArray<RealOf<Scalar>> paths;
  DeviceArray<Scalar> generators;
  DeviceArray<std::int64_t> lengths;
  DeviceDevelopment development;
  DeviceArray<Scalar> result;
};

}  // namespace

void use_backend(const std::string& /*name*/) {}

Index largest_size(bool complex) {
  return DeviceDevelopment::max_real_size / (complex ? 2 : 1);
}

template <typename Scalar>
std::vector<Scalar> Call<Scalar>::forward() const {
  return DeviceCall<Scalar>(*this).result.read();
}

template <typename Scalar>
void Call<Scalar>::backward(const std::vector<Scalar>& cotangents,
                            std::vector<Scalar>& of_generators, std::vector<Real>& of_paths) const {
  const DeviceCall<Scalar> call(*this);
  const DeviceArray<Scalar> weights(cotangents);
  const DeviceArray<Scalar> generator_gradient(of_generators.size());
  const DeviceArray<Real> path_gradient(of_paths.size());
  const DeviceArray<char> workspace(call.development.workspace_bytes(true));
  call.development.backward(call.result.data(), weights.data(), path_gradient.data(),
                            generator_gradient.data(), workspace.data());
  workspace.read();
  of_generators = generator_gradient.read();
  of_paths = path_gradient.read();
}

#define KINEMA_INSTANTIATE(Scalar) template struct Call<Scalar>;
KINEMA_FOR_EACH_SCALAR(KINEMA_INSTANTIATE)
#undef KINEMA_INSTANTIATE

TEST(Device, ALengthOutOfRangeGivesNanAndNoStrayRead) {
  const Call<float> call{Group::gl, {1, 1, 1}, {1}, Output::last, 2, {0, 1, 0, 1, 0, 1}, {0, 2, 3}};
  const std::vector<float> z = call.forward();
  EXPECT_TRUE(std::isnan(z[0]) && std::isnan(z[2]));
  EXPECT_NEAR(z[1], std::exp(1.0), 1e-6);
}

// The emulator changes the order of a block's threads at random, which changes an atomic sum.
TEST(Device, TheDeterministicPathGradientIsRepeatable) {
  Random random(0);
  const auto draw = [&](std::size_t count) {
    std::vector<float> values(count);
    std::ranges::generate(values, [&] { return static_cast<float>(random.normal()); });
    return values;
  };
  const Call<float> call{Group::so, {12, 2, 3}, draw(216), Output::last, 9, draw(36), {9, 5}};
  DeviceCall<float> device(call);
  const DeviceArray<float> cotangents(draw(216));
  const auto compute_gradient = [&](bool deterministic) {
    device.development.deterministic = deterministic;
    const DeviceArray<float> gradient(call.paths.size());
    const DeviceArray<char> workspace(device.development.workspace_bytes(true));
    device.development.backward(device.result.data(), cotangents.data(), gradient.data(), nullptr,
                                workspace.data());
    workspace.read();
    return gradient.read();
  };
  const std::vector<float> expected = compute_gradient(true);
  EXPECT_EQ(compute_gradient(true), expected);
  EXPECT_THAT(compute_gradient(false), ::testing::Pointwise(::testing::FloatNear(1e-4), expected));
}

TEST(Device, IncrementsGiveTheResultsOfTheirRunningSum) {
  const std::vector<double> generators{0.3, -1, 0.7, 0.2};
  const Call<double> samples{
      Group::gl, {1, 1, 2}, generators, Output::sequence, 4, {0, 1, 3, 2, 0, -1, 9, 9}, {4, 2}};
  std::vector<double> expected_generators(4);
  std::vector<double> of_samples(8);
  const std::vector<double> expected = samples.forward();
  samples.backward(expected, expected_generators, of_samples);

  const DeviceArray<double> increments(std::vector<double>{1, 2, -1, -1, 9, 9});
  const DeviceArray<std::int64_t> lengths(std::vector<std::int64_t>{3, 1});
  DeviceCall<double> device(samples);
  DeviceDevelopment& call = device.development;
  call.increments = true;
  call.length = 3;
  call.paths = increments.data();
  call.lengths = lengths.data();
  const DeviceArray<double> states(expected.size());
  const DeviceArray<double> of_increments(6);
  const DeviceArray<char> workspace(call.workspace_bytes(true));
  call.forward(states.data(), workspace.data());
  call.backward(states.data(), states.data(), of_increments.data(), nullptr, workspace.data());
  const auto is_near = [](const std::vector<double>& values) {
    return ::testing::Pointwise(::testing::DoubleNear(1e-10), values);
  };
  EXPECT_THAT(states.read(), is_near(expected));
  // An increment moves every later sample.
  EXPECT_THAT(of_increments.read(),
              is_near({of_samples[1] + of_samples[2] + of_samples[3], of_samples[2] + of_samples[3],
                       of_samples[3], of_samples[5], 0, 0}));
}

}  // namespace kinema::test
