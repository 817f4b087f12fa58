#include "kinema/paths/signature.hpp"

#include <cmath>
#include <numeric>

#include "kinema/core/instruction_set.hpp"
#include "kinema/core/parallel.hpp"
#include "kinema/core/random.hpp"
#include "kinema/paths/log_signature.hpp"
#include "kinema/paths/windows.hpp"
#include "support/errors.hpp"

namespace kinema::test {
namespace {

using Values = std::vector<double>;
using ::testing::DoubleNear;
using ::testing::Pointwise;

Values normals(Index count, double scale, Random& random) {
  Values values(count);
  std::ranges::generate(values, [&] { return static_cast<float>(scale * random.normal()); });
  return values;
}

/// The definition, term by term: S(w) ← Σ S(u) z_v / |v|! over the cuts w = uv.
Values by_definition(std::span<const double> path, Index d, Index depth) {
  std::vector<Values> levels{{1}};
  for (Index level = 1; level <= depth; ++level) {
    levels.emplace_back(levels.back().size() * d);
  }
  for (Index at = d; at < std::ssize(path); at += d) {
    for (Index level = depth; level > 0; --level) {
      for (Index word = 0; word < std::ssize(levels[level]); ++word) {
        double tail = 1;
        for (Index cut = 1, head = word; cut <= level; ++cut, head /= d) {
          tail *= (path[at + head % d] - path[at + head % d - d]) / static_cast<double>(cut);
          levels[level][word] += levels[level - cut][head / d] * tail;
        }
      }
    }
  }
  Values flat;
  for (Index level = 1; level <= depth; ++level) {
    flat.append_range(levels[level]);
  }
  return flat;
}

struct Shape {
  Index count, length, dimension, depth;
};

class SignatureKernels : public ::testing::TestWithParam<InstructionSet> {
 protected:
  void SetUp() override {
    set_instruction_set(GetParam());
    set_num_threads(2);
  }
  void TearDown() override { set_instruction_set(supported_instruction_sets().back()); }
};

// Between them these reach every kind of tile, prefixes, cut paths, nested checkpoints and
// the kernel for short paths.
TEST_P(SignatureKernels, AgreeWithTheDefinitionAndItsDifferences) {
  Random random(1);
  for (const auto [count, length, d, depth] :
       {Shape{37, 40, 2, 6}, Shape{1, 9, 2, 10}, Shape{1, 700, 3, 3}, Shape{3, 12, 4, 5},
        Shape{19, 6, 5, 3}, Shape{2, 30, 14, 3}, Shape{5, 50, 3, 1}, Shape{2, 5, 1, 7},
        Shape{1, 40000, 2, 2}, Shape{3, 20, 9, 4}, Shape{4, 3, 9, 4}, Shape{3, 2, 3, 7}}) {
    SCOPED_TRACE(::testing::PrintToString(std::array{count, length, d, depth}));
    const Values samples = normals(count * length * d, 1 / std::sqrt(length), random);
    std::vector<Index> lengths(count, length);
    std::generate(lengths.begin() + 1, lengths.end(),
                  [&, most = length] { return 1 + random.below(most); });
    const PathBatch<double> paths(samples, count, length, d, lengths);
    const Index size = signature_size(d, depth);
    const Values cotangents = normals(count * size, 1, random);
    const Values signatures = signature(paths, depth);
    Values gradients(samples.size(), NAN);
    signature_backward(paths, depth, cotangents, gradients);

    for (Index path = 0; path < count; ++path) {
      ASSERT_THAT(Values(&signatures[path * size], &signatures[path * size] + size),
                  Pointwise(DoubleNear(1e-12), by_definition(paths[path], d, depth)));
      const Values direction = normals(length * d, 1, random);
      const auto loss = [&, dimension = d, top = depth](double step) {
        Values moved(paths[path].begin(), paths[path].end());
        std::ranges::transform(moved, direction, moved.begin(),
                               [&](double x, double dx) { return x + step * dx; });
        const Values terms = by_definition(moved, dimension, top);
        return std::inner_product(terms.begin(), terms.end(), &cotangents[path * size], 0.0);
      };
      ASSERT_NEAR(std::inner_product(direction.begin(), direction.end(),
                                     &gradients[path * length * d], 0.0),
                  (loss(1e-6) - loss(-1e-6)) / 2e-6, 1e-6);
    }

    const std::vector<float> singles(samples.begin(), samples.end());
    const PathBatch<float> single_paths(singles, count, length, d, lengths);
    EXPECT_THAT(signature(single_paths, depth), Pointwise(DoubleNear(2e-5), signatures));
    std::vector<float> single_gradients(samples.size());
    signature_backward(single_paths, depth,
                       std::vector<float>(cotangents.begin(), cotangents.end()), single_gradients);
    EXPECT_THAT(single_gradients, Pointwise(DoubleNear(3e-4), gradients));
  }
}

TEST_P(SignatureKernels, KeepNanInItsOwnPath) {
  Random random(2);
  for (const Index depth : {1, 3, 6}) {
    Values samples = normals(Index{3} * 50 * 3, 0.1, random);
    const PathBatch<double> paths(samples, 3, 50, 3);
    const Values clean = signature(paths, depth);
    samples[200] = NAN;
    const Values spoiled = signature(paths, depth);
    for (std::size_t term = 0; term < clean.size(); ++term) {
      ASSERT_TRUE(term / (clean.size() / 3) == 1 ? std::isnan(spoiled[term])
                                                 : spoiled[term] == clean[term]);
    }
  }
}

// Each window's logarithm is checked through the exponential, and both gradients by the chain rule.
TEST_P(SignatureKernels, WindowsAgreeWithTheDefinition) {
  constexpr Index length = 50;
  constexpr Index d = 3;
  constexpr Index depth = 3;
  Random random(3);
  const Values samples = normals(4 * length * d, 0.2, random);
  const PathBatch<double> paths(samples, 4, length, d, std::vector<Index>{length, 1, 17, length});
  const LyndonBasis basis(d, depth);
  for (const Windows& windows : {Windows::prefixes(), Windows::dyadic(6), Windows::sliding(3),
                                 Windows::sliding(14, 2), Windows::sliding(30, 3)}) {
    Values expected;
    for (Index path = 0; path < paths.count(); ++path) {
      for (Index index = 0; index < windows.count(length); ++index) {
        const auto [first, last] = windows.at(index, paths.length(path));
        expected.append_range(
            by_definition(paths[path].subspan(first * d, (last - first + 1) * d), d, depth));
      }
    }
    Values actual(expected.size());
    signature_windows(paths, depth, windows, actual);
    EXPECT_THAT(actual, Pointwise(DoubleNear(1e-11), expected));
    Values logarithms(paths.count() * windows.count(length) * basis.size());
    log_signature_windows(paths, basis, windows, logarithms);
    exponentiate_log_signature<double>(logarithms, basis, actual);
    EXPECT_THAT(actual, Pointwise(DoubleNear(1e-11), expected));

    const Values cotangents = normals(std::ssize(expected), 1, random);
    Values log_cotangents(logarithms.size());
    Values gradient(samples.size());
    Values chained_gradient(samples.size());
    signature_windows_backward(paths, depth, windows, cotangents, gradient);
    exponentiate_log_signature_backward<double>(logarithms, basis, cotangents, log_cotangents);
    log_signature_windows_backward(paths, basis, windows, log_cotangents, chained_gradient);
    EXPECT_THAT(chained_gradient, Pointwise(DoubleNear(1e-10), gradient));
  }
}

INSTANTIATE_TEST_SUITE_P(Each, SignatureKernels, ::testing::ValuesIn(supported_instruction_sets()),
                         [](const auto& set) { return std::string(to_string(set.param)); });

TEST(LogSignature, OfTwoStepsIsTheBakerCampbellHausdorffSeries) {
  const Values corner{0, 0, 1, 0, 1, 1};
  const LyndonBasis basis(2, 4);
  Values coordinates(basis.size());
  log_signature(PathBatch<double>(corner, 1, 3, 2), basis, coordinates);
  EXPECT_THAT(coordinates,
              Pointwise(DoubleNear(1e-15), Values{1, 1, 0.5, 1. / 12, 1. / 12, 0, 1. / 24, 0}));
  EXPECT_EQ(lyndon_words(2, 4)[6], (std::vector<Index>{0, 0, 1, 1}));
}

TEST(Signature, RefusesWhatItCannotHold) {
  const std::vector<float> samples{0, 0, 1e20F, 1};
  const PathBatch<float> paths(samples, 1, 2, 2);
  EXPECT_THAT([&] { signature(paths, 2); }, refused_with<Overflow>("path 0"));
  EXPECT_THAT([&] { signature(paths, 0); }, refused_with("at least 1"));
  EXPECT_THAT([] { signature_size(10, 14); }, refused_with("8.89e+05 GB"));
  EXPECT_THAT([] { LyndonBasis(2, 26); }, refused_with("the Lyndon basis would take"));
}

}  // namespace
}  // namespace kinema::test
