#include "primitives/correction/detour_solver.hpp"

#include <algorithm>
#include <cmath>
#include <utility>

#include "kernels/algebra.hpp"
#include "kinema/core/interrupt.hpp"
#include "kinema/core/require.hpp"
#include "primitives/correction/dual_active_set_solver.hpp"
#include "primitives/promp/conditioning.hpp"
#include "primitives/promp/constraints.hpp"
#include "primitives/promp/deformation.hpp"

// The convex-concave procedure: each obstacle is replaced by a tangent half-space for each segment
// of the sampled path. The nearest motion within those and the limits is a quadratic program, and
// gives the next half-spaces. Several initial sides are tried, since the problem is not convex.

namespace kinema::internal {
namespace {

// The norm of the latents up to which a detour uses the learned covariance alone.
constexpr double max_detour_deviations = 5;
// Beyond it, the spline prior is added with this standard deviation, in radii.
constexpr double detour_amplitude = 20;
// In radii. The margin doubles whenever the exact correction to the limits leads to a collision.
constexpr double min_clearance_margin = 1e-3;
constexpr int max_margin_doublings = 7;
// The excess over a limit that is left to that correction, relative to the limit or the range.
constexpr double grid_limit_tolerance = 1e-4;
constexpr double max_jacobian_element_count = 5e7;
constexpr int screening_iteration_count = 4;
constexpr int max_detour_iterations = 40;
constexpr int max_detour_cut_passes = 200;
// Initial sides are tried along at most this many axes.
constexpr Index max_side_axis_count = 3;
// A side is skipped if its initial latents are this many times as long as the best detour's.
constexpr double max_side_norm_ratio = 1.2;

// Minimises the norm of latents that change the axes' weights from `origin` by `jacobian` ·
// latents.
struct DetourProgram {
  const ObstacleScanner& scanner;
  const Matrix& jacobian;
  Matrix origin;  // (axis, basis function)
  const MotionSampler& grid;
  Index first_grid_row;  // Earlier times have been played.
  std::span<const BoxConstraint> boxes;
  double margin;

  // The latents of the best side that is found.
  [[nodiscard]] std::optional<Vector> solve(const std::vector<HalfSpace>& collisions) const {
    std::vector<Vector> sides = list_initial_latents(collisions);
    std::ranges::sort(sides, {}, [](const Vector& latents) { return latents.norm(); });
    std::optional<Vector> best;
    for (const Vector& side : sides) {
      if (best && side.norm() > max_side_norm_ratio * best->norm()) {
        break;
      }
      auto latents = refine_detour(side, screening_iteration_count);
      if (latents && (!best || latents->norm() < best->norm())) {
        best = std::move(latents);
      }
    }
    return best ? refine_detour(*best, max_detour_iterations).value_or(*best) : best;
  }

  [[nodiscard]] Matrix compute_weights(const Vector& latents) const {
    Matrix weights(origin.rows(), origin.cols());
    kernels::write_thin_product_transposed(Matrix::Map(weights.data(), 1, weights.size()),
                                           kernels::as_row(latents), jacobian);
    weights += origin;
    return weights;
  }

  // For the nearest side, and for both directions along each axis.
  [[nodiscard]] std::vector<Vector> list_initial_latents(std::vector<HalfSpace> planes) const {
    const Matrix path = scanner.compute_path(origin);
    std::vector<Vector> sides;
    for (Index side = -1; side < 2 * std::min(path.cols(), max_side_axis_count); ++side) {
      for (HalfSpace& plane : planes) {
        if (side >= 0) {
          plane.normal =
              (side % 2 == 0 ? 1 : -1) * scanner.compute_side_normal(path, plane, side / 2);
        }
      }
      if (auto latents = project_onto_half_spaces(planes)) {
        sides.push_back(std::move(*latents));
      }
    }
    return sides;
  }

  // Returns a result only if it is free of collisions.
  [[nodiscard]] std::optional<Vector> refine_detour(Vector latents, int iteration_count) const {
    std::optional<Vector> result;
    std::vector<HalfSpace> planes =
        scanner.list_half_spaces(scanner.compute_path(compute_weights(latents)), 1);
    // Past `iteration_count`, it continues only until the first result.
    for (int iteration = 0; iteration < (result ? iteration_count : max_detour_iterations);
         ++iteration) {
      const auto next = project_onto_half_spaces(planes);
      if (!next) {
        break;
      }
      const bool is_converged = (*next - latents).norm() <= 1e-3 * latents.norm();
      latents = *next;
      planes = scanner.list_half_spaces(scanner.compute_path(compute_weights(latents)), 1);
      if (std::ranges::all_of(planes, [](const auto& plane) { return plane.clearance >= 0; })) {
        result = latents;
      }
      if (is_converged) {
        break;
      }
    }
    return result;
  }

  // directionᵀ weights must increase by `violation`.
  struct Cut {
    Matrix direction;  // (axis, basis function)
    double violation;
  };

  // The most violated half-space, if any is. Only the points that they constrain are evaluated.
  [[nodiscard]] std::vector<Cut> list_obstacle_cuts(const Matrix& weights,
                                                    std::span<const HalfSpace> planes,
                                                    const Vector& offsets) const {
    if (planes.empty()) {
      return {};
    }
    const auto [first, last] = std::ranges::minmax_element(planes, {}, &HalfSpace::segment);
    const auto features =
        scanner.get_features().middleCols(first->segment, last->segment - first->segment + 2);
    const Matrix points = kernels::thin_product(weights, features);
    const HalfSpace* worst = nullptr;
    Index worst_point = 0;
    double max_violation = 0;
    for (Index index = 0; index < offsets.size(); ++index) {
      const HalfSpace& plane = planes[index];
      const double tolerance = margin / 2 * scanner.obstacles()[plane.obstacle].radius;
      for (const Index point :
           {plane.segment - first->segment, plane.segment - first->segment + 1}) {
        const double violation = offsets[index] - plane.normal.dot(points.col(point));
        if (violation > std::max(max_violation, tolerance)) {
          worst = &plane;
          worst_point = point;
          max_violation = violation;
        }
      }
    }
    if (worst == nullptr) {
      return {};
    }
    return {{worst->normal.lazyProduct(features.col(worst_point).transpose()), max_violation}};
  }

  // The largest violation of each box on the grid.
  [[nodiscard]] std::vector<Cut> list_limit_cuts(const Matrix& weights) const {
    std::vector<Cut> cuts;
    for (const BoxConstraint& box : boxes) {
      const Vector values = grid.evaluate(weights, box);
      const auto future = values.tail(values.size() - first_grid_row).array();
      Index row = 0;
      const double excess = (future - box.upper).max(box.lower - future).maxCoeff(&row);
      if (excess > grid_limit_tolerance * (box.order() == 0 ? box.scale : box.upper)) {
        Cut& cut = cuts.emplace_back(Matrix::Zero(weights.rows(), weights.cols()), excess);
        cut.direction.row(box.coordinate) =
            (future[row] > box.upper ? -1 : 1) *
            grid.get_features(box.order()).row(first_grid_row + row);
      }
    }
    return cuts;
  }

  // A cutting-plane method.
  [[nodiscard]] std::optional<Vector> project_onto_half_spaces(
      std::span<const HalfSpace> planes) const {
    const Vector offsets = Vector::NullaryExpr(std::ssize(planes), [&](Index index) {
      return scanner.compute_offset(planes[index], margin);
    });
    DualActiveSetSolver solver(jacobian.cols());
    for (int pass = 0; pass < max_detour_cut_passes; ++pass) {
      check_interrupt();
      Vector latents = solver.solution();
      const Matrix weights = compute_weights(latents);
      std::vector<Cut> cuts = list_obstacle_cuts(weights, planes, offsets);
      cuts.append_range(list_limit_cuts(weights));
      if (cuts.empty()) {
        return latents;
      }
      for (const auto& [direction, violation] : cuts) {
        const Vector gradient =
            kernels::thin_product(Matrix::Map(direction.data(), 1, direction.size()), jacobian)
                .row(0);
        const double distance = violation / gradient.norm();
        const Vector normal = -gradient.normalized();
        if (!(distance < 1e6) || !solver.add_constraint(normal, normal.dot(latents) - distance)) {
          return std::nullopt;
        }
      }
    }
    return std::nullopt;
  }
};

// (basis function, latent): the spline prior of one coordinate, given the `fixed` values.
Matrix make_spline_jacobian(const ProMP::Parameters& model, std::span<const Constraint> fixed,
                            Index coordinate) {
  Matrix root = make_spline_root(model.basis);
  for (const Constraint& constraint : fixed) {
    if (constraint.coordinate == coordinate) {
      const Matrix row = compute_features(model, {&constraint, 1});
      const Matrix loadings = kernels::product_transposed(row, root);
      if (loadings.norm() > exact_tolerance * row.lpNorm<1>()) {
        update_root(root, loadings, 0);
      }
    }
  }
  return root.transpose();
}

}  // namespace

DetourSolver::DetourSolver(const ProMP::Parameters& model, const LinearMotion& motion,
                           const LimitSolver& limit_solver)
    : model_(model),
      motion_(motion),
      limit_solver_(limit_solver),
      scanner_(model, model.obstacles),
      max_radius_(std::ranges::max_element(model.obstacles, {}, &Obstacle::radius)->radius) {}

std::expected<Matrix, std::string> DetourSolver::solve(const Matrix& weights,
                                                       std::span<const BoxConstraint> boxes) const {
  auto result = limit_solver_.solve(weights, boxes);
  for (int attempt = 0; result; ++attempt) {
    const std::vector<HalfSpace> collisions =
        scanner_.find_collisions(scanner_.compute_path(*result));
    if (collisions.empty()) {
      break;
    }
    const std::optional<Matrix> detour =
        attempt > max_margin_doublings
            ? std::nullopt
            : find_detour(*result, collisions, boxes, std::ldexp(min_clearance_margin, attempt));
    if (!detour) {
      return std::unexpected(
          scanner_.describe_collision(collisions[0]) + ", and no detour was found" +
          (boxes.empty() ? "; the obstacle may be too close to the start, the goal, a via-point, "
                           "an event or another obstacle"
                         : " within the limits"));
    }
    result = limit_solver_.solve(*detour, boxes);
  }
  return result;
}

std::optional<Matrix> DetourSolver::find_detour(const Matrix& weights,
                                                const std::vector<HalfSpace>& collisions,
                                                std::span<const BoxConstraint> boxes,
                                                double margin) const {
  const Index axis_count = scanner_.axis_count();
  const MotionSampler& grid = limit_solver_.scanner().grid();
  const auto make_program = [&](const Matrix& jacobian) {
    return DetourProgram{
        scanner_,
        jacobian,
        weights.topRows(axis_count),
        grid,
        std::ranges::lower_bound(grid.times(), find_present_time(model_)) - grid.times().begin(),
        {boxes.begin(),
         std::ranges::lower_bound(boxes, axis_count, {}, &BoxConstraint::coordinate)},
        margin};
  };
  compute_learned_jacobian();
  const Index latent_count = learned_jacobian_.cols();
  std::optional<Vector> latents = make_program(learned_jacobian_).solve(collisions);
  const bool needs_spline = !latents || latents->norm() > max_detour_deviations;
  if (needs_spline) {
    compute_extended_jacobian();
    latents = make_program(extended_jacobian_).solve(collisions);
  }
  if (!latents) {
    return std::nullopt;
  }
  Matrix result = weights;
  Matrix::Map(result.data(), 1, result.size()) +=
      covariance_.compute_deviations(kernels::as_row(*latents).leftCols(latent_count));
  if (needs_spline) {
    result.topRows(axis_count) = make_program(extended_jacobian_).compute_weights(*latents);
  }
  // An obstacle that nearly contains a fixed point has a detour, but one that overshoots.
  const double max_shift = model_.ranges.head(axis_count).maxCoeff() + 4 * max_radius_;
  if (scanner_.compute_path(result - weights).cwiseAbs().maxCoeff() > max_shift) {
    return std::nullopt;
  }
  return result;
}

void DetourSolver::compute_learned_jacobian() const {
  if (learned_jacobian_.size() > 0) {
    return;
  }
  ProMP::Parameters anchored = model_;
  anchors_ = list_anchors(anchored, {}, anchored.events);
  // The covariance keeps a task-space target only to first order, so its joints are fixed.
  for (Constraint constraint : motion_.parameters().constraints) {
    if (std::exchange(constraint.variance, 0) > 0) {
      anchors_.push_back(constraint);
    }
  }
  observe_constraints(anchored, anchors_, compute_features(anchored, anchors_), 0);
  anchors_.append_range(list_exact_constraints(anchored));
  covariance_ = std::move(anchored.weight_covariance);

  const Index size = covariance_.n_basis();
  const Index weight_count = scanner_.axis_count() * size;
  const Index latent_count = covariance_.n_latents();
  require(static_cast<double>(weight_count) * static_cast<double>(latent_count + weight_count) <=
              max_jacobian_element_count,
          "obstacles in {} dimensions need a Jacobian of more than {:.3g} elements; give their "
          "centres fewer values, or learn fewer columns",
          scanner_.axis_count(), max_jacobian_element_count);
  learned_jacobian_.resize(weight_count, latent_count);
  for (Index first = 0; first < weight_count; first += size) {
    learned_jacobian_.middleRows(first, size) =
        covariance_.compute_loadings(first / size, Matrix::Identity(size, size));
  }
}

void DetourSolver::compute_extended_jacobian() const {
  if (extended_jacobian_.size() > 0) {
    return;
  }
  const Index size = covariance_.n_basis();
  const Index weight_count = learned_jacobian_.rows();
  const Index latent_count = learned_jacobian_.cols();
  extended_jacobian_ = Matrix::Zero(weight_count, latent_count + weight_count);
  extended_jacobian_.leftCols(latent_count) = learned_jacobian_;
  for (Index first = 0; first < weight_count; first += size) {
    extended_jacobian_.block(first, latent_count + first, size, size) =
        detour_amplitude * max_radius_ * make_spline_jacobian(model_, anchors_, first / size);
  }
}

}  // namespace kinema::internal
