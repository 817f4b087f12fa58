#include <algorithm>
#include <cmath>
#include <utility>

#include "core/statistics.hpp"
#include "kinema/core/parallel.hpp"
#include "primitives/learning/posterior.hpp"
#include "primitives/learning/smooth_prior.hpp"
#include "primitives/learning/spread.hpp"

namespace kinema::internal {
namespace {

constexpr Index max_folds = 12;
constexpr double squared_critical_value = 1.96 * 1.96;

// A held-out demonstration and the prior fitted to the others. Three anchor points are observed,
// and the other points are scored.
class Fold {
 public:
  Fold(const GridSamples& samples, Index held_out)
      : grid_(&samples.grid),
        targets_(samples.values.row(held_out)),
        mask_(samples.mask.row(held_out)),
        training_values_(remove_row(samples.values, held_out)),
        mean_(training_values_.colwise().mean()),
        prior_(training_values_, {}, samples.grid) {
    for (Matrix* matrix : {&targets_, &mask_, &mean_}) {
      matrix->resize(matrix->size() / GridSamples::point_count, GridSamples::point_count);
    }
    const Index last =
        samples.grid.periodic ? 2 * GridSamples::point_count / 3 : GridSamples::point_count - 1;
    for (Index dimension = 0; dimension < targets_.rows(); ++dimension) {
      Matrix gram = Matrix::Zero(GridSamples::point_count, GridSamples::point_count);
      for (const Index point : {Index{0}, last / 2, last}) {
        gram(point, point) = std::exchange(mask_(dimension, point), 0);
      }
      const Vector values = gram.diagonal().cwiseProduct(targets_.row(dimension).transpose());
      anchors_.push_back({std::make_shared<Matrix>(std::move(gram)), values});
    }
  }

  [[nodiscard]] WeightCovariance compute_covariance(const PriorSettings& settings) const {
    return prior_.compute_covariance(settings);
  }

  /// With the variance factor and the limits, as a model has it.
  [[nodiscard]] WeightCovariance compute_final_covariance(const PriorSettings& settings) const {
    WeightCovariance covariance = compute_covariance(settings);
    covariance.own *= std::sqrt(settings.variance_factor);
    covariance.shared *= std::sqrt(settings.variance_factor);
    const Index count = training_values_.rows();
    const Matrix scatters =
        reshape_by_dimension(compute_scatters(training_values_), GridSamples::point_count);
    const Matrix counts = Matrix::Constant(scatters.rows(), scatters.cols(), count);
    limit_covariance(covariance, *grid_,
                     {*grid_, count, scatters / static_cast<double>(count - 1),
                      compute_variance_bounds(scatters, counts)});
    return covariance;
  }

  [[nodiscard]] WeightPosterior observe_anchors(WeightCovariance covariance) const {
    constexpr double anchor_variance = 1e-8;
    return {std::move(covariance), Vector::Constant(targets_.rows(), anchor_variance), anchors_};
  }

  [[nodiscard]] Matrix predict(const WeightPosterior& posterior) const {
    return posterior.infer_mean(mean_, anchors_).weights;
  }

  [[nodiscard]] double compute_squared_error(const Matrix& predicted) const {
    return (targets_ - predicted).cwiseProduct(mask_).squaredNorm();
  }

  [[nodiscard]] double compute_baseline_error() const { return compute_squared_error(mean_); }

  /// Appends the squared z-score of each scored point.
  void append_squared_z_scores(const WeightPosterior& posterior,
                               std::vector<double>& squared_z_scores) const {
    const Matrix errors = targets_ - predict(posterior);
    for (Index dimension = 0; dimension < targets_.rows(); ++dimension) {
      const Matrix covariance = posterior.compute_covariance_block(dimension);
      for (Index point = 0; point < GridSamples::point_count; ++point) {
        if (mask_(dimension, point) > 0) {
          const double error = errors(dimension, point);
          squared_z_scores.push_back(error * error / covariance(point, point));
        }
      }
    }
  }

 private:
  static Matrix remove_row(const Matrix& matrix, Index row) {
    Matrix others = matrix.topRows(matrix.rows() - 1);
    others.bottomRows(others.rows() - row) = matrix.bottomRows(others.rows() - row);
    return others;
  }

  const PhaseGrid* grid_;
  Matrix targets_;
  Matrix mask_;
  Matrix training_values_;
  Matrix mean_;
  SmoothPrior prior_;
  DemonstrationStatistics anchors_;
};

// A few folds rank the candidates noisily, so selecting the best one would overfit. Each is
// weighted as if its errors were Gaussian, and their settings are averaged on a logarithmic scale.
// Stronger priors get more weight, since wrongly choosing a weak one costs the most.
PriorSettings average_candidates(const std::vector<Fold>& folds, double seconds_per_fold) {
  const Eigen::ArrayXd strengths{{1.0, 1.0, 1.0, 8.0, 8.0, 8.0, 64.0, 64.0, 64.0}};
  const Eigen::ArrayXd length_scales{{0.15, 0.3, 0.6, 0.15, 0.3, 0.6, 0.15, 0.3, 0.6}};
  Eigen::ArrayXd errors = Eigen::ArrayXd::Constant(strengths.size(), 1e-12);
  const auto count = static_cast<double>(folds.size());
  parallel_for(errors.size(), seconds_per_fold * count * errors.size(), [&](Index candidate) {
    const PriorSettings settings{strengths[candidate], length_scales[candidate]};
    for (const Fold& fold : folds) {
      errors[candidate] += fold.compute_squared_error(
          fold.predict(fold.observe_anchors(fold.compute_covariance(settings))));
    }
  });
  const Eigen::ArrayXd weights = (errors.minCoeff() / errors).pow(count) * strengths.sqrt();
  return {std::exp((weights * strengths.log()).sum() / weights.sum()),
          std::exp((weights * length_scales.log()).sum() / weights.sum())};
}

// Sets `summary.held_out` under `summary.prior`, and returns the squared z-scores.
std::vector<double> score_folds(const std::vector<Fold>& folds, FitSummary& summary) {
  std::vector<double> squared_z_scores;
  double prediction_error = 0;
  double baseline_error = 0;
  for (const Fold& fold : folds) {
    const auto posterior =
        fold.observe_anchors(fold.compute_final_covariance(summary.prior.value()));
    fold.append_squared_z_scores(posterior, squared_z_scores);
    prediction_error += fold.compute_squared_error(fold.predict(posterior));
    baseline_error += fold.compute_baseline_error();
  }
  if (!squared_z_scores.empty()) {
    const auto covered = std::ranges::count_if(
        squared_z_scores, [](double z) { return z <= squared_critical_value; });
    summary.held_out = {
        baseline_error > 0 ? std::sqrt(prediction_error / baseline_error) : 1,
        static_cast<double>(covered) / static_cast<double>(squared_z_scores.size())};
  }
  return squared_z_scores;
}

}  // namespace

PriorSettings make_default_prior(Index count) {
  // Allows for the estimation error of the covariance, as Student's t does for a variance.
  return {.variance_factor = count == 1 ? 2 : 1 + 7 / static_cast<double>(count)};
}

void select_prior(const GridSamples& samples, FitSummary& summary) {
  const Index count = samples.values.rows();
  const double variance_factor = make_default_prior(count).variance_factor;
  if (count < 3) {
    return;
  }
  std::vector<Fold> folds;
  const Index fold_count = std::min(count, max_folds);
  folds.reserve(fold_count);
  for (Index fold = 0; fold < fold_count; ++fold) {
    folds.emplace_back(samples, fold * count / fold_count);
  }
  summary.prior = average_candidates(folds, 1e-6 * static_cast<double>(samples.values.cols()));
  summary.prior->variance_factor = variance_factor;

  // Highly predictable motions need less. The threshold is above 95%, since the folds are few.
  constexpr double max_coverage = 0.99;
  std::vector<double> squared_z_scores = score_folds(folds, summary);
  if (summary.held_out && summary.held_out->coverage > max_coverage) {
    const double ratio = compute_quantile(squared_z_scores, max_coverage) / squared_critical_value;
    summary.prior->variance_factor =
        std::max(ratio * variance_factor, 1 + 5 / static_cast<double>(count));
    score_folds(folds, summary);
  }
}

}  // namespace kinema::internal
