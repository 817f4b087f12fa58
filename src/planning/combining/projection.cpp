#include "planning/combining/projection.hpp"

#include <algorithm>
#include <cmath>
#include <ranges>
#include <utility>

#include "core/spans.hpp"
#include "kernels/algebra.hpp"
#include "kernels/cholesky.hpp"
#include "kinema/core/interrupt.hpp"
#include "kinema/core/random.hpp"
#include "kinema/core/require.hpp"
#include "primitives/learning/smooth_prior.hpp"
#include "primitives/promp/conditioning.hpp"
#include "primitives/promp/constraints.hpp"
#include "primitives/promp/deformation.hpp"
#include "primitives/promp/moments.hpp"
#include "primitives/promp/rest.hpp"

namespace kinema::internal {
namespace {

// Errors of the projected mean, relative to the range: the basis grows until it reaches the first,
// and the largest basis must reach the second.
constexpr double target_projection_error = 3e-4;
constexpr double max_projection_error = 1e-2;
constexpr Index samples_per_basis_function = 3;
constexpr double max_root_element_count = 2e8;
// The shared root is truncated to this many elements, but not below `min_shared_rank` rows.
constexpr Index max_shared_element_count = 1'000'000;
constexpr Index min_shared_rank = 64;
// Two constraints agree if they differ by less than this fraction of the range.
constexpr double agreement_tolerance = 1e-6;
// The maximum ratio of a weight's change to the largest residual.
constexpr double max_deformation_ratio = 5;
// The length scale of a deformation, as a fraction of the shortest operand's duration.
constexpr double deformation_width_fraction = 0.1;

// The size of a basis whose resolution in time is everywhere that of the finest operand.
double compute_matching_basis_size(const OperandSet& operands, const Phase& phase) {
  double size = 0;
  for (const Operand& operand : operands.items) {
    const Vector times = Vector::LinSpaced(64, 0, operand.phase.duration());
    const double max_rate = operand.phase.states_at(times).col(1).maxCoeff();
    size = std::max(size, static_cast<double>(operand.basis.size()) * max_rate * phase.duration());
  }
  return size;
}

Index clamp_basis_size(double size, double min_size) {
  return static_cast<Index>(std::clamp<double>(size, min_size, Basis::max_size));
}

// Sets the model's basis and mean, and returns the projector for that basis.
BasisProjector project_mean(const SampledMotion& motion, ProMP::Parameters& model) {
  const Index max_size = motion.times.size() / samples_per_basis_function;
  const Vector centre = motion.mean.colwise().mean();
  const Matrix centred = motion.mean.rowwise() - centre.transpose();
  const auto kind = motion.phase.is_cyclic() ? Basis::Kind::von_mises : Basis::Kind::gaussian;
  Index size = clamp_basis_size(2 * compute_matching_basis_size(motion.operands, motion.phase),
                                Basis::fine_size);
  for (;; size = std::min(max_size, size * 4 / 3)) {
    model.basis = Basis(size, kind);
    const Matrix rows = features(model.basis, motion.phase, motion.times, Derivative::position);
    BasisProjector projector(rows);
    const Matrix weights = projector.project_batches(
        centred.cols(), [&](Index first, Index count) { return centred.middleRows(first, count); });
    const Matrix errors =
        (kernels::thin_product(rows, weights) - centred) * model.ranges.cwiseInverse().asDiagonal();
    Index row = 0;
    Index coordinate = 0;
    const double error = errors.cwiseAbs().maxCoeff(&row, &coordinate);
    if (error <= target_projection_error || size >= max_size) {
      require(error <= max_projection_error,
              "with {} basis functions the result's error is {:.2g}% of the range at {:.6g} s in "
              "{}, above the limit of {}%; combine fewer primitives, use more similar durations or "
              "lengthen the transitions",
              size, 100 * error, motion.times[row], format_coordinate(model, coordinate),
              100 * max_projection_error);
      model.weight_mean = weights.transpose().colwise() + centre;
      return projector;
    }
  }
}

// (latent, basis function): one coordinate's blocks of all the roots.
Matrix stack_roots(const std::vector<Matrix>& roots, Index coordinate, Index dimension,
                   Index basis_size) {
  Index row_count = 0;
  for (const Matrix& root : roots) {
    row_count += root.cols() / dimension;
  }
  Matrix rows(row_count, basis_size);
  for (Index first = 0; const Matrix& root : roots) {
    const Index count = root.cols() / dimension;
    rows.middleRows(first, count) = root.middleCols(coordinate * count, count).transpose();
    first += count;
  }
  return rows;
}

// Projects `shared` on its dominant subspace, and appends each coordinate's residual to its
// `independent` root.
void truncate_shared_root(Matrix& shared, std::vector<Matrix>& independent) {
  const Index size = independent[0].cols();
  const Index rank = std::max<Index>(min_shared_rank, max_shared_element_count / shared.cols());
  if (shared.rows() <= rank) {
    return;
  }
  if (shared.cols() <= rank) {  // A triangular root of the same covariance is small enough.
    shared = compute_covariance_root(kernels::transposed_product(shared, shared));
    return;
  }
  // Randomised subspace iteration, with each coordinate normalised to be independent of its unit.
  Vector scales(shared.cols());
  for (Index first = 0; first < shared.cols(); first += size) {
    scales.segment(first, size)
        .setConstant(1 / (shared.middleCols(first, size).squaredNorm() + 1e-200));
  }
  Matrix subspace(rank, shared.rows());
  Random(0).fill_normal(as_span(subspace));
  for (int iteration = 0; iteration < 2; ++iteration) {
    check_interrupt();
    const Matrix images = kernels::product(subspace, shared) * scales.asDiagonal();
    subspace = kernels::orthonormalize_rows(kernels::product_transposed(images, shared));
  }
  Matrix truncated = kernels::product(subspace, shared);
  kernels::add_transposed_product(shared, -1, subspace, truncated);
  for (Index coordinate = 0; coordinate < std::ssize(independent); ++coordinate) {
    append_rows(independent[coordinate], shared.middleCols(coordinate * size, size));
  }
  shared = std::move(truncated);
}

// The sum of the roots' covariances. Truncation leaves each coordinate's diagonal block unchanged.
WeightCovariance assemble_covariance(const CovarianceRoots& roots, Index dimension,
                                     Index basis_size) {
  WeightCovariance result{Matrix::Zero(dimension * basis_size, basis_size), {}};
  std::vector<Matrix> independent;
  for (Index coordinate = 0; coordinate < dimension; ++coordinate) {
    independent.push_back(stack_roots(roots.independent, coordinate, dimension, basis_size));
    const Matrix shared = stack_roots(roots.shared, coordinate, dimension, basis_size);
    result.shared.resize(shared.rows(), dimension * basis_size);
    result.shared.middleCols(coordinate * basis_size, basis_size) = shared;
  }
  truncate_shared_root(result.shared, independent);
  for (Index coordinate = 0; coordinate < dimension; ++coordinate) {
    Matrix& root = independent[coordinate];
    if (root.rows() > basis_size) {
      root = kernels::compute_regularized_cholesky(kernels::transposed_product(root, root), 1e-12)
                 .upper();
    }
    result.own.middleRows(coordinate * basis_size, root.rows()) = root;
  }
  return result;
}

// A square root of the deformation's prior covariance. Its rows are Gaussian kernels over the
// weights at three length scales, and the shorter scales take effect only for close constraints.
Matrix make_deformation_root(const Basis& basis, double width) {
  const Vector centres = basis.centres();
  const Index size = basis.size();
  const auto make_kernels = [&](double length_scale) -> Matrix {
    const Vector kernel = centres.unaryExpr([&](double centre) {
      const double lag = centre - centres[0];
      const double distance = (basis.is_periodic() ? std::remainder(lag, 1) : lag) / length_scale;
      return std::abs(distance) < 6 ? std::exp(-distance * distance) : 0.0;
    });
    return Matrix::NullaryExpr(
        size, size, [&](Index row, Index column) { return kernel[std::abs(row - column)]; });
  };
  Matrix root(3 * size, size);
  root << make_kernels(width), 0.05 * make_kernels(width / 3), 1e-3 * Matrix::Identity(size, size);
  return root;
}

// The constraints of one coordinate, in the order of a pivoted Cholesky factorisation of their
// prior covariance. Where they are denser than the basis resolves, the last ones are then implied
// by interpolation between the first, which is stable, and not by extrapolation.
std::vector<Constraint> order_by_pivoting(std::vector<Constraint> constraints, Index coordinate,
                                          const Matrix& prior_root,
                                          const ProMP::Parameters& model) {
  std::erase_if(constraints, [&](const auto& other) { return other.coordinate != coordinate; });
  if (constraints.size() <= 2) {
    return constraints;
  }
  Matrix loadings = kernels::product_transposed(compute_features(model, constraints), prior_root);
  for (Index first = 0; first + 1 < loadings.rows(); ++first) {
    auto remaining = loadings.bottomRows(loadings.rows() - first);
    Index pivot = 0;
    const double variance = remaining.rowwise().squaredNorm().maxCoeff(&pivot);
    if (variance <= agreement_tolerance * agreement_tolerance) {
      break;
    }
    std::swap(constraints[first], constraints[first + pivot]);
    const Matrix direction = remaining.row(pivot);
    remaining.row(pivot) = remaining.row(0);
    kernels::add_thin_product(remaining, -1 / variance,
                              kernels::product_transposed(remaining, direction), direction);
  }
  return constraints;
}

// Conditions `prior_root` on the ends at rest, except on a velocity that a constraint sets.
void preserve_rest(const ProMP::Parameters& model, Index coordinate,
                   std::span<const std::vector<Constraint>> constraints, Matrix& prior_root) {
  for (const auto& [is_at_rest, time] :
       {std::pair(model.rest.start, 0.0), {model.rest.end, model.phase.duration()}}) {
    for (const Derivative derivative : {Derivative::velocity, Derivative::acceleration}) {
      const Constraint rest{time, derivative, coordinate};
      const auto replaces_rest = [&](const Constraint& other) {
        return other.coordinate == coordinate && other.derivative == rest.derivative &&
               is_same_time(model.phase, other.time, rest.time);
      };
      if (is_at_rest && std::ranges::none_of(constraints | std::views::join, replaces_rest)) {
        const Matrix row = compute_features(model, {&rest, 1});
        update_root(prior_root, kernels::product_transposed(row, prior_root), 0);
      }
    }
  }
}

// Sequential Kalman updates of one coordinate. The model's own covariance is almost zero at these
// times, so its gain would be rounding error. The gain comes from `prior_root` instead, whose
// length scale is `width` seconds. A constraint that earlier ones imply is not stored.
void deform_coordinate(Index coordinate, std::span<const std::vector<Constraint>> constraints,
                       Matrix prior_root, double width, ProMP::Parameters& model) {
  const Index size = model.basis.size();
  const double range = model.ranges[coordinate];
  auto mean = model.weight_mean.row(coordinate);
  const Matrix initial_mean = mean;
  double max_residual = 0;
  preserve_rest(model, coordinate, constraints, prior_root);
  for (Index index = 0; index < std::ssize(constraints); ++index) {
    for (const Constraint& constraint :
         order_by_pivoting(constraints[index], coordinate, prior_root, model)) {
      const double scale = constraint.derivative == Derivative::position ? 1 : width;
      const Matrix row = scale * compute_features(model, {&constraint, 1});
      const double target = scale * constraint.target;
      const double residual = target - row.cwiseProduct(mean).sum();
      max_residual =
          std::max(max_residual, std::abs(target - row.cwiseProduct(initial_mean).sum()));
      const Matrix loading = kernels::product_transposed(prior_root, row);
      bool is_consistent = std::abs(residual) <= agreement_tolerance * range;
      if (loading.norm() > agreement_tolerance) {
        const Matrix gain =
            kernels::transposed_product(loading, prior_root) / loading.squaredNorm();
        mean += residual * gain;
        const auto project = [&](Eigen::Ref<Matrix> root) {
          kernels::add_thin_product(root, -1, kernels::product_transposed(root, row), gain);
        };
        project(prior_root);
        project(model.weight_covariance.own.middleRows(coordinate * size, size));
        project(model.weight_covariance.shared.middleCols(coordinate * size, size));
        append_constraints(model, {&constraint, 1});
        is_consistent = (mean - initial_mean).cwiseAbs().maxCoeff() <=
                        max_deformation_ratio * max_residual + 0.01 * range;
      }
      if (!is_consistent) {
        fail(
            "primitive {} has an exact {} at {:.6g} s in {}, which contradicts another at or near "
            "that time; give one a variance, or separate them by the activations or a pause",
            index + 1, to_string(constraint.derivative), constraint.time,
            format_coordinate(model, coordinate));
      }
    }
  }
}

}  // namespace

BasisProjector::BasisProjector(const Matrix& features)
    : batches_(make_batches(features)),
      gram_(kernels::compute_regularized_cholesky(compute_gram(features), 1e-14)) {}

std::vector<BasisProjector::Batch> BasisProjector::make_batches(const Matrix& features) {
  const Index time_count = features.rows();
  const double lambda =
      std::pow(static_cast<double>(time_count - 2) / static_cast<double>(features.cols()), 4);
  std::vector<Batch> batches;
  for (Index first = 0; first < time_count; first += batch_size) {
    // The stencil of DᵀD extends two rows to each side.
    const Index begin = std::max<Index>(first - 2, 0);
    const auto padded =
        features.middleRows(begin, std::min(first + batch_size + 2, time_count) - begin);
    Index low = 0;
    Index high = features.cols();
    while (padded.col(low).isZero(0)) {
      ++low;
    }
    while (padded.col(high - 1).isZero(0)) {
      --high;
    }
    Matrix rows = padded.middleCols(low, high - low);
    const Index inner = rows.rows() - 2;
    const Matrix differences =
        lambda * (rows.topRows(inner) - 2 * rows.middleRows(1, inner) + rows.bottomRows(inner));
    rows.topRows(inner) += differences;
    rows.middleRows(1, inner) -= 2 * differences;
    rows.bottomRows(inner) += differences;
    const Index count = std::min(batch_size, time_count - first);
    batches.push_back({first, low, rows.middleRows(first - begin, count).transpose()});
  }
  return batches;
}

Matrix BasisProjector::compute_gram(const Matrix& features) const {
  Matrix gram = Matrix::Zero(features.cols(), features.cols());
  for (const auto& [time, function, weights] : batches_) {
    kernels::add_thin_product(gram.block(function, function, weights.rows(), weights.rows()), 1,
                              weights,
                              features.block(time, function, weights.cols(), weights.rows()));
  }
  return gram;
}

SampledMotion make_sampled_motion(const OperandSet& operands, const Phase& phase) {
  const double size = compute_matching_basis_size(operands, phase);
  require(size <= 2 * Basis::max_size,
          "the result would need about {:.0f} basis functions, above the limit of {}; combine "
          "fewer primitives or cycles, or use more similar durations",
          size, Basis::max_size);
  const Index count = samples_per_basis_function * clamp_basis_size(6 * size, 160) + 1;
  const Index dimension = operands.ranges.size();
  return {operands, phase, Vector::LinSpaced(count, 0, phase.duration()),
          Matrix::Zero(count, dimension), Vector::Zero(dimension)};
}

ProMP project_to_promp(const SampledMotion& motion,
                       const std::function<CovarianceRoots(const BasisProjector&)>& project_roots) {
  const OperandSet& operands = motion.operands;
  const Vector spans = motion.mean.colwise().maxCoeff() - motion.mean.colwise().minCoeff();
  // `project_mean` replaces the basis.
  ProMP::Parameters model{.basis = operands.items[0].basis,
                          .phase = motion.phase,
                          .weight_mean = {},
                          .weight_covariance = {},
                          .position_noise = motion.noise,
                          .velocity_noise = {},
                          .ranges = operands.ranges.cwiseMax(spans),
                          .names = operands.names,
                          .chart = operands.chart.is_plain() ? Chart() : operands.chart,
                          .preprocessing = operands.preprocessing,
                          .events = motion.events,
                          .discrete_columns = operands.items[0].discrete_columns};
  const BasisProjector projector = project_mean(motion, model);
  const Index basis_size = model.basis.size();
  auto latent_count = static_cast<double>(basis_size);
  for (const Operand& operand : operands.items) {
    latent_count += static_cast<double>(operand.latent_count() + operand.basis.size());
  }
  const double count = latent_count * static_cast<double>(operands.ranges.size() * basis_size);
  require(count <= max_root_element_count,
          "the result's covariance root would have {:.3g} elements, above the limit of {:.3g}; "
          "combine fewer primitives, or fit them with fewer basis functions",
          count, max_root_element_count);
  model.weight_covariance = assemble_covariance(project_roots(projector), spans.size(), basis_size);
  impose_rest(model, motion.rest);
  if (!std::ranges::all_of(motion.constraints, &std::vector<Constraint>::empty)) {
    const double width = deformation_width_fraction * operands.find_min_duration();
    const Matrix root = make_deformation_root(model.basis, width * model.phase.rate());
    for (Index coordinate = 0; coordinate < model.weight_mean.rows(); ++coordinate) {
      deform_coordinate(coordinate, motion.constraints, root, width, model);
    }
  }
  model.obstacles = operands.obstacles;
  model.limits = operands.limits;
  return ProMP(std::move(model));
}

}  // namespace kinema::internal
