#include "kinema/primitives/prodmp_basis.hpp"

#include <algorithm>
#include <array>
#include <cmath>
#include <utility>

#include "kernels/algebra.hpp"
#include "kinema/core/interrupt.hpp"
#include "kinema/core/require.hpp"
#include "primitives/timing/spring.hpp"

namespace kinema {
namespace {

constexpr double forcing_decay = 3;
// The nodes and weights of the five-point Gauss-Legendre rule on [-1, 1].
constexpr std::array<std::array<double, 2>, 5> gauss_legendre_rule{
    {{-0.906179845938664, 0.23692688505618908},
     {-0.5384693101056831, 0.47862867049936647},
     {0, 0.5688888888888889},
     {0.5384693101056831, 0.47862867049936647},
     {0.906179845938664, 0.23692688505618908}}};

// Advances each column (y, y′) by the unforced equation.
void propagate_unforced(Matrix& states, const internal::SpringStep& step) {
  for (auto state : states.colwise()) {
    const auto next = step.propagate(state[0], state[1], 0);
    state << next[0], next[1];
  }
}

}  // namespace

ProDMPBasis::ProDMPBasis(Index size, double duration, double alpha)
    : duration_(Phase(duration).duration()), frequency_(alpha / 2) {
  require(size >= 1 && size <= max_size, "{} must be in [1, {}], got {}",
          OptionReference{"n_basis"}, max_size, size);
  require(alpha >= 10 && alpha <= 200, "{} must be in [10, 200], got {}", OptionReference{"alpha"},
          alpha);
  // With steps this short, the quadrature is accurate to rounding.
  const Index step_count = 4 * std::max(size, static_cast<Index>(frequency_));
  const double step = 1 / static_cast<double>(step_count);
  nodes_ = Matrix::Zero(2 * (step_count + 1), size);
  Matrix response = Matrix::Zero(2, size);
  for (Index node = 0; node < step_count; ++node) {
    integrate_step(response, static_cast<double>(node) * step, step);
    nodes_.middleRows(2 * (node + 1), 2) = response;
  }
}

double ProDMPBasis::normalize_time(double time) const {
  const double phase = time / duration_;
  require(std::isfinite(phase) && phase >= 0, "a time must be finite and >= 0, got {} s", time);
  return phase;
}

Vector ProDMPBasis::evaluate_forcing(double phase) const {
  // Each Gaussian's standard deviation is the spacing divided by √2.
  const auto inverse_spacing = static_cast<double>(size());
  Vector forcing = Vector::Zero(size() + 1);
  double sum = 0;
  for (Index index = 0; index <= size(); ++index) {
    const double centre = static_cast<double>(index) / inverse_spacing;
    const double distance = (std::min(phase, 1.0) - centre) * inverse_spacing;
    if (std::abs(distance) < 7) {  // Beyond this, a Gaussian is below the rounding error.
      const double gaussian = std::exp(-distance * distance);
      sum += gaussian;
      forcing[index] = gaussian * std::exp(forcing_decay * (centre - phase));
    }
  }
  return forcing.head(size()) / sum;
}

void ProDMPBasis::integrate_step(Matrix& response, double start, double step) const {
  propagate_unforced(response, {frequency_, step});
  for (const auto& [node, weight] : gauss_legendre_rule) {
    const double offset = (1 + node) / 2 * step;
    const auto impulse = internal::SpringStep{frequency_, step - offset}.propagate(
        0, frequency_ * frequency_ * weight / 2 * step, 0);
    const Vector forcing = evaluate_forcing(start + offset);
    response.row(0) += impulse[0] * forcing.transpose();
    response.row(1) += impulse[1] * forcing.transpose();
  }
}

Matrix ProDMPBasis::evaluate_response(double phase) const {
  if (phase < 1) {
    const Index step_count = nodes_.rows() / 2 - 1;
    const auto node = static_cast<Index>(phase * static_cast<double>(step_count));
    const double start = static_cast<double>(node) / static_cast<double>(step_count);
    Matrix response = nodes_.middleRows(2 * node, 2);
    integrate_step(response, start, phase - start);
    return response;
  }
  // For s >= 1 the forcing is one exponential, and so is a particular solution.
  Matrix particular(2, size());
  particular.row(0) = std::pow(frequency_ / (frequency_ - forcing_decay), 2) * evaluate_forcing(1);
  particular.row(1) = -forcing_decay * particular.row(0);
  Matrix response = nodes_.bottomRows(2) - particular;
  propagate_unforced(response, {frequency_, phase - 1});
  return response + std::exp(forcing_decay * (1 - phase)) * particular;
}

Matrix ProDMPBasis::compute_forcing(const VectorView& times) const {
  Matrix result(times.size(), size());
  for (Index row = 0; row < times.size(); ++row) {
    result.row(row) = evaluate_forcing(normalize_time(times[row]));
  }
  return result;
}

Matrix ProDMPBasis::compute_basis_matrix(const VectorView& times, Derivative derivative) const {
  require(derivative != Derivative::jerk,
          "the derivative of a ProDMP must be position, velocity or acceleration, got jerk");
  const Index order = std::to_underlying(derivative);
  const double stiffness = frequency_ * frequency_;
  Matrix result(times.size(), size() + 1);
  for (Index row = 0; row < times.size(); ++row) {
    check_interrupt();
    const double phase = normalize_time(times[row]);
    const Matrix response = evaluate_response(phase);
    if (order < 2) {
      result.row(row).head(size()) = response.row(order);
    } else {
      result.row(row).head(size()) =
          stiffness * (evaluate_forcing(phase).transpose() - response.row(0)) -
          2 * frequency_ * response.row(1);
    }
    result(row, size()) = internal::SpringStep{frequency_, phase}.propagate(0, 0, stiffness)[order];
  }
  result /= std::pow(duration_, order);
  return result;
}

Matrix ProDMPBasis::compute_motion(const MatrixView& weights, const VectorView& times,
                                   const InitialState& initial, Derivative derivative) const {
  const Index dimension = weights.rows();
  require(dimension > 0 && weights.cols() == size() + 1,
          "weights has shape {} x {}, expected a row of {} for each dimension", dimension,
          weights.cols(), size() + 1);
  const Vector velocity = initial.velocity.size() > 0 ? initial.velocity : Vector::Zero(dimension);
  require(initial.position.size() == dimension && velocity.size() == dimension,
          "the initial position and velocity must have {} values, got {} and {}", dimension,
          initial.position.size(), velocity.size());
  require(weights.allFinite() && initial.position.allFinite() && velocity.allFinite(),
          "the weights and the initial state must be finite");
  const auto evaluate = [&](const Vector& query_times, Derivative order) {
    return kernels::product_transposed(compute_basis_matrix(query_times, order), weights);
  };
  const Vector initial_time = Vector::Constant(1, initial.time);
  const Matrix initial_position = evaluate(initial_time, Derivative::position);
  const Matrix initial_velocity = evaluate(initial_time, Derivative::velocity);
  const Vector clamped_times =
      times.unaryExpr([&](double time) { return std::max(time, initial.time); });
  Matrix motion = evaluate(clamped_times, derivative);
  // The difference from the initial state decays by the unforced equation.
  for (Index row = 0; row < motion.rows(); ++row) {
    const internal::SpringStep step{frequency_ / duration_, clamped_times[row] - initial.time};
    for (Index column = 0; column < dimension; ++column) {
      motion(row, column) += step.propagate(initial.position[column] - initial_position(0, column),
                                            velocity[column] - initial_velocity(0, column),
                                            0)[std::to_underlying(derivative)];
    }
  }
  return motion;
}

}  // namespace kinema
