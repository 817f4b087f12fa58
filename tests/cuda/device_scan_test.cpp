// The CPU's scan is the reference here. The Python tests compare that one with SciPy.

#include "kinema/paths/device_scan.hpp"

#include <gmock/gmock.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <limits>

#include "cuda/device_memory.hpp"
#include "kinema/core/random.hpp"

namespace kinema::test {
namespace {

template <typename Real>
struct ScanCase {
  /// The states, and the gradients of the elements, the inputs and the initial state.
  using Results = std::array<std::vector<Real>, 4>;

  ScanCase(Index channels, Index block_size, double scale)
      : shape{std::ssize(lengths), 6, channels, block_size} {
    Random random(block_size);
    const auto draw = [&](Index count, double deviation) {
      std::vector<Real> values(count);
      std::ranges::generate(values, [&] { return static_cast<Real>(deviation * random.normal()); });
      return values;
    };
    const Index count = shape.batch * shape.length * shape.get_hidden_size();
    elements = draw(count * block_size, scale / std::sqrt(block_size));
    inputs = draw(count, 1);
    initial_state = draw(count / shape.length, 1);
    cotangents = draw(count, 1);
  }

  [[nodiscard]] Results run_on_cpu() const {
    Results results{inputs, elements, inputs, initial_state};
    const ScanArguments<Real> arguments{shape, elements, inputs, initial_state, lengths};
    scan_exponentials(arguments, results[0]);
    scan_exponentials_backward(arguments, results[0], cotangents,
                               {results[1], results[2], results[3]});
    return results;
  }

  [[nodiscard]] Results run_on_device() const {
    using Array = DeviceArray<Real>;
    const std::array arguments{Array(elements), Array(inputs), Array(initial_state),
                               Array(cotangents)};
    const DeviceArray<std::int64_t> length_array(lengths);
    const std::array results{Array(inputs.size()), Array(elements.size()), Array(inputs.size()),
                             Array(initial_state.size())};
    const DeviceScan scan{shape,
                          sizeof(Real) == 4,
                          arguments[0].data(),
                          arguments[1].data(),
                          arguments[2].data(),
                          length_array.data()};
    const DeviceArray<char> workspace(scan.get_workspace_bytes());
    scan.forward(results[0].data(), workspace.data());
    scan.backward(results[0].data(), arguments[3].data(), results[1].data(), results[2].data(),
                  results[3].data(), workspace.data());
    workspace.read();
    return {results[0].read(), results[1].read(), results[2].read(), results[3].read()};
  }

  void expect_agreement(std::size_t first_result = 0) const {
    const Results actual = run_on_device();
    const Results expected = run_on_cpu();
    for (std::size_t index = first_result; index < expected.size(); ++index) {
      const double largest =
          std::abs(std::ranges::max(expected[index], {}, [](Real x) { return std::abs(x); }));
      const double tolerance = (sizeof(Real) == 4 ? 3e-5 : 1e-11) * largest;
      EXPECT_THAT(actual[index],
                  ::testing::Pointwise(::testing::DoubleNear(tolerance), expected[index]))
          << "result " << index << " at block size " << shape.block_size;
    }
  }

  std::vector<Index> lengths{6, 0, 4};
  ScanShape shape;
  std::vector<Real> elements;
  std::vector<Real> inputs;
  std::vector<Real> initial_state;
  std::vector<Real> cotangents;
};

TEST(DeviceScan, StatesAndGradientsAgreeWithTheCpu) {
  for (const Index block_size : {1, 2, 3, 4, 5, 7, 8, 12, 32}) {
    const Index channels = block_size <= 8 ? 23 / block_size + 3 : 1;
    for (const double scale : {0.01, 1.5}) {
      ScanCase<float>(channels, block_size, scale).expect_agreement();
      ScanCase<double>(channels, block_size, scale).expect_agreement();
    }
  }
}

TEST(DeviceScan, ANanSequenceOutsideTheLossHasAZeroGradient) {
  for (const Index block_size : {3, 6}) {
    ScanCase<float> scan(2, block_size, 0.5);
    scan.elements[1] = std::numeric_limits<float>::quiet_NaN();
    std::fill_n(scan.cotangents.begin(), scan.shape.length * scan.shape.get_hidden_size(), 0);
    scan.expect_agreement(1);
  }
}

TEST(DeviceScan, ADiagonalEntryOfMinusInfinityResetsItsCoordinate) {
  ScanCase<float> scan(2, 3, 0.5);
  scan.elements[4] = -std::numeric_limits<float>::infinity();
  scan.expect_agreement();
}

TEST(DeviceScan, ALengthOutOfRangeGivesNanAndNoStrayAccess) {
  ScanCase<float> scan(1, 2, 0.5);
  scan.lengths = {-1, 3, 7};
  const std::vector<float> states = scan.run_on_device()[0];
  EXPECT_TRUE(std::isnan(states.front()) && std::isnan(states.back()));
  EXPECT_TRUE(std::isfinite(states[states.size() / 2]));
}

}  // namespace
}  // namespace kinema::test
