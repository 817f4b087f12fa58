#pragma once

#include <expected>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "primitives/correction/detour_solver.hpp"
#include "primitives/correction/limit_solver.hpp"

namespace kinema::internal {

/// Whether a coordinate's mean is not constant.
bool is_moving(const ProMP::Parameters& model, Index coordinate);

/// A motion with its limits and, for a ProMP, its stored obstacles. `weights` are (coordinate,
/// basis function).
class CorrectionProblem {
 public:
  /// `model` must outlive the problem. Its stored limits are not used.
  CorrectionProblem(const ProMP& model, const Limits& limits);
  CorrectionProblem(const DMP& model, const Limits& limits);
  CorrectionProblem(const CorrectionProblem&) = delete;
  CorrectionProblem& operator=(const CorrectionProblem&) = delete;

  [[nodiscard]] const Matrix& get_weights() const { return motion_.parameters().weight_mean; }
  [[nodiscard]] const std::vector<BoxConstraint>& boxes() const { return boxes_; }
  [[nodiscard]] std::vector<BoxConstraint> list_violated_boxes() const;

  /// The corrected weights, at `factor` times the duration; or an error message.
  [[nodiscard]] std::expected<Matrix, std::string> try_solve(const Matrix& weights,
                                                             double factor = 1) const;
  /// The corrected weights of the mean. The error has any duration that would be sufficient.
  [[nodiscard]] Matrix solve() const;
  /// Those that the position limits and the obstacles alone give.
  [[nodiscard]] Matrix solve_path() const;

  /// The shortest duration for these weights, by uniform scaling.
  [[nodiscard]] double find_uniform_duration(const Matrix& weights) const;
  [[nodiscard]] double find_duration(Retiming retiming) const;

 private:
  void set_limits(const Limits& limits, Index column_count);
  [[nodiscard]] std::expected<Matrix, std::string> try_solve_path(const Matrix& weights) const;

  LinearMotion motion_;
  LimitSolver solver_;
  std::optional<DetourSolver> detour_solver_;
  std::vector<BoxConstraint> boxes_;
  std::vector<BoxConstraint> position_boxes_;
  std::vector<Index> unlimited_columns_;
};

}  // namespace kinema::internal
