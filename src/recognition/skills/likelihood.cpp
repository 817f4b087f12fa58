#include "recognition/skills/likelihood.hpp"

#include <algorithm>
#include <cmath>

#include "kernels/algebra.hpp"
#include "kernels/cholesky.hpp"
#include "kinema/core/parallel.hpp"

namespace kinema::recognition {
namespace {

constexpr Index max_keypoint_coordinates = 48;
constexpr Index max_keypoints = 12;

double get_bin_progress(Index bin) {
  return static_cast<double>(bin + 1) / progress_bins;
}

struct KeypointMoments {
  Vector mean;
  Matrix covariance;
};

// For each progress bin. Keypoints are nonlinear in the weights, so this is a Monte Carlo estimate.
std::vector<KeypointMoments> estimate_keypoint_moments(const SkillSpace& space, const ProMP& model,
                                                       Index keypoint_count) {
  constexpr Index sample_count = 256;
  constexpr Index sample_length = 73;
  std::vector<TimedPath> paths;
  model.for_each_sample(
      Vector::LinSpaced(sample_length, 0, model.duration()), sample_count, 0, Derivative::position,
      [&](Matrix motion) {
        paths.push_back(project_motion(space, std::move(motion), model.duration()));
      });
  Random random(1);
  Matrix samples(sample_count, keypoint_count * space.axes.cols());
  std::vector<KeypointMoments> moments;
  for (Index bin = 0; bin < progress_bins; ++bin) {
    Vector mean = Vector::Zero(samples.cols());
    for (Index row = 0; row < sample_count; ++row) {
      samples.row(row) =
          kernels::flat(paths[row].compute_keypoints(keypoint_count, sample_progress(bin, random)));
      mean += samples.row(row);
    }
    mean /= sample_count;
    samples.rowwise() -= mean.transpose();
    moments.push_back(
        {std::move(mean), kernels::transposed_product(samples, samples) / sample_count});
  }
  return moments;
}

}  // namespace

double sample_progress(Index bin, Random& random) {
  return std::min(1.0, get_bin_progress(bin) + (random.uniform() - 0.5) / progress_bins);
}

void ProgressLikelihood::Table::set_moments(Index bin, const Vector& mean, Matrix covariance) {
  const Index size = mean.size();
  const kernels::Cholesky factor(std::move(covariance));
  const Matrix inverse = factor.whiten(Matrix::Identity(size, size));
  auto term = whitening.begin();
  for (Index row = 0; row < size; ++row) {
    (*term++)[bin] = static_cast<float>(-inverse.row(row).dot(mean));
    for (const double entry : inverse.row(row).head(row + 1)) {
      (*term++)[bin] = static_cast<float>(entry);
    }
  }
  log_determinants[bin] = static_cast<float>(factor.log_determinant());
}

ProgressLikelihood::ProgressLikelihood(const SkillSpace& space, std::span<const ProMP> models)
    : keypoint_count_(std::min(max_keypoints, max_keypoint_coordinates / space.axes.cols())) {
  const Index size = keypoint_count_ * space.axes.cols();
  const auto count = static_cast<double>(models.size());
  std::vector<std::vector<KeypointMoments>> moments(models.size());
  parallel_for(std::ssize(models), 0.002 * count, [&](Index skill) {
    moments[skill] = estimate_keypoint_moments(space, models[skill], keypoint_count_);
  });
  // Few demonstrations miss modes of variation, so each covariance shrinks towards the pooled one.
  constexpr double shrinkage = 0.12;
  std::vector<Matrix> shared(progress_bins,
                             space.resolution * space.resolution * Matrix::Identity(size, size));
  for (const std::vector<KeypointMoments>& skill_moments : moments) {
    for (Index bin = 0; bin < progress_bins; ++bin) {
      shared[bin] += shrinkage / count * skill_moments[bin].covariance;
    }
  }
  tables_.resize(models.size(), {std::vector<BinArray>(size * (size + 3) / 2, BinArray::Zero()),
                                 BinArray::Zero()});
  parallel_for(std::ssize(models), 0.0005 * count, [&](Index skill) {
    for (Index bin = 0; bin < progress_bins; ++bin) {
      const auto& [mean, covariance] = moments[skill][bin];
      tables_[skill].set_moments(bin, mean, shared[bin] + (1 - shrinkage) * covariance);
    }
  });
}

std::vector<SkillMatch> ProgressLikelihood::match_prefix(const TimedPath& prefix) const {
  // Student's t, since real motions have heavier tails than a Gaussian.
  constexpr float degrees_of_freedom = 4;
  // A finished motion has a higher prior probability than any other bin.
  constexpr float finished_log_prior = 1;
  // Progress is the posterior mean over this many bins on either side of the mode.
  constexpr Index half_window = 3;
  const Eigen::Matrix<float, Eigen::Dynamic, 1, 0, max_keypoint_coordinates> keypoints =
      kernels::flat(prefix.compute_keypoints(keypoint_count_)).cast<float>();
  const auto coordinate_count = static_cast<float>(keypoints.size());
  std::vector<SkillMatch> matches;
  matches.reserve(tables_.size());
  for (const Table& table : tables_) {
    BinArray distances = BinArray::Zero();  // Squared Mahalanobis distances.
    auto term = table.whitening.begin();
    for (Index row = 0; row < keypoints.size(); ++row) {
      BinArray residuals = *term++;
      for (Index column = 0; column <= row; ++column) {
        residuals += keypoints[column] * *term++;
      }
      distances += residuals.square();
    }
    BinArray log_densities =
        -(table.log_determinants +
          (degrees_of_freedom + coordinate_count) * (1 + distances / degrees_of_freedom).log()) /
        2;
    log_densities[progress_bins - 1] += finished_log_prior;
    Index mode = 0;
    const float max_log_density = log_densities.maxCoeff(&mode);
    // The floor avoids subnormal numbers, which are slow.
    const BinArray weights = (log_densities - max_log_density).max(-60).exp();
    const Index low = std::max<Index>(0, mode - half_window);
    const Index high = std::min(progress_bins - 1, mode + half_window);
    double progress = 0;
    double weight = 0;
    for (Index bin = low; bin <= high; ++bin) {
      progress += weights[bin] * get_bin_progress(bin);
      weight += weights[bin];
    }
    matches.push_back({double{max_log_density} + std::log(weights.sum()),
                       std::min(1.0, progress / weight), distances[mode] / coordinate_count});
  }
  return matches;
}

}  // namespace kinema::recognition
