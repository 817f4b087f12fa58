// The methods of `ProMP` that expose its weights as the parameters of a policy.

#include <cmath>
#include <numbers>
#include <utility>

#include "kernels/cholesky.hpp"
#include "kinema/core/require.hpp"
#include "kinema/core/text.hpp"
#include "kinema/primitives/promp.hpp"
#include "primitives/correction/requirements.hpp"
#include "primitives/promp/constraints.hpp"
#include "primitives/promp/moments.hpp"

namespace kinema {
namespace {

void require_finite_weights(const MatrixView& weights) {
  // Variances are squares of the weights' range, and must not overflow.
  constexpr double max_magnitude = 1e100;
  for (Index row = 0; row < weights.rows(); ++row) {
    for (Index column = 0; column < weights.cols(); ++column) {
      require(std::abs(weights(row, column)) <= max_magnitude,
              "weights[{}, {}] must be finite and at most {} in magnitude, got {}", row, column,
              max_magnitude, weights(row, column));
    }
  }
}

// For each coordinate, the range of the motion that has these weights.
Vector compute_motion_ranges(const Basis& basis, const MatrixView& weights) {
  const Matrix positions = internal::evaluate_weights(
      basis.evaluate(Vector::LinSpaced(2 * basis.size(), 0, 1)), weights);
  return positions.colwise().maxCoeff() - positions.colwise().minCoeff();
}

// A square root of the Matérn 5/2 correlation between the basis functions' centres.
Matrix compute_matern_root(const Basis& basis) {
  constexpr double length_scale = 0.2;
  const Vector centres = basis.centres();
  Matrix correlation =
      Matrix::NullaryExpr(basis.size(), basis.size(), [&](Index row, Index column) {
        double distance = std::abs(centres[row] - centres[column]);
        if (basis.is_periodic()) {
          distance = std::sin(std::numbers::pi * distance) / std::numbers::pi;
        }
        const double scaled = std::sqrt(5.0) * distance / length_scale;
        return (1 + scaled + scaled * scaled / 3) * std::exp(-scaled);
      });
  return kernels::compute_regularized_cholesky(std::move(correlation), 1e-10).upper();
}

// Whether adding `change` to the weights keeps the velocity and the acceleration at `time`.
bool preserves_rest(const ProMP::Parameters& model, const Matrix& change, double time) {
  for (const Derivative derivative : {Derivative::velocity, Derivative::acceleration}) {
    const Matrix values = internal::evaluate_weights(
        features(model.basis, model.phase, Vector::Constant(1, time), derivative), change);
    for (Index coordinate = 0; coordinate < change.rows(); ++coordinate) {
      if (std::abs(values(0, coordinate)) >
          internal::max_exact_deviation * internal::compute_scale(model, derivative, coordinate)) {
        return false;
      }
    }
  }
  return true;
}

}  // namespace

ProMP ProMP::from_weights(const MatrixView& weights, const Phase& phase,
                          std::vector<std::string> names) {
  constexpr Index max_row_count = 2000;
  require(weights.rows() >= 1 && weights.rows() <= max_row_count,
          "weights must have 1 to {} rows, one for each dimension, got {}", max_row_count,
          weights.rows());
  const Basis basis(weights.cols(),
                    phase.is_cyclic() ? Basis::Kind::von_mises : Basis::Kind::gaussian);
  require_finite_weights(weights);
  Vector ranges = compute_motion_ranges(basis, weights);
  const Matrix root = compute_matern_root(basis);
  Matrix own(weights.size(), basis.size());
  for (Index coordinate = 0; coordinate < weights.rows(); ++coordinate) {
    // A constant coordinate has no scale, so it gets its magnitude or the unit.
    const double magnitude = weights.row(coordinate).cwiseAbs().maxCoeff();
    if (ranges[coordinate] <= 1e-6 * magnitude + 1e-100) {
      ranges[coordinate] = std::fmax(magnitude, 1);
    }
    own.middleRows(coordinate * basis.size(), basis.size()) = 0.1 * ranges[coordinate] * root;
  }
  return ProMP(
      {.basis = basis,
       .phase = phase,
       .weight_mean = weights,
       .weight_covariance = {.own = std::move(own), .shared = Matrix::Zero(1, weights.size())},
       .position_noise = (1e-3 * ranges).cwiseAbs2(),
       .velocity_noise = {},
       .ranges = ranges,
       .names = std::move(names)});
}

Matrix ProMP::compute_basis_matrix(const VectorView& times, Derivative derivative,
                                   bool strict) const {
  if (strict && (chart().is_curved() || !parameters_.discrete_columns.empty())) {
    fail("{} is not linear in the weights; {} gives the basis of the continuous coordinates",
         chart().is_curved()
             ? "the quaternion in " + format_columns(chart().quaternions()[0].columns, names())
             : "the discrete " + format_dimension(parameters_.discrete_columns[0].column, names()),
         OptionReference{"strict", "false"});
  }
  return features(parameters_.basis, parameters_.phase, times, derivative);
}

ProMP ProMP::with_weights(const MatrixView& weights) const {
  const Matrix& previous = parameters_.weight_mean;
  require(weights.rows() == previous.rows() && weights.cols() == previous.cols(),
          "weights has shape {} x {}, expected that of weight_mean, {} x {}", weights.rows(),
          weights.cols(), previous.rows(), previous.cols());
  require_finite_weights(weights);
  ProMP result = *this;
  Parameters& model = result.parameters_;
  model.weight_mean = weights;
  for (const DiscreteColumn& discrete : model.discrete_columns) {
    const Index coordinate = chart().get_coordinate(discrete.column);
    model.weight_mean.row(coordinate) = previous.row(coordinate);
  }
  model.ranges = model.ranges.cwiseMax(compute_motion_ranges(model.basis, model.weight_mean));

  const Matrix change = model.weight_mean - previous;
  const Matrix rows = internal::compute_features(model, model.constraints);
  for (Index index = 0; index < rows.rows(); ++index) {
    Constraint& constraint = model.constraints[index];
    constraint.target += change.row(constraint.coordinate).dot(rows.row(index));
  }
  model.rest = {model.rest.start && preserves_rest(model, change, 0),
                model.rest.end && preserves_rest(model, change, duration())};
  // Both would learn from the demonstrations again, and so discard the weights.
  model.frames.reset();
  model.training_state.reset();
  return internal::restore_requirements(std::move(result));
}

}  // namespace kinema
