#include "kinema/core/instruction_set.hpp"
#include "kinema/paths/development_stream.hpp"
#include "kinema/paths/windows.hpp"
#include "laws/development_harness.hpp"
#include "support/allocations.hpp"
#include "support/errors.hpp"

namespace kinema::test {
namespace {

std::span<const double> rows_of(const Matrix& path, Index first, Index count) {
  return {&path(first, 0), static_cast<std::size_t>(count * path.cols())};
}

template <typename Scalar>
double largest_difference(std::span<const Scalar> a, const std::vector<Scalar>& b) {
  double largest = 0;
  for (std::size_t at = 0; at < b.size(); ++at) {
    largest =
        std::isfinite(std::abs(a[at])) ? std::max(largest, std::abs(a[at] - b[at])) : INFINITY;
  }
  return largest;
}

template <typename Scalar>
void expect_stream_to_match_batch(Group group, GeneratorShape shape) {
  Random random(1);
  const auto generators = Generators<Scalar>::random(group, shape, random);
  const Matrix path = random_path(70, shape.dimension, 0.1, random);
  DevelopmentStream<Scalar> stream(generators);
  const auto push_all = [&] {
    for (Index row = 0; row < path.rows(); ++row) {
      stream.push(rows_of(path, row, 1));
    }
  };
  EXPECT_EQ(allocations_in(push_all), 0);
  std::vector<Scalar> expected;
  const auto develop_whole = [&] {
    expected = develop(PathBatch<double>({rows_of(path, 0, 70)}, shape.dimension), generators);
  };
  EXPECT_GT(allocations_in(develop_whole), 0);
  EXPECT_LT(largest_difference(stream.state(), expected), 1e-12);
  stream.reset();
  push_all();
  EXPECT_LT(largest_difference(stream.state(), expected), 1e-12);
}

TEST(Stream, MatchesTheBatchWithoutAllocating) {
  for (const InstructionSet instructions : supported_instruction_sets()) {
    set_instruction_set(instructions);
    expect_stream_to_match_batch<double>(Group::so, {2, 3, 9});
    expect_stream_to_match_batch<double>(Group::se, {1, 40, 3});
    expect_stream_to_match_batch<double>(Group::gl, {1, 1, 1});
    expect_stream_to_match_batch<std::complex<double>>(Group::su, {3, 2, 4});
  }
}

TEST(Stream, SurvivesABadSample) {
  DevelopmentStream stream(Generators<double>(Group::gl, {1, 1, 1}, std::vector{1.0}));
  const auto push = [&](double value) { stream.push({&value, 1}); };
  push(1);
  EXPECT_THAT([&] { push(NAN); }, refused_with("sample 1 has a value that is not finite"));
  EXPECT_THAT([&] { push(1000); }, refused_with<Overflow>("overflows at sample 1"));
  push(3);
  EXPECT_NEAR(stream.state()[0], std::exp(2.0), 1e-13);
}

TEST(Windows, FollowTheirRule) {
  const auto ends = [](const Windows& windows, Index padded_length, Index length) {
    std::vector<Index> all;
    for (Index index = 0; index < windows.count(padded_length); ++index) {
      all.insert(all.end(), {windows.at(index, length).first, windows.at(index, length).last});
    }
    return all;
  };
  using ::testing::ElementsAre;
  EXPECT_THAT(ends(Windows::sliding(4, 3), 11, 11), ElementsAre(0, 3, 3, 6, 6, 9));
  EXPECT_THAT(ends(Windows::sliding(4, 3), 11, 5), ElementsAre(0, 3, 3, 4, 4, 4));
  EXPECT_THAT(ends(Windows::dyadic(2), 99, 9), ElementsAre(0, 8, 0, 4, 4, 8));
  EXPECT_THAT([] { return Windows::sliding(5).count(4); },
              refused_with("do not fit in paths of 4"));
}

TEST(Windows, EqualTheDevelopmentsOfTheirStretches) {
  Random random(2);
  const auto generators = Generators<double>::random(Group::gl, {2, 2, 3}, random);
  const Paths paths{random_path(40, 2, 0.2, random), random_path(1, 2, 0.2, random),
                    random_path(7, 2, 0.2, random)};
  const PathBatch<double> batch(
      {rows_of(paths[0], 0, 40), rows_of(paths[1], 0, 1), rows_of(paths[2], 0, 7)}, 2);
  for (const Windows& windows :
       {Windows::sliding(9), Windows::sliding(10, 4), Windows::sliding(3, 7), Windows::sliding(40),
        Windows::dyadic(5)}) {
    std::vector<std::span<const double>> stretches;
    for (const Matrix& path : paths) {
      for (Index index = 0; index < windows.count(40); ++index) {
        const auto [first, last] = windows.at(index, path.rows());
        stretches.push_back(rows_of(path, first, last - first + 1));
      }
    }
    const std::vector<double> expected = develop(PathBatch(stretches, 2), generators);
    std::vector<double> actual(expected.size());
    develop_windows(batch, generators, windows, actual);
    EXPECT_LT(largest_difference<double>(actual, expected), 1e-12);
  }
}

}  // namespace
}  // namespace kinema::test
