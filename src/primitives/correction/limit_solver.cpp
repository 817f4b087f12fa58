#include "primitives/correction/limit_solver.hpp"

#include <algorithm>
#include <cmath>
#include <limits>
#include <map>
#include <optional>
#include <utility>

#include "kinema/core/format.hpp"
#include "kinema/core/interrupt.hpp"
#include "kinema/core/text.hpp"
#include "primitives/correction/correction_program.hpp"
#include "primitives/promp/constraints.hpp"

namespace kinema::internal {
namespace {

constexpr int max_cutting_plane_iterations = 500;
// How far the result may leave the motion's interval of positions, relative to its width.
constexpr double max_overshoot = 1;
// Up to this, relative to `compute_scale`, an end's velocity or acceleration counts as zero.
constexpr double max_rest_derivative = 1e-6;

// "the velocity limit 2 of dimension 1 (elbow) at 0.4 s"
std::string format_limit(const ProMP::Parameters& model, const ConstraintViolation& violation) {
  const BoxConstraint& box = violation.box;
  return format_text("the {}{} limit {:.10g} of {} at {:.4g} s", box.is_angular ? "angular " : "",
                     to_string(box.derivative),
                     box.derivative == Derivative::position ? violation.limit() : box.upper,
                     box.is_angular
                         ? format_columns(get_quaternion(model.chart, box).columns, model.names)
                         : format_coordinate(model, box.coordinate),
                     violation.time);
}

// A cutting-plane method: each iteration adds a linear constraint at every local extremum that the
// previous solution has outside the boxes. All blocks iterate together, which batches the scans.
class CuttingPlaneSolver {
 public:
  using Violations = std::span<const ConstraintViolation>;

  CuttingPlaneSolver(const LinearMotion& motion, const ViolationScanner& scanner,
                     const Matrix& root, const Matrix& weights,
                     std::span<const BoxConstraint> boxes)
      : motion_(motion),
        model_(motion.parameters()),
        scanner_(scanner),
        root_(root),
        boxes_(boxes),
        original_(weights),
        weights_(weights),
        keyframes_(motion, list_keyframe_times(model_)) {}

  // `violations` are those of the original weights.
  std::expected<Matrix, std::string> solve(Violations violations) && {
    std::vector<BoxConstraint> position_boxes(boxes_.begin(), boxes_.end());
    std::erase_if(position_boxes, [](const BoxConstraint& box) { return box.order() > 0; });
    std::vector<ConstraintViolation> remaining(violations.begin(), violations.end());
    std::erase_if(remaining, [](const auto& violation) { return violation.box.order() > 0; });
    std::optional<ConstraintViolation> last = remove_violations(remaining, position_boxes);
    if (!last && position_boxes.size() < boxes_.size()) {
      remaining.assign(violations.begin(), violations.end());
      last = remove_violations(
          blocks_.empty() ? remaining : scanner_.find_violations(weights_, boxes_), boxes_);
    }
    if (last) {
      return std::unexpected(format_text(
          "no motion of {:.6g} s that keeps the ends, via-points and events was found within {}",
          model_.phase.duration(),
          format_limit(model_, select_reported_violation(*last, violations))));
    }
    return check_overshoot().transform([&] { return std::move(weights_); });
  }

 private:
  struct Block {
    CorrectionProgram program;
    ConstraintViolation first_violation;
  };

  // The two ends, and then the events.
  static Vector list_keyframe_times(const ProMP::Parameters& model) {
    return Vector::NullaryExpr(2 + std::ssize(model.events), [&](Index row) {
      return row < 2 ? static_cast<double>(row) * model.phase.duration()
                     : model.events[row - 2].time;
    });
  }

  // If the duration is too short, the iterates oscillate before the solver fails, so the time of
  // the `last` violation is arbitrary. The largest initial violation of that box is informative.
  static ConstraintViolation select_reported_violation(ConstraintViolation last,
                                                       Violations initial) {
    double max_excess = 0;
    for (const ConstraintViolation& violation : initial) {
      if (last.box.order() > 0 && violation.box.bounds_same_value(last.box) &&
          violation.excess() > max_excess) {
        max_excess = violation.excess();
        last = violation;
      }
    }
    return last;
  }

  // The position bounds of a coordinate, which may be infinite.
  [[nodiscard]] BoxConstraint find_position_box(Index coordinate) const {
    const auto box = std::ranges::lower_bound(boxes_, coordinate, {}, &BoxConstraint::coordinate);
    constexpr double infinity = std::numeric_limits<double>::infinity();
    return box != boxes_.end() && box->coordinate == coordinate && box->order() == 0
               ? *box
               : BoxConstraint{coordinate, Derivative::position, -infinity, infinity, 0};
  }

  void fix_keyframes(CorrectionProgram& program, Index coordinate, Index axis) const {
    for (Index row = model_.phase.is_cyclic() ? 2 : 0; row < keyframes_.times().size(); ++row) {
      BoxConstraint box = find_position_box(coordinate);
      const double position = keyframes_.evaluate(original_, box, row);
      // An analogue gripper's own event is a level of that column, not a position of the task.
      const bool may_move =
          row < 2 || coordinate == model_.chart.get_coordinate(model_.events[row - 2].column);
      if (!may_move || (position >= box.lower && position <= box.upper)) {
        program.fix_value(axis, keyframes_.get_features(0).row(row));
      }
      for (Index order = 1; row < 2 && order <= 2; ++order) {
        box.derivative = static_cast<Derivative>(order);
        if (std::abs(keyframes_.evaluate(original_, box, row)) >
            max_rest_derivative * compute_scale(model_, box.derivative, coordinate)) {
          break;
        }
        program.fix_value(axis, keyframes_.get_features(order).row(row));
      }
    }
  }

  // `violations` are the block's.
  [[nodiscard]] Block make_block(Violations violations) const {
    const ConstraintViolation& largest = *std::ranges::max_element(
        violations, {}, [](const auto& entry) { return entry.excess() / entry.box.scale; });
    const BoxConstraint& box = largest.box;
    const Index count = box.is_angular ? 3 : 1;
    const double range = model_.ranges.segment(box.coordinate, count).maxCoeff();
    Block block{{root_, count, std::max(range, box.order() == 0 ? largest.excess() : 0)}, largest};
    for (Index axis = 0; axis < count; ++axis) {
      for (const Constraint& constraint : std::ranges::equal_range(
               model_.constraints, box.coordinate + axis, {}, &Constraint::coordinate)) {
        block.program.fix_value(axis, motion_.compute_features(Vector::Constant(1, constraint.time),
                                                               constraint.derivative));
      }
      fix_keyframes(block.program, box.coordinate + axis, axis);
    }
    return block;
  }

  // `violations` are those of the current weights. Returns one that could not be removed.
  std::optional<ConstraintViolation> remove_violations(std::vector<ConstraintViolation> violations,
                                                       std::span<const BoxConstraint> boxes) {
    const auto get_coordinate = [](const auto& violation) { return violation.box.coordinate; };
    for (int iteration = 0; !violations.empty(); ++iteration) {
      const MotionSampler sampler(
          motion_, Vector::NullaryExpr(std::ssize(violations),
                                       [&](Index row) { return violations[row].time; }));
      std::vector<BoxConstraint> changed_boxes;
      for (Index first = 0; first < std::ssize(violations);) {
        const Index coordinate = violations[first].box.coordinate;
        const Violations group =
            std::ranges::equal_range(violations, coordinate, {}, get_coordinate);
        const auto largest = add_cuts(group, sampler, first);
        if (!largest || (*largest != nullptr && iteration == max_cutting_plane_iterations)) {
          return largest ? **largest : largest.error();
        }
        if (*largest != nullptr) {
          changed_boxes.append_range(
              std::ranges::equal_range(boxes, coordinate, {}, &BoxConstraint::coordinate));
        }
        first += std::ssize(group);
      }
      violations = scanner_.find_violations(weights_, changed_boxes);
    }
    return std::nullopt;
  }

  // Updates one block, whose `violations` start at `first_row` of the `sampler`. Returns the one
  // that needed the largest step, or null if none did. The error is one whose cut is infeasible.
  std::expected<const ConstraintViolation*, ConstraintViolation> add_cuts(
      Violations violations, const MotionSampler& sampler, Index first_row) {
    check_interrupt();
    const Index coordinate = violations[0].box.coordinate;
    if (!blocks_.contains(coordinate)) {
      if (std::ranges::none_of(violations, &ConstraintViolation::is_significant)) {
        return nullptr;
      }
      blocks_.emplace(coordinate, make_block(violations));
    }
    CorrectionProgram& program = blocks_.at(coordinate).program;
    std::vector<std::pair<CorrectionProgram::Cut, const ConstraintViolation*>> cuts;
    for (Index row = first_row; const ConstraintViolation& violation : violations) {
      if (auto cut = program.make_cut(violation,
                                      sampler.compute_gradient(weights_, violation.box, row++))) {
        cuts.emplace_back(std::move(*cut), &violation);
      }
    }
    std::ranges::sort(cuts, std::greater{}, [](const auto& cut) { return cut.first.distance; });
    const Vector origin = program.solution();
    for (const auto& [cut, violation] : cuts) {
      if (!program.add_cut(cut, origin)) {
        return std::unexpected(*violation);
      }
    }
    const Matrix correction = program.compute_correction();
    weights_.middleRows(coordinate, correction.rows()) =
        original_.middleRows(coordinate, correction.rows()) + correction;
    return cuts.empty() ? nullptr : cuts[0].second;
  }

  // Limits that nearly contradict the fixed values have a solution, but one that overshoots.
  [[nodiscard]] std::expected<void, std::string> check_overshoot() const {
    const MotionSampler& grid = scanner_.grid();
    for (const auto& [first, block] : blocks_) {
      const Index count = block.first_violation.box.is_angular ? 3 : 1;
      for (Index coordinate = first; coordinate < first + count; ++coordinate) {
        const BoxConstraint box = find_position_box(coordinate);
        const Vector original = grid.evaluate(original_, box);
        const Vector limited = grid.evaluate(weights_, box);
        const double minimum = std::min(original.minCoeff(), box.upper);
        const double maximum = std::max(original.maxCoeff(), box.lower);
        const double width =
            std::max(maximum - minimum, model_.ranges.segment(first, count).maxCoeff());
        Index index = 0;
        if ((limited.array() - maximum).max(minimum - limited.array()).maxCoeff(&index) >
            max_overshoot * width) {
          return std::unexpected(format_text(
              "enforcing {} would make {} overshoot to {:.4g} at {:.4g} s, outside its interval "
              "[{:.4g}, {:.4g}]",
              format_limit(model_, block.first_violation), format_coordinate(model_, coordinate),
              limited[index], grid.times()[index], original.minCoeff(), original.maxCoeff()));
        }
      }
    }
    return {};
  }

  const LinearMotion& motion_;
  const ProMP::Parameters& model_;
  const ViolationScanner& scanner_;
  const Matrix& root_;
  std::span<const BoxConstraint> boxes_;
  const Matrix& original_;
  Matrix weights_;
  MotionSampler keyframes_;
  std::map<Index, Block> blocks_;  // By first coordinate.
};

}  // namespace

std::expected<Matrix, std::string> LimitSolver::solve(const Matrix& weights,
                                                      std::span<const BoxConstraint> boxes) const {
  const std::vector<ConstraintViolation> violations = scanner_.find_violations(weights, boxes);
  if (std::ranges::none_of(violations, &ConstraintViolation::is_significant)) {
    return weights;
  }
  if (metric_root_.size() == 0) {
    metric_root_ = compute_metric_root(motion_.parameters().basis);
  }
  return CuttingPlaneSolver(motion_, scanner_, metric_root_, weights, boxes).solve(violations);
}

}  // namespace kinema::internal
