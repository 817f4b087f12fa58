#include "kinema/primitives/task_space.hpp"

#include <algorithm>
#include <cmath>
#include <limits>
#include <utility>
#include <vector>

#include "kernels/algebra.hpp"
#include "kernels/cholesky.hpp"
#include "kinema/core/require.hpp"
#include "planning/adaptation.hpp"
#include "primitives/correction/requirements.hpp"
#include "primitives/promp/conditioning.hpp"
#include "primitives/promp/constraints.hpp"
#include "primitives/promp/deformation.hpp"
#include "primitives/promp/moments.hpp"

namespace kinema {
namespace {

using kernels::thin_product;

// Residuals, relative to the task's largest standard deviation. The larger one is accepted when the
// iteration stalls, as it does with single-precision kinematics.
constexpr double converged_residual = 1e-10;
constexpr double max_residual = 1e-5;

// A Bᵀ
Matrix multiply_transposed(const MatrixView& left, const MatrixView& right) {
  Matrix result(left.rows(), right.rows());
  kernels::write_thin_product_transposed(result, left, right);
  return result;
}

// A xᵀ, for a row x.
Vector multiply_row(const MatrixView& matrix, const MatrixView& row) {
  return multiply_transposed(row, matrix).transpose();
}

// (joint, latent)
Matrix compute_joint_loadings(const ProMP::Parameters& model, double time) {
  return internal::compute_loadings(
      features(model.basis, model.phase, Vector::Constant(1, time), Derivative::position),
      model.weight_covariance);
}

// One component of one via-point.
struct TaskTarget {
  Index via_point;
  Index component;
  double value;
  double deviation;
};

std::vector<TaskTarget> list_task_targets(std::span<const TaskViaPoint> via_points) {
  std::vector<TaskTarget> targets;
  for (Index index = 0; index < std::ssize(via_points); ++index) {
    const auto& [time, target, variance] = via_points[index];
    require(!target.array().isNaN().all() && !target.array().isInf().any(),
            "the task via-point at {} s needs a finite target", time);
    require((variance.size() <= 1 || variance.size() == target.size()) && variance.allFinite() &&
                (variance.array() >= 0).all(),
            "the task via-point at {} s needs one variance or {}, each finite and >= 0", time,
            target.size());
    for (Index component = 0; component < target.size(); ++component) {
      if (!std::isnan(target[component])) {
        const double deviation =
            variance.size() == 0 ? 0 : std::sqrt(variance[component % variance.size()]);
        targets.push_back({index, component, target[component], deviation});
      }
    }
  }
  return targets;
}

// Finds the unknowns of minimum norm that meet the targets. They are standard normal: the model's
// latents, and then the noise of each target in units of its deviation.
class TaskSolver {
 public:
  // The task, linearised at one row of unknowns.
  struct Iterate {
    Matrix unknowns;
    Vector residuals;       // Multiplied by `scale_`.
    Matrix jacobian;        // (target, unknown), multiplied by `scale_`.
    Matrix joint_jacobian;  // (target, joint)

    [[nodiscard]] bool is_finite() const {
      return residuals.allFinite() && joint_jacobian.allFinite();
    }
  };

  TaskSolver(const ProMP& model, std::span<const TaskViaPoint> via_points,
             const Kinematics& kinematics)
      : via_points_(via_points),
        kinematics_(kinematics),
        targets_(list_task_targets(via_points)),
        latent_count_(model.parameters().weight_covariance.n_latents()) {
    for (const TaskViaPoint& via : via_points) {
      means_.emplace_back(model.mean(Vector::Constant(1, via.time)).transpose());
      loadings_.push_back(compute_joint_loadings(model.parameters(), via.time));
    }
    initial_ = linearize(Matrix::Zero(1, latent_count_ + std::ssize(targets_)));
    require(initial_.is_finite(),
            "the kinematics or their Jacobian are not finite at the mean motion");
    scale_ = 1 / (initial_.jacobian.rowwise().norm().maxCoeff() + 1e-9);
    initial_.residuals *= scale_;
    initial_.jacobian *= scale_;
  }

  [[nodiscard]] Iterate solve() const {
    Iterate best = run_levenberg_marquardt(run_iterated_kalman_update());
    Index row = 0;
    const double residual = best.residuals.cwiseAbs().maxCoeff<Eigen::PropagateNaN>(&row);
    if (!(residual <= max_residual) || !best.is_finite()) {
      fail(
          "the task via-point at {} s is missed by {:.3g} in value {}: it is out of reach, other "
          "via-points fix the joints there, or the Jacobian does not match the kinematics",
          via_points_[targets_[row].via_point].time, residual / scale_, targets_[row].component);
    }
    // Projected gradient descent on the norm, within the solution manifold.
    double step_size = 1;
    for (int iteration = 0; iteration < 60 && step_size > 1e-3; ++iteration) {
      const Matrix gradient =
          best.unknowns - solve_linearized(best, multiply_row(best.jacobian, best.unknowns), 1e-12);
      if (gradient.norm() <= 1e-5 * best.unknowns.norm()) {
        break;
      }
      Iterate next = run_levenberg_marquardt(linearize(best.unknowns - step_size * gradient));
      if (next.residuals.norm() <= std::max(best.residuals.norm(), converged_residual) &&
          next.unknowns.norm() < best.unknowns.norm()) {
        best = std::move(next);
      } else {
        step_size /= 2;
      }
    }
    return best;
  }

  // The joint values of the solution at each via-point, as exact constraints.
  [[nodiscard]] std::vector<Constraint> list_joint_targets(const Iterate& solution) const {
    std::vector<Constraint> constraints;
    for (std::size_t index = 0; index < via_points_.size(); ++index) {
      const Vector joints =
          means_[index] + multiply_row(loadings_[index], solution.unknowns.leftCols(latent_count_));
      for (Index joint = 0; joint < joints.size(); ++joint) {
        constraints.push_back(
            {via_points_[index].time, Derivative::position, joint, joints[joint]});
      }
    }
    return constraints;
  }

  // Conditions the covariance on the linearisation at the solution, which the mean must meet.
  void update_model(const Iterate& solution, ProMP::Parameters& model) const {
    WeightCovariance& covariance = model.weight_covariance;
    const Vector variances = Vector::NullaryExpr(
        std::ssize(targets_), [&](Index row) { return std::pow(targets_[row].deviation, 2); });
    internal::update_covariance(
        covariance, solution.jacobian.leftCols(latent_count_) / scale_, variances,
        internal::exact_tolerance * solution.joint_jacobian.cwiseAbs().lazyProduct(model.ranges));

    // A target constrains a function of the joints. This records the joints that it determines, as
    // an exact target does where the Jacobian has full column rank, and anchors the others.
    std::vector<Constraint> constraints;
    for (std::size_t index = 0; index < via_points_.size(); ++index) {
      const double time = via_points_[index].time;
      const Matrix loadings = compute_joint_loadings(model, time);
      const bool is_exact = std::ranges::any_of(targets_, [&](const TaskTarget& target) {
        return std::cmp_equal(target.via_point, index) && target.deviation == 0;
      });
      for (Index joint = 0; joint < loadings.rows(); ++joint) {
        const double threshold = internal::max_exact_deviation * model.ranges[joint];
        const bool is_determined = loadings.row(joint).norm() <= threshold;
        if ((is_determined || is_exact) && loadings_[index].row(joint).norm() > threshold) {
          constraints.push_back({time, Derivative::position, joint, 0,
                                 is_determined ? 0 : internal::task_anchor_variance});
        }
      }
    }
    internal::set_targets_to_mean(model, constraints);
    internal::append_constraints(model, constraints);
  }

 private:
  [[nodiscard]] Iterate linearize(Matrix unknowns) const {
    const Index count = std::ssize(targets_);
    Iterate result{std::move(unknowns), Vector(count), Matrix::Zero(count, latent_count_ + count),
                   Matrix(count, means_.front().size())};
    Vector task;
    Matrix jacobian;
    Matrix latent_jacobian;
    for (Index row = 0; row < count; ++row) {
      const auto [via, component, value, deviation] = targets_[row];
      if (row == 0 || via != targets_[row - 1].via_point) {
        const Vector joints =
            means_[via] + multiply_row(loadings_[via], result.unknowns.leftCols(latent_count_));
        task = kinematics_.forward(joints);
        jacobian = kinematics_.jacobian(joints);
        require(task.size() == via_points_[via].target.size(),
                "the task via-point at {} s has {} values, but the kinematics give {}",
                via_points_[via].time, via_points_[via].target.size(), task.size());
        require(jacobian.rows() == task.size() && jacobian.cols() == joints.size(),
                "the Jacobian must be {} x {}, (task value, joint), got {} x {}", task.size(),
                joints.size(), jacobian.rows(), jacobian.cols());
        latent_jacobian = thin_product(jacobian, loadings_[via]);
      }
      result.joint_jacobian.row(row) = jacobian.row(component);
      result.residuals[row] =
          scale_ * (value - task[component] - deviation * result.unknowns(0, latent_count_ + row));
      result.jacobian.row(row).head(latent_count_) = scale_ * latent_jacobian.row(component);
      result.jacobian(row, latent_count_ + row) = scale_ * deviation;
    }
    return result;
  }

  // The damped minimum-norm step that, to first order, changes the task by `change`.
  static Matrix solve_linearized(const Iterate& iterate, Matrix change, double damping) {
    Matrix gram = multiply_transposed(iterate.jacobian, iterate.jacobian);
    gram.diagonal().array() += damping * (1 + gram.diagonal().maxCoeff());
    return thin_product(kernels::Cholesky(std::move(gram)).solve(std::move(change)).transpose(),
                        iterate.jacobian);
  }

  // A step must match its linear prediction. One that only reduces the residual could end on a
  // distant branch of the kinematics.
  static bool is_within_trust_region(const Iterate& from, const Iterate& to) {
    const Vector predicted = multiply_row(from.jacobian, to.unknowns - from.unknowns);
    return (from.residuals - to.residuals - predicted).norm() < predicted.norm() / 4;
  }

  // It needs the fewest evaluations for nearby targets. Returns the initial iterate unless the
  // steps contract.
  [[nodiscard]] Iterate run_iterated_kalman_update() const {
    Iterate current = initial_;
    double previous_step = std::numeric_limits<double>::infinity();
    for (bool is_first = true; current.residuals.norm() > converged_residual; is_first = false) {
      Iterate next = linearize(solve_linearized(
          current, current.residuals + multiply_row(current.jacobian, current.unknowns), 1e-14));
      const double step = (next.unknowns - current.unknowns).norm();
      if (!(step < 0.8 * previous_step) || !next.is_finite() ||
          (is_first && !is_within_trust_region(current, next))) {
        return initial_;
      }
      previous_step = step;
      current = std::move(next);
    }
    return current;
  }

  [[nodiscard]] Iterate run_levenberg_marquardt(Iterate current) const {
    double damping = 1e-2;
    for (int iteration = 0; iteration < 1000 && current.residuals.norm() > converged_residual &&
                            damping < 1e6 && current.is_finite();
         ++iteration) {
      Iterate next =
          linearize(current.unknowns + solve_linearized(current, current.residuals, damping));
      if (is_within_trust_region(current, next)) {
        current = std::move(next);
        damping = std::max(damping / 4, 1e-12);
      } else {
        damping *= 4;
      }
    }
    return current;
  }

  std::span<const TaskViaPoint> via_points_;
  const Kinematics& kinematics_;
  std::vector<TaskTarget> targets_;
  Index latent_count_;
  double scale_ = 1;  // The reciprocal of the task's largest standard deviation.
  Iterate initial_;
  // Of the joints, for each via-point.
  std::vector<Vector> means_;
  std::vector<Matrix> loadings_;
};

// Observes each analogue gripper at its mean, at those of its events that have a via-point.
// Otherwise a target could be explained by an earlier or later event.
ProMP observe_event_timing(const ProMP& model, std::span<const TaskViaPoint> via_points) {
  const ProMP::Parameters& parameters = model.parameters();
  std::vector<ViaPoint> observations;
  for (const auto& [column, time, value] : model.events()) {
    const auto is_at_event = [&](const TaskViaPoint& via) {
      return internal::is_same_time(parameters.phase, via.time, time);
    };
    if (std::ranges::any_of(via_points, is_at_event) &&
        !std::ranges::contains(parameters.discrete_columns, column, &DiscreteColumn::column)) {
      ViaPoint& via = observations.emplace_back(time, Vector::Constant(model.dimension(), NAN));
      via.position[column] = model.mean(Vector::Constant(1, time))(0, column);
      via.position_variance = parameters.position_noise.segment(column, 1);
    }
  }
  return observations.empty() ? model : model.condition(observations);
}

}  // namespace

ProMP condition_in_task_space(const ProMP& model, std::span<const TaskViaPoint> via_points,
                              const Kinematics& kinematics, std::optional<bool> free_ends) {
  require(!model.chart().is_curved(), "task via-points need a model of joints, not of quaternions");
  require(kinematics.forward && kinematics.jacobian,
          "kinematics.forward and kinematics.jacobian must both be set");
  if (via_points.empty()) {
    return model;
  }
  const bool frees_ends = free_ends.value_or(model.events().empty());
  const ProMP prior = frees_ends ? model : observe_event_timing(model, via_points);
  const TaskSolver solver(prior, via_points, kinematics);
  ProMP::Parameters result = prior.parameters();
  const TaskSolver::Iterate solution = solver.solve();
  const std::vector<Constraint> joints = solver.list_joint_targets(solution);
  if (frees_ends) {
    internal::apply_constraints(result, joints, internal::compute_features(result, joints));
    result.weight_covariance = model.parameters().weight_covariance;
  } else {
    result.weight_mean = internal::compute_adapted_weights(result, joints);
  }
  solver.update_model(solution, result);
  result.context = {};
  result.frames = {};
  return internal::restore_requirements(ProMP(std::move(result)));
}

}  // namespace kinema
