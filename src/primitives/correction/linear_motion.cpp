#include "primitives/correction/linear_motion.hpp"

#include <algorithm>
#include <cmath>

#include "kernels/algebra.hpp"
#include "kernels/cholesky.hpp"
#include "kinema/core/require.hpp"
#include "kinema/core/text.hpp"
#include "primitives/dmp/dynamics.hpp"
#include "primitives/promp/constraints.hpp"
#include "primitives/promp/moments.hpp"

namespace kinema::internal {
namespace {

template <typename Parameters>
ProMP::Parameters copy_shape(const Parameters& model, const Matrix& weights, const Vector& ranges) {
  return {.basis = model.basis,
          .phase = model.phase,
          .weight_mean = weights,
          .weight_covariance = {},
          .position_noise = {},
          .velocity_noise = {},
          .ranges = ranges,
          .names = model.names,
          .chart = model.chart,
          .events = model.events,
          .discrete_columns = model.discrete_columns};
}

Vector estimate_ranges(const DMP& model) {
  const Matrix path =
      model.evaluate_reference(Vector::LinSpaced(65, 0, model.duration()), Derivative::position);
  const Vector ranges = (path.colwise().maxCoeff() - path.colwise().minCoeff()).transpose();
  return ranges.array().max(1e-6 * model.parameters().goal.array().abs()).max(1e-12);
}

// A stroke's start and goal follow its shape, so that no translation is part of the response.
DMP make_unit_response(const DMP::Parameters& model) {
  const Index size = model.basis.size();
  const Matrix ends = model.phase.is_cyclic() ? Matrix(Matrix::Zero(2, size))
                                              : model.basis.evaluate(Vector::LinSpaced(2, 0, 1));
  return DMP({.basis = model.basis,
              .phase = model.phase,
              .weights = Matrix::Identity(size, size),
              .start = model.start.size() > 0 ? Vector(ends.row(0)) : Vector(),
              .goal = ends.row(1)});
}

}  // namespace

LinearMotion::LinearMotion(const ProMP& model)
    : parameters_(copy_shape(model.parameters(), model.parameters().weight_mean,
                             model.parameters().ranges)) {
  parameters_.constraints = list_exact_constraints(model.parameters());
  for (const Constraint& constraint : model.constraints()) {
    if (constraint.variance == task_anchor_variance &&
        constraint.derivative == Derivative::position) {
      parameters_.constraints.push_back(constraint);
    }
  }
  std::ranges::stable_sort(parameters_.constraints, {}, &Constraint::coordinate);
}

LinearMotion::LinearMotion(const DMP& model)
    : parameters_(
          copy_shape(model.parameters(), model.parameters().weights, estimate_ranges(model))),
      dmp_(model),
      unit_response_(make_unit_response(model.parameters())) {
  for (Index coordinate = 0; !model.is_cyclic() && coordinate < model.n_coordinates();
       ++coordinate) {
    parameters_.constraints.push_back({0, Derivative::position, coordinate});
    parameters_.constraints.push_back({model.duration(), Derivative::position, coordinate});
  }
}

std::vector<double> LinearMotion::list_breakpoints() const {
  const Matrix knots = parameters_.phase.knots();
  std::vector<double> fractions{0, 1};
  for (Index knot = 1; knot < knots.rows() - 1; ++knot) {
    fractions.push_back(knots(knot, 0));
  }
  if (dmp_) {
    fractions.append_range(
        dmp_->is_cyclic() ? std::vector{min_transition_fraction}
                          : std::vector{rest_transition_fraction, 1 - rest_transition_fraction});
  }
  std::ranges::sort(fractions);
  fractions.erase(std::ranges::unique(fractions).begin(), fractions.end());
  return fractions;
}

Matrix LinearMotion::compute_features(const VectorView& times, Derivative derivative) const {
  return unit_response_ ? unit_response_->evaluate_reference(times, derivative)
                        : features(parameters_.basis, parameters_.phase, times, derivative);
}

Matrix LinearMotion::compute_offsets(const VectorView& times, Derivative derivative,
                                     const Matrix& features) const {
  if (!dmp_) {
    return {};
  }
  return dmp_->evaluate_reference(times, derivative) -
         evaluate_weights(features, parameters_.weight_mean);
}

std::vector<BoxConstraint> list_box_constraints(const ProMP::Parameters& model,
                                                const CoordinateLimits& limits) {
  std::vector<BoxConstraint> boxes;
  const auto add_box = [&](Index coordinate, Index order, double lower, double upper,
                           Index coordinate_count) {
    if (std::isfinite(lower) || std::isfinite(upper)) {
      const double range = model.ranges.segment(coordinate, coordinate_count).maxCoeff();
      boxes.push_back({coordinate, static_cast<Derivative>(order), lower, upper,
                       range * std::pow(model.phase.rate(), order), coordinate_count == 3});
    }
  };
  for (Index coordinate = 0; coordinate < limits.min_position.size(); ++coordinate) {
    add_box(coordinate, 0, limits.min_position[coordinate], limits.max_position[coordinate], 1);
    for (Index order = 1; order <= 3; ++order) {
      const double bound = limits.max_derivatives(order - 1, coordinate);
      add_box(coordinate, order, -bound, bound, 1);
    }
  }
  for (Index index = 0; index < std::ssize(model.chart.quaternions()); ++index) {
    // The norms of the two lower derivatives are the same in every order of the components.
    const QuaternionColumns& quaternion = model.chart.quaternions()[index];
    require(quaternion.ordered || std::isinf(limits.max_angular[2]),
            "{} depends on the order of the quaternion in {}: name the columns, or state wxyz or "
            "xyzw when learning",
            OptionReference{"max_angular_jerk"}, format_columns(quaternion.columns, model.names));
    for (Index order = 1; order <= 3; ++order) {
      const double bound = limits.max_angular[order - 1];
      add_box(model.chart.first_coordinate(index), order, -bound, bound, 3);
    }
  }
  return boxes;
}

DMP absorb_end_offsets(const DMP& model, std::span<const BoxConstraint> boxes) {
  if (model.is_cyclic() || boxes.empty()) {
    return model;
  }
  DMP::Parameters result = model.parameters();
  const LinearMotion motion(model);
  const Vector times = Vector::LinSpaced(4 * result.basis.size(), 0, model.duration());
  const Matrix rows = motion.compute_features(times, Derivative::position);
  Matrix offsets = motion.compute_offsets(times, Derivative::position, rows);
  offsets.rowwise() -= offsets.colwise().mean().eval();  // A constant has no effect on a shape.
  const Matrix changes =
      kernels::compute_regularized_cholesky(kernels::transposed_product(rows, rows), 1e-12)
          .solve(kernels::transposed_product(rows, offsets));
  for (const BoxConstraint& box : boxes) {
    const Index count = box.is_angular ? 3 : 1;
    result.weights.middleRows(box.coordinate, count) =
        model.parameters().weights.middleRows(box.coordinate, count) +
        changes.middleCols(box.coordinate, count).transpose();
  }
  return DMP(std::move(result));
}

const Matrix& MotionSampler::get_features(Index order) const {
  if (features_[order].size() == 0) {
    const auto derivative = static_cast<Derivative>(order);
    features_[order] = motion_.compute_features(times_, derivative);
    offsets_[order] = motion_.compute_offsets(times_, derivative, features_[order]);
  }
  return features_[order];
}

double MotionSampler::evaluate_coordinate(const Matrix& weights, Index coordinate, Index order,
                                          Index row) const {
  const double value = get_features(order).row(row).dot(weights.row(coordinate));
  return offsets_[order].size() == 0 ? value : value + offsets_[order](row, coordinate);
}

TangentState MotionSampler::evaluate_rotation(const Matrix& weights, const BoxConstraint& box,
                                              Index row) const {
  TangentState state;
  for (Index order = 0; order < std::ssize(state); ++order) {
    state[order] = Tangent::NullaryExpr([&](Index axis) {
      return order > box.order() ? 0
                                 : evaluate_coordinate(weights, box.coordinate + axis, order, row);
    });
  }
  return state;
}

double MotionSampler::evaluate(const Matrix& weights, const BoxConstraint& box, Index row) const {
  if (!box.is_angular) {
    return evaluate_coordinate(weights, box.coordinate, box.order(), row);
  }
  return compute_angular_derivative(get_quaternion(motion_.parameters().chart, box),
                                    evaluate_rotation(weights, box, row), box.order())
      .norm();
}

Vector MotionSampler::evaluate(const Matrix& weights, const BoxConstraint& box) const {
  if (box.is_angular) {
    return Vector::NullaryExpr(times_.size(),
                               [&](Index row) { return evaluate(weights, box, row); });
  }
  Vector values(times_.size());
  Eigen::Map<Matrix> output(values.data(), 1, values.size());
  kernels::write_thin_product_transposed(output, weights.middleRows(box.coordinate, 1),
                                         get_features(box.order()));
  if (offsets_[box.order()].size() > 0) {
    values += offsets_[box.order()].col(box.coordinate);
  }
  return values;
}

Matrix MotionSampler::compute_gradient(const Matrix& weights, const BoxConstraint& box,
                                       Index row) const {
  if (!box.is_angular) {
    return get_features(box.order()).row(row);
  }
  const ProMP::Parameters& model = motion_.parameters();
  const QuaternionColumns& quaternion = get_quaternion(model.chart, box);
  const TangentState state = evaluate_rotation(weights, box, row);
  const Tangent value = compute_angular_derivative(quaternion, state, box.order());
  Matrix gradient = Matrix::Zero(3, weights.cols());
  for (Index order = 0; order <= box.order(); ++order) {
    // Forward differences of the vector, which unlike its norm is smooth.
    const double step = 1e-7 * (std::pow(model.phase.rate(), order) + state[order].norm());
    for (Index axis = 0; axis < 3; ++axis) {
      TangentState shifted = state;
      shifted[order][axis] += step;
      const Tangent change = compute_angular_derivative(quaternion, shifted, box.order()) - value;
      gradient.row(axis) += value.normalized().dot(change) / step * get_features(order).row(row);
    }
  }
  return gradient;
}

}  // namespace kinema::internal
