// A fitted model is closer to its training data than to new data, and its covariance is inflated,
// so its samples are not exchangeable with the demonstrations. Three Monte Carlo tests, whose
// type I error rates the fit cannot increase, replace the permutation test.

#include <algorithm>
#include <cmath>
#include <map>

#include "core/spans.hpp"
#include "kernels/algebra.hpp"
#include "kinema/core/interpolation.hpp"
#include "kinema/core/interrupt.hpp"
#include "kinema/core/random.hpp"
#include "kinema/core/require.hpp"
#include "kinema/recognition/two_sample.hpp"
#include "preprocessing/column_statistics.hpp"
#include "recognition/comparison/common_grid.hpp"

namespace kinema {
namespace {

/// The demonstrations minus the model's mean: (demonstration, dimension · grid).
struct Residuals {
  Matrix by_range;  ///< Divided by each dimension's range.
  Matrix z_scores;  ///< Divided by the model's standard deviation.
};

/// A demonstration in the model's coordinates, on the sign and the branch of `mean`, minus `mean`.
/// Residuals of a constant column that are within rounding error become zero.
Matrix subtract_mean(const Chart& chart, const Matrix& values, const Matrix& mean,
                     const Vector& constants) {
  Matrix coordinates = chart.is_plain() ? values : Matrix(mean.rows(), mean.cols());
  for (Index row = 0; !chart.is_plain() && row < mean.rows(); ++row) {
    chart.to_coordinates(as_span(coordinates.row(row)), as_span(values.row(row)),
                         as_span(mean.row(row)));
  }
  coordinates -= mean;
  const Index flat_count = mean.cols() - 3 * std::ssize(chart.quaternions());
  for (Index index = 0; index < flat_count; ++index) {
    const double constant = constants[chart.is_plain() ? index : chart.flat_columns()[index]];
    if (!std::isnan(constant)) {
      auto residuals = coordinates.col(index).array();
      residuals = (residuals.abs() <= internal::float32_tolerance * std::abs(constant))
                      .select(0, residuals);
    }
  }
  return coordinates;
}

/// Subtracts the mean at the original sample times, so that the residuals exclude interpolation
/// error.
Residuals compute_residuals(const ProMP& model, std::span<const Trajectory> demonstrations,
                            Index length) {
  const ProMP plain = model.in_coordinates();
  const Chart& chart = model.chart();
  const Vector constants = internal::find_constant_columns(demonstrations);
  const Index width = plain.dimension() * length;
  Residuals result{Matrix(demonstrations.size(), width), Matrix(demonstrations.size(), width)};
  Vector normalized_times;
  Matrix mean;
  Matrix deviations;
  for (Index index = 0; index < std::ssize(demonstrations); ++index) {
    const Trajectory& demonstration = demonstrations[index];
    if (Vector times = normalize_times(demonstration);
        !std::ranges::equal(times, normalized_times)) {
      normalized_times = std::move(times);
      mean = plain.mean(normalized_times * model.duration());
      deviations = plain.std(normalized_times * model.duration());
    }
    Matrix values = subtract_mean(chart, demonstration.values, mean, constants);
    const auto reshape_row = [&](Matrix& residuals) {
      return Matrix::Map(&residuals(index, 0), plain.dimension(), length);
    };
    reshape_row(result.z_scores) =
        resample_uniformly(normalized_times, values.cwiseQuotient(deviations), length).transpose();
    reshape_row(result.by_range) =
        plain.parameters().ranges.cwiseInverse().asDiagonal() *
        resample_uniformly(normalized_times, std::move(values), length).transpose();
  }
  require(result.z_scores.array().square().allFinite(),
          "the demonstrations' residuals overflow; they must be in the same units as the model");
  return result;
}

/// The mean square in each dimension of flattened residuals.
Vector average_squares(const Matrix& residuals, Index length) {
  const Vector squares = residuals.array().square().colwise().mean().transpose();
  return squares.reshaped(length, squares.size() / length).colwise().mean().transpose();
}

/// The upper-tail Monte Carlo p-value.
double compute_p_value(const Vector& draws, double observed) {
  return static_cast<double>((draws.array() >= observed).count() + 1) /
         static_cast<double>(draws.size() + 1);
}

/// The largest variance of the residuals about their mean in any dimension.
double compute_scatter(const Matrix& residuals, Index length) {
  const auto count = static_cast<double>(residuals.rows());
  const Matrix centred = residuals.rowwise() - residuals.colwise().mean().eval();
  return average_squares(centred, length).maxCoeff() * count / std::max(count - 1, 1.0);
}

/// The p-values of the position and of the spread, each by its maximum over dimensions. `scatter`
/// is the statistic for overdispersion.
std::pair<double, double> test_moments(const ProMP& plain, const Matrix& residuals, double scatter,
                                       Index draws, Random& random) {
  const Index length = residuals.cols() / plain.dimension();
  const auto count = static_cast<double>(residuals.rows());
  const Vector times = Vector::LinSpaced(length, 0, 1) * plain.duration();
  const Matrix mean = plain.mean(times);
  const Matrix precisions = plain.std(times).cwiseInverse();
  const Matrix noise_gains =
      precisions * plain.parameters().position_noise.cwiseSqrt().asDiagonal();

  Vector offsets(draws);
  Matrix squares(draws, plain.dimension());
  Matrix noise(length, plain.dimension());
  Index draw = 0;
  const auto seed = static_cast<std::uint64_t>(random.below(Index{1} << 62));
  plain.for_each_sample(times, draws, seed, Derivative::position, [&](Matrix motion) {
    random.fill_normal(as_span(noise));
    noise.array() *= noise_gains.array();
    motion = (motion - mean).cwiseProduct(precisions);
    const auto sample_count = static_cast<double>(length);
    // The model's mean may be estimated from an independent set of this size, which doubles the
    // variance. The noise includes the basis' approximation error, so it is not averaged.
    offsets[draw] =
        (std::sqrt(2 / count) * motion + noise).colwise().squaredNorm().maxCoeff() / sample_count;
    squares.row(draw++) = (motion + noise).colwise().squaredNorm() / sample_count;
  });
  Vector spreads(draws);
  for (double& spread : spreads) {
    check_interrupt();
    Matrix sum = Matrix::Zero(1, squares.cols());
    for (Index member = 0; member < residuals.rows(); ++member) {
      sum += squares.row(random.below(draws));
    }
    spread = sum.maxCoeff() / count;
  }

  const Matrix average = residuals.colwise().mean();
  const double offset = average_squares(average, length).maxCoeff();
  const double spread = average_squares(residuals, length).maxCoeff();
  // The null hypothesis tolerates a model variance this many times below or above the data's.
  constexpr double max_underdispersion = 2;
  constexpr double max_overdispersion = 16;
  // A model of identical demonstrations is overdispersed only by the fit's variance floor.
  const double lower_tail =
      scatter > 1e-6 ? compute_p_value(-spreads, -scatter * max_overdispersion) : 1.0;
  return {compute_p_value(offsets, offset),
          2 * std::min(compute_p_value(spreads, spread / max_underdispersion), lower_tail)};
}

/// The between-cluster fraction of the variance at the optimal threshold (1-D 2-means).
double compute_separation(Vector scores) {
  scores.array() -= scores.mean();
  std::sort(scores.begin(), scores.end());
  const auto count = static_cast<double>(scores.size());
  double sum = 0;
  double best = 0;
  for (Index index = 1; index < scores.size(); ++index) {
    sum += scores[index - 1];
    const auto lower_count = static_cast<double>(index);
    best = std::max(best, sum * sum * count / (lower_count * (count - lower_count)));
  }
  return best > 0 ? best / scores.squaredNorm() : 0.0;
}

/// The scores on the first principal component, by power iteration. Deflates `centred`.
Vector extract_component(Matrix& centred, Random& random) {
  Matrix direction(1, centred.cols());
  random.fill_normal(as_span(direction));
  Matrix scores(1, centred.rows());
  for (int iteration = 0; iteration < 30; ++iteration) {
    kernels::write_thin_product_transposed(scores, direction, centred);
    direction = kernels::thin_product(scores, centred).normalized();
  }
  kernels::write_thin_product_transposed(scores, direction, centred);
  kernels::add_thin_product(centred, -1, scores.transpose(), direction);
  // Identical demonstrations leave only rounding error, which is quantised and looks bimodal.
  return scores.transpose() * (scores.norm() > 1e-9 ? 1 : 0);
}

/// Tests for two clusters, which no Gaussian reproduces. Conditional on a Gaussian sample's mean
/// and covariance, its scores along any direction derived from them are uniform on a sphere. The
/// test is therefore independent of the fit.
double test_bimodality(const Matrix& residuals, Index length, Index draws, double level,
                       Random& random) {
  constexpr Index marginal_components = 3;
  constexpr Index joint_components = 2;
  Matrix centred = residuals.rowwise() - residuals.colwise().mean().eval();
  Vector variances = average_squares(centred, length);
  std::vector<double> separations;
  for (Index component = 0; component < std::min(marginal_components, variances.size());
       ++component) {
    Index dimension = 0;
    variances.maxCoeff(&dimension);
    variances[dimension] = -1;
    Matrix marginal = centred.middleCols(dimension * length, length);
    separations.push_back(compute_separation(extract_component(marginal, random)));
  }
  for (Index component = 0; component < joint_components; ++component) {
    separations.push_back(compute_separation(extract_component(centred, random)));
  }
  // Sequential stopping (Besag and Clifford 1991): after this many exceedances no rejection is
  // possible, and the samples so far give a valid p-value.
  const double max_exceedances = std::ceil(level * static_cast<double>(draws));
  const auto test_count = static_cast<double>(separations.size());
  const double observed = std::ranges::max(separations);
  Vector scores(residuals.rows());
  double sample_count = 0;
  double exceedances = 0;
  while (exceedances < max_exceedances && sample_count < test_count * static_cast<double>(draws)) {
    check_interrupt();
    random.fill_normal(as_span(scores));
    exceedances += compute_separation(scores) >= observed ? 1 : 0;
    sample_count += 1;
  }
  return test_count * (exceedances == max_exceedances ? exceedances / sample_count
                                                      : (exceedances + 1) / (sample_count + 1));
}

/// Validates the demonstrations, and drops their velocity columns if the model has velocities.
std::vector<Trajectory> extract_positions(const ProMP& model,
                                          std::span<const Trajectory> demonstrations) {
  require(demonstrations.size() >= 3,
          "too few series: testing a model requires at least 3 demonstrations, got {}",
          demonstrations.size());
  std::vector<Trajectory> result;
  if (model.parameters().velocity_noise.size() > 0) {
    result.assign(demonstrations.begin(), demonstrations.end());
    for (Trajectory& trajectory : result) {
      if (trajectory.dimension() == 2 * model.dimension()) {
        trajectory.values = trajectory.values.leftCols(model.dimension()).eval();
        trajectory.names.resize(trajectory.names.size() / 2);
      }
    }
    demonstrations = result;
  }
  result = recognition::match_set_columns(demonstrations, "the demonstrations", model.dimension(),
                                          model.names(), "the model");
  for (Index index = 0; index < std::ssize(result); ++index) {
    require(
        !model.is_cyclic() || !result[index].is_timed ||
            result[index].duration() < 1.5 * model.duration(),
        "series {} of the demonstrations lasts {:.3g} s, but the model's period is {:.3g} s; cut "
        "it into cycles first",
        index, result[index].duration(), model.duration());
  }
  return result;
}

/// The aspects of one of `component_count` Gaussians, with p-values that are adjusted for them all.
std::vector<Aspect> test_component(const ProMP& model, std::vector<Trajectory> series,
                                   Index component_count, const ComparisonOptions& options) {
  PreprocessingSteps steps = model.parameters().preprocessing.value_or(PreprocessingSteps{});
  steps.cut_cycles = false;  // The series of a cyclic model are single cycles.
  const auto apply_steps = [&](std::vector<Trajectory> motions) {
    auto data = apply_preprocessing(motions, steps, model.chart(), std::nullopt,
                                    get_event_timeline(model.parameters()));
    return std::move(data.modified.empty() ? motions : data.modified);
  };
  // With analogue grippers alone, the model has the variation in timing that the alignment removes.
  const bool has_event_timing = steps.align_events && model.parameters().discrete_columns.empty();
  std::vector<Trajectory> unaligned = has_event_timing ? series : std::vector<Trajectory>();
  series = apply_steps(std::move(series));
  // A discrete column has no Gaussian residual. Its switches count through the alignment only.
  for (Trajectory& motion : series) {
    for (const DiscreteColumn& discrete : model.parameters().discrete_columns) {
      motion.values.col(discrete.column) =
          model.mean(model.duration() * normalize_times(motion)).col(discrete.column);
    }
  }
  constexpr Index max_grid_length = 64;
  const Index length = recognition::choose_grid_length(series, max_grid_length);
  const Residuals residuals = compute_residuals(model, series, length);
  double scatter = compute_scatter(residuals.z_scores, length);
  if (has_event_timing) {
    steps.align_events = false;
    const Residuals timed = compute_residuals(model, apply_steps(std::move(unaligned)), length);
    scatter = std::max(scatter, compute_scatter(timed.z_scores, length));
  }

  // Bonferroni correction over the three tests, of which the spread's is two-sided.
  const auto test_count = static_cast<double>(3 * component_count);
  const Index draws =
      std::max(options.permutations, static_cast<Index>(std::ceil(2 * test_count / options.level)));
  const auto adjust_p_value = [&](double p_value) { return std::min(1.0, test_count * p_value); };
  Random random(options.seed);
  const auto [position, spread] =
      test_moments(model.in_coordinates(), residuals.z_scores, scatter, draws, random);
  const double groups =
      series.size() >= 3 ? test_bimodality(residuals.by_range, length, draws, options.level, random)
                         : 1;
  return {{"position", adjust_p_value(position)},
          {"spread", adjust_p_value(spread)},
          {"groups", adjust_p_value(groups)}};
}

}  // namespace

Comparison two_sample_test(const ProMP& model, std::span<const Trajectory> demonstrations,
                           const ComparisonOptions& options) {
  options.validate();
  return {test_component(model, extract_positions(model, demonstrations), 1, options),
          options.level};
}

Comparison two_sample_test(const ProMPMixture& model, std::span<const Trajectory> demonstrations,
                           const ComparisonOptions& options) {
  options.validate();
  std::map<Index, std::vector<Trajectory>> series_by_component;
  for (Trajectory& series : extract_positions(model, demonstrations)) {
    Vector log_posterior = model.weights().array().log();
    for (Index index = 0; index < log_posterior.size(); ++index) {
      log_posterior[index] += model.components()[index].log_likelihood(series);
    }
    Index component = 0;
    log_posterior.maxCoeff(&component);
    series_by_component[component].push_back(std::move(series));
  }
  Comparison result{{}, options.level};
  for (auto& [component, series] : series_by_component) {
    std::vector<Aspect> aspects = test_component(model.components()[component], std::move(series),
                                                 std::ssize(series_by_component), options);
    for (std::size_t index = 0; index < result.aspects.size(); ++index) {
      aspects[index].p_value = std::min(aspects[index].p_value, result.aspects[index].p_value);
    }
    result.aspects = std::move(aspects);
  }
  return result;
}

}  // namespace kinema
