#include "primitives/promp/moments.hpp"

#include <algorithm>
#include <array>
#include <numeric>
#include <utility>
#include <vector>

#include "core/spans.hpp"
#include "geometry/tangent.hpp"
#include "kernels/algebra.hpp"
#include "kernels/thin.hpp"
#include "kinema/core/interrupt.hpp"
#include "kinema/core/random.hpp"
#include "kinema/core/require.hpp"
#include "primitives/correction/requirements.hpp"
#include "primitives/promp/constraints.hpp"
#include "primitives/promp/events.hpp"

namespace kinema {
namespace internal {
namespace {

using Derivatives = std::array<Matrix, derivative_names.size()>;

// Of one derivative of a quaternion with respect to its v, v̇ and v̈.
using StateJacobian = Eigen::Matrix<double, 4, 9>;

// δq = J δv, δq̇ = J̇ δv + J δv̇ and δq̈ = J̈ δv + 2 J̇ δv̇ + J δv̈, at one row of the means.
StateJacobian compute_state_jacobian(const Chart& chart, Index quaternion, const Derivatives& means,
                                     Index row, Index order) {
  std::array<Tangent, 3> state{Tangent::Zero(), Tangent::Zero(), Tangent::Zero()};
  for (Index level = 0; level <= order; ++level) {
    state[level] = means[level].row(row).segment<3>(chart.first_coordinate(quaternion));
  }
  const auto terms = compute_jacobians(chart.quaternions()[quaternion], state, order);
  StateJacobian result = StateJacobian::Zero();
  for (Index level = 0; level <= order; ++level) {
    result.middleCols<3>(3 * level) = (order == 2 && level == 1 ? 2 : 1) * terms[order - level];
  }
  return result;
}

// (entry, time): the lower triangle, row by row, of the covariance of v and those derivatives that
// have `features`. `weight_covariance` is that of the three axes.
Matrix compute_state_covariances(std::span<const Matrix> features,
                                 const Matrix& weight_covariance) {
  const Index size = features[0].cols();
  const Index count = 3 * std::ssize(features);
  Matrix result(count * (count + 1) / 2, features[0].rows());
  // A covariance of two positions is a symmetric quadratic form, which has a faster kernel.
  std::vector<Matrix> forms;
  for (Index left = 0, entry = 0; left < count; ++left) {
    for (Index right = 0; right <= left; ++right, ++entry) {
      const auto block = weight_covariance.block(left % 3 * size, right % 3 * size, size, size);
      if (left < 3) {
        forms.emplace_back((block + block.transpose()) / 2);
      } else {
        result.row(entry) = kernels::thin_product(features[left / 3], block)
                                .cwiseProduct(features[right / 3])
                                .rowwise()
                                .sum();
      }
    }
  }
  result.topRows(std::ssize(forms)) = compute_variances(features[0], forms).transpose();
  return result;
}

// To first order a quaternion has no variance along its mean. The second-order radial deviation is
// |δq|²/2, and this is its second moment when δq has the covariance `linear`.
Eigen::Matrix4d compute_radial_covariance(const Chart& chart, Index quaternion,
                                          const Matrix& positions, Index row,
                                          const Eigen::Matrix4d& linear) {
  const Quaternion mean =
      exponential(chart.quaternions()[quaternion],
                  positions.row(row).segment<3>(chart.first_coordinate(quaternion)));
  return (linear.trace() * linear.trace() + 2 * linear.squaredNorm()) / 4 * mean * mean.transpose();
}

// The joint covariance of all coordinates under several single `rows` of features, ordered row by
// row and then by coordinate.
Matrix compute_joint_covariance(std::span<const Matrix> rows, const WeightCovariance& covariance) {
  const Index count = covariance.n_coordinates();
  const Index size = covariance.n_basis();
  Matrix root = compute_loadings(rows[0], covariance);
  for (const Matrix& row : rows.subspan(1)) {
    append_rows(root, compute_loadings(row, covariance));
  }
  // Without pins the root is block diagonal in all but the shared latents.
  const bool is_structured = covariance.n_pins() == 0;
  const auto dense_part = root.rightCols(is_structured ? covariance.shared.rows() : root.cols());
  Matrix result(root.rows(), root.rows());
  kernels::write_thin_product_transposed(result, dense_part, dense_part);
  for (Index left = 0; is_structured && left < root.rows(); ++left) {
    const auto block = root.middleCols(left % count * size, size);
    for (Index right = left % count; right < root.rows(); right += count) {
      result(left, right) += block.row(left).dot(block.row(right));
    }
  }
  return result;
}

// Maps one derivative of a ProMP, at fixed times, from its coordinates to its columns: values
// exactly, and second moments by linearisation at the mean. Without quaternions it is the
// identity.
class ChartPushforward {
 public:
  ChartPushforward(const ProMP::Parameters& model, const VectorView& times, Derivative derivative)
      : model_(model),
        chart_(model.chart),
        order_(std::to_underlying(derivative)),
        min_order_(chart_.is_curved() ? 0 : order_) {
    for (Index order = min_order_; order <= order_; ++order) {
      features_[order] = features(model.basis, model.phase, times, static_cast<Derivative>(order));
    }
  }

  // (time, column): the motion with these (coordinate, basis function) weights.
  [[nodiscard]] Matrix map_weights(const MatrixView& weights) const {
    Derivatives coordinates = evaluate_coordinates(weights);
    if (!chart_.is_curved()) {
      return std::move(coordinates[order_]);
    }
    Matrix result(coordinates[0].rows(), chart_.column_count());
    for (Index row = 0; row < result.rows(); ++row) {
      const auto get_row = [&](Index order) {
        return order <= order_ ? as_span(coordinates[order].row(row)) : std::span<double>();
      };
      chart_.to_columns(as_span(result.row(row)), get_row(0), get_row(1), get_row(2), get_row(3));
    }
    return result;
  }

  // (time, column)
  [[nodiscard]] Matrix compute_column_variances(const VectorView& times) const {
    require_linearization();
    const Matrix noise = compute_noise(times);
    const Matrix& rows = features_[order_];
    const WeightCovariance& covariance = model_.weight_covariance;
    Matrix variances;
    if (4 * rows.rows() > covariance.n_basis()) {
      variances = compute_variances(rows, CovarianceTerms(covariance).compute_blocks());
    } else {  // With so few times, forming the blocks costs more than it saves.
      variances.resize(rows.rows(), noise.cols());
      for (Index coordinate = 0; coordinate < noise.cols(); ++coordinate) {
        variances.col(coordinate) =
            covariance.compute_loadings(coordinate, rows).rowwise().squaredNorm();
      }
    }
    variances = variances.cwiseMax(0) + noise;
    if (!chart_.is_curved()) {
      return variances;
    }
    Matrix result(variances.rows(), chart_.column_count());
    for (Index coordinate = 0; coordinate < chart_.first_coordinate(0); ++coordinate) {
      result.col(get_column(chart_, coordinate)) = variances.col(coordinate);
    }
    const CovarianceTerms terms(covariance);
    const Derivatives means = evaluate_coordinates(model_.weight_mean);
    for (Index quaternion = 0; quaternion < std::ssize(chart_.quaternions()); ++quaternion) {
      const Index first = chart_.first_coordinate(quaternion);
      const Matrix entries =
          compute_state_covariances(get_features(), terms.compute_submatrix(first, 3));
      for (Index row = 0; row < result.rows(); ++row) {
        const StateJacobian jacobian =
            compute_state_jacobian(chart_, quaternion, means, row, order_);
        // J C Jᵀ from the lower triangle of C.
        Eigen::Matrix4d block = Eigen::Matrix4d::Zero();
        for (Index left = 0, entry = 0; left < 3 * (order_ + 1); ++left) {
          Quaternion sum = Quaternion::Zero();
          for (Index right = 0; right < left; ++right) {
            sum += entries(entry++, row) * jacobian.col(right);
          }
          const double noise_variance = left / 3 == order_ ? noise(row, first + left % 3) : 0;
          sum += (entries(entry++, row) + noise_variance) / 2 * jacobian.col(left);
          block += sum * jacobian.col(left).transpose() + jacobian.col(left) * sum.transpose();
        }
        if (order_ == 0) {
          block += compute_radial_covariance(chart_, quaternion, means[0], row, block);
        }
        store_quaternion(&result(row, 0), chart_.quaternions()[quaternion],
                         block.diagonal().cwiseMax(0));
      }
    }
    return result;
  }

  // (column, column), at the only time.
  [[nodiscard]] Matrix compute_column_covariance(const VectorView& times) const {
    require_linearization();
    const Matrix noise = compute_noise(times);
    Matrix covariance = compute_joint_covariance(get_features(), model_.weight_covariance);
    covariance.diagonal().tail(noise.size()) += kernels::flat(noise);
    if (!chart_.is_curved()) {
      return covariance;
    }
    const Index quaternion_count = std::ssize(chart_.quaternions());
    const Derivatives means = evaluate_coordinates(model_.weight_mean);
    Matrix jacobian = Matrix::Zero(chart_.column_count(), covariance.cols());
    for (Index coordinate = 0; coordinate < chart_.first_coordinate(0); ++coordinate) {
      jacobian(get_column(chart_, coordinate), order_ * chart_.coordinate_count() + coordinate) = 1;
    }
    for (Index quaternion = 0; quaternion < quaternion_count; ++quaternion) {
      const StateJacobian block = compute_state_jacobian(chart_, quaternion, means, 0, order_);
      for (Index level = 0; level <= order_; ++level) {
        const Index first = level * chart_.coordinate_count() + chart_.first_coordinate(quaternion);
        for (Index component = 0; component < 4; ++component) {
          jacobian.block<1, 3>(chart_.quaternions()[quaternion].columns[component], first) =
              block.block<1, 3>(component, 3 * level);
        }
      }
    }
    Matrix result =
        kernels::product_transposed(kernels::thin_product(jacobian, covariance), jacobian);
    result = Matrix(result.selfadjointView<Eigen::Lower>());
    for (Index quaternion = 0; order_ == 0 && quaternion < quaternion_count; ++quaternion) {
      const auto& columns = chart_.quaternions()[quaternion].columns;
      result(columns, columns) +=
          compute_radial_covariance(chart_, quaternion, means[0], 0, result(columns, columns));
    }
    return result;
  }

 private:
  // (time, coordinate): the noise variance. Zero for a derivative that was not demonstrated.
  [[nodiscard]] Matrix compute_noise(const VectorView& times) const {
    Matrix noise = Matrix::Zero(times.size(), model_.position_noise.size());
    const Vector& variances = order_ == 0 ? model_.position_noise : model_.velocity_noise;
    if (order_ < 2 && variances.size() > 0) {
      noise.rowwise() = variances.transpose();
    }
    const Matrix& profile = model_.noise_profile;
    for (Index row = 0; order_ == 0 && profile.size() > 0 && row < times.size(); ++row) {
      const double position =
          model_.phase.state_at(times[row]).value * static_cast<double>(profile.cols() - 1);
      const Index point = std::min(static_cast<Index>(position), profile.cols() - 2);
      const double fraction = position - static_cast<double>(point);
      noise.row(row).array() *=
          ((1 - fraction) * profile.col(point) + fraction * profile.col(point + 1))
              .array()
              .square()
              .transpose();
    }
    return noise;
  }

  void require_linearization() const {
    require(order_ < 3 || !chart_.is_curved(),
            "the variance of a quaternion's jerk is not available: estimate it from samples");
  }

  // (time, basis function) for each derivative that the columns depend on, in ascending order.
  [[nodiscard]] std::span<const Matrix> get_features() const {
    return std::span(features_).subspan(min_order_, order_ - min_order_ + 1);
  }

  // (time, coordinate) for each derivative; empty for those that are not needed.
  [[nodiscard]] Derivatives evaluate_coordinates(const MatrixView& weights) const {
    Derivatives result;
    for (Index order = min_order_; order <= order_; ++order) {
      result[order] = evaluate_weights(features_[order], weights);
    }
    return result;
  }

  const ProMP::Parameters& model_;
  const Chart& chart_;
  Index order_;
  Index min_order_;
  Derivatives features_;
};

}  // namespace

Matrix evaluate_weights(const MatrixView& features, const MatrixView& weights) {
  return kernels::thin_product(features, Matrix(weights.transpose()));
}

Matrix compute_loadings(const Matrix& row, const WeightCovariance& covariance) {
  std::vector<Index> coordinates(covariance.n_coordinates());
  std::ranges::iota(coordinates, 0);
  return covariance.compute_loadings(coordinates, row.replicate(std::ssize(coordinates), 1));
}

Matrix compute_variances(const MatrixView& features, std::span<const Matrix> blocks) {
  Matrix variances(features.rows(), std::ssize(blocks));
  Matrix forms = Matrix::Zero(blocks[0].size(), kernels::quadratic_form_batch_size);
  for (Index first = 0; first < variances.cols(); first += kernels::quadratic_form_batch_size) {
    check_interrupt();
    const Index count = std::min(kernels::quadratic_form_batch_size, variances.cols() - first);
    for (Index form = 0; form < count; ++form) {
      forms.col(form) = kernels::flat(blocks[first + form]);
    }
    kernels::write_quadratic_forms(variances.middleCols(first, count), features, forms);
  }
  return variances;
}

void draw_weights(const ProMP::Parameters& model, Index count, std::uint64_t seed,
                  const std::function<void(const MatrixView&)>& callback) {
  require(count >= 0, "the number of samples must be >= 0, got {}", count);
  constexpr Index batch_size = 64;
  const Matrix& weight_mean = model.weight_mean;
  Random random(seed);
  for (Index first = 0; first < count; first += batch_size) {
    Matrix latents(std::min(batch_size, count - first), model.weight_covariance.n_latents());
    random.fill_normal(as_span(latents));
    Matrix weights = model.weight_covariance.compute_deviations(latents);
    weights.rowwise() += kernels::flat(weight_mean).transpose();
    for (Index index = 0; index < weights.rows(); ++index) {
      check_interrupt();
      callback(
          Eigen::Map<const Matrix>(&weights(index, 0), weight_mean.rows(), weight_mean.cols()));
    }
  }
}

}  // namespace internal

Matrix ProMP::mean(const VectorView& times, Derivative derivative) const {
  Matrix motion = internal::ChartPushforward(parameters_, times, derivative)
                      .map_weights(parameters_.weight_mean);
  internal::DiscreteSignals(parameters_).write_columns(times, derivative, motion);
  return motion;
}

Matrix ProMP::std(const VectorView& times, Derivative derivative) const {
  Matrix result =
      internal::ChartPushforward(parameters_, times, derivative).compute_column_variances(times);
  result = result.cwiseSqrt();
  return result;
}

Matrix ProMP::covariance(double time, Derivative derivative) const {
  const Vector times = Vector::Constant(1, time);
  return internal::ChartPushforward(parameters_, times, derivative)
      .compute_column_covariance(times);
}

std::vector<Matrix> ProMP::sample(const VectorView& times, Index count, std::uint64_t seed,
                                  Derivative derivative) const {
  std::vector<Matrix> motions;
  for_each_sample(times, count, seed, derivative,
                  [&](Matrix motion) { motions.push_back(std::move(motion)); });
  return motions;
}

void ProMP::for_each_sample(const VectorView& times, Index count, std::uint64_t seed,
                            Derivative derivative,
                            const std::function<void(Matrix)>& callback) const {
  const internal::ChartPushforward pushforward(parameters_, times, derivative);
  const auto evaluate = [&](const MatrixView& weights) {
    Matrix motion = pushforward.map_weights(weights);
    internal::DiscreteSignals(parameters_).write_columns(times, derivative, motion);
    callback(std::move(motion));
  };
  if (internal::has_requirements(parameters_)) {
    internal::draw_corrected_weights(*this, parameters_.limits, count, seed, evaluate);
  } else {
    internal::draw_weights(parameters_, count, seed, evaluate);
  }
}

}  // namespace kinema
