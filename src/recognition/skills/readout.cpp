#include "recognition/skills/readout.hpp"

#include <algorithm>
#include <cmath>

#include <ranges>
#include "core/spans.hpp"
#include "kernels/algebra.hpp"
#include "kernels/cholesky.hpp"
#include "kinema/core/interrupt.hpp"
#include "kinema/core/require.hpp"
#include "recognition/gram.hpp"
#include "recognition/skills/likelihood.hpp"

namespace kinema::recognition {
namespace {

// Data augmentation: the keypoints of the first `fraction` of `path` under a random linear map.
Matrix perturb_keypoints(const TimedPath& path, double fraction, Random& random) {
  const Matrix keypoints = path.compute_keypoints(KeypointDevelopments::keypoint_count, fraction);
  constexpr double distortion = 0.04;
  Matrix map(keypoints.cols(), keypoints.cols());
  random.fill_normal(as_span(map));
  map *= distortion * std::sqrt(2 / static_cast<double>(map.cols()));
  map.diagonal().array() += 1 + distortion * random.normal();
  return kernels::thin_product(keypoints, map);
}

// The normal equations of a regression of one-hot skill labels on features.
struct ReadoutEquations {
  Matrix gram;
  Matrix sums;  // (feature, skill)

  [[nodiscard]] Matrix solve() && {
    constexpr double relative_penalty = 0.01;
    gram.diagonal().array() += relative_penalty * gram.diagonal().mean();
    return kernels::Cholesky(std::move(gram)).solve(std::move(sums));
  }
};

// Adds prefixes of the examples in one fold. Over all folds every skill gets the same number of
// prefixes, which balances the classes.
void add_fold(ReadoutEquations& equations, const KeypointDevelopments& developments,
              std::span<const std::vector<SkillExample>> examples, Index fold) {
  const auto largest = std::ranges::max_element(examples, {}, &std::vector<SkillExample>::size);
  const Index prefixes_per_bin = std::clamp<Index>(std::ssize(*largest), 20, 100);
  const Index prefix_count = progress_bins * prefixes_per_bin;
  Random random(2 + fold);
  for (Index skill = 0; skill < std::ssize(examples); ++skill) {
    check_interrupt();
    const auto get_example = [&](Index prefix) -> const SkillExample& {
      return examples[skill][prefix % std::ssize(examples[skill])];
    };
    auto prefixes = std::ranges::to<std::vector>(std::views::iota(Index{0}, prefix_count));
    std::erase_if(prefixes, [&](Index prefix) { return get_example(prefix).fold != fold; });
    if (prefixes.empty()) {
      continue;
    }
    Matrix features(prefixes.size(), developments.feature_count());
    for (Index row = 0; row < features.rows(); ++row) {
      const double fraction = sample_progress(prefixes[row] / prefixes_per_bin, random);
      features.row(row) = developments.compute_features(
          perturb_keypoints(get_example(prefixes[row]).path, fraction, random));
      equations.sums.col(skill) += features.row(row);
    }
    add_column_gram(equations.gram, features);
  }
}

}  // namespace

KeypointDevelopments::KeypointDevelopments(const Matrix& generators, Index axis_count) {
  constexpr double max_magnitude = 1e4;
  require(generators.rows() % RotationBank::channels == 0 &&
              generators.cols() == 3 * (axis_count + 1) &&
              (generators.array().abs() <= max_magnitude).all(),
          "the library's generators must have shape (a multiple of {}, {}) and magnitude <= {}, "
          "got shape ({}, {})",
          RotationBank::channels, 3 * (axis_count + 1), max_magnitude, generators.rows(),
          generators.cols());
  for (Index first = 0; first < generators.rows(); first += RotationBank::channels) {
    banks_.emplace_back(generators.middleRows(first, RotationBank::channels));
  }
}

Matrix KeypointDevelopments::sample_generators(Index axis_count) {
  constexpr Index channel_count = 6 * RotationBank::channels;
  // The rotation along a typical path, in radians, is log-spaced over the channels.
  constexpr double min_angle = 4;
  constexpr double max_angle = 18;
  Random random(0);
  Matrix generators(channel_count, 3 * (axis_count + 1));
  for (Index channel = 0; channel < channel_count; ++channel) {
    const double fraction = static_cast<double>(channel) / (channel_count - 1);
    const double angle = min_angle * std::pow(max_angle / min_angle, fraction);
    for (double& component : generators.row(channel)) {
      component = angle * random.normal() / std::sqrt(3.0);
    }
  }
  return generators;
}

Matrix KeypointDevelopments::compute_features(const Matrix& keypoints) const {
  // The arc length is partly normalised, so that short prefixes also show their shape.
  constexpr double length_exponent = 0.7;
  constexpr double typical_length = 5;
  constexpr float time_range = 0.7F;
  const double unit =
      typical_length *
      std::pow((compute_arc_length(keypoints) + 1e-3) / typical_length, length_exponent);
  FloatPath path(keypoint_count, keypoints.cols() + 1);
  path.leftCols(keypoints.cols()) = ((keypoints.rowwise() - keypoints.row(0)) / unit).cast<float>();
  path.col(keypoints.cols()).setLinSpaced(0, time_range);
  Matrix result(1, feature_count());
  for (Index bank = 0; bank < std::ssize(banks_); ++bank) {
    result.middleCols<RotationBank::entries>(bank * RotationBank::entries) =
        banks_[bank].develop_path(path);
  }
  result(0, feature_count() - 1) = 1;
  return result;
}

// Each prefix is developed once: a fold's training equations are the total minus its held-out ones.
std::vector<Matrix> fit_readouts(const KeypointDevelopments& developments,
                                 std::span<const std::vector<SkillExample>> examples,
                                 Index fold_count) {
  const Index width = developments.feature_count();
  ReadoutEquations total{Matrix::Zero(width, width), Matrix::Zero(width, std::ssize(examples))};
  std::vector<ReadoutEquations> held_out(fold_count, total);
  add_fold(total, developments, examples, fold_count);
  for (Index fold = 0; fold < fold_count; ++fold) {
    add_fold(held_out[fold], developments, examples, fold);
    total.gram += held_out[fold].gram;
    total.sums += held_out[fold].sums;
  }
  std::vector<Matrix> readouts;
  for (ReadoutEquations& equations : held_out) {
    equations.gram = total.gram - equations.gram;
    equations.sums = total.sums - equations.sums;
    readouts.push_back(std::move(equations).solve());
  }
  readouts.push_back(std::move(total).solve());
  return readouts;
}

}  // namespace kinema::recognition
