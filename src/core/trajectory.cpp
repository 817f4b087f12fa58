#include "kinema/core/trajectory.hpp"

#include <algorithm>
#include <cmath>
#include <utility>

#include "kinema/core/require.hpp"
#include "kinema/core/text.hpp"

namespace kinema {

Trajectory Trajectory::evenly_spaced(Matrix values) {
  Trajectory result = evenly_spaced(std::move(values), 1.0);
  result.is_timed = false;
  return result;
}

Trajectory Trajectory::evenly_spaced(Matrix values, double duration) {
  require(std::isfinite(duration) && duration > 0, "the duration must be positive, got {}",
          duration);
  Vector times = Vector::LinSpaced(values.rows(), 0.0, values.rows() > 1 ? duration : 0.0);
  return {std::move(times), std::move(values)};
}

double Trajectory::duration() const {
  return times.size() == 0 ? 0.0 : times[times.size() - 1] - times[0];
}

void Trajectory::validate(std::string_view source_name) const {
  require(values.size() > 0, "{} is empty", source_name);
  require(times.size() == length(), "{} has {} samples but {} times", source_name, length(),
          times.size());
  require(names.empty() || std::ssize(names) == dimension(), "{} has {} dimensions but {} names",
          source_name, dimension(), names.size());
  // Fast path: the sum is finite unless a value is missing or infinite, or the sum overflows.
  const bool all_finite = std::isfinite(values.sum());
  for (Index row = 0; row < length(); ++row) {
    require(std::isfinite(times[row]), "{}: the time of sample {} is {}", source_name, row,
            times[row]);
    if (row > 0 && times[row] < times[row - 1]) {
      fail("{}: time runs backwards at sample {}, from {} s to {} s", source_name, row,
           times[row - 1], times[row]);
    }
    for (Index column = 0; !all_finite && column < dimension(); ++column) {
      require(!std::isinf(values(row, column)), "{}: sample {} is infinite in dimension {}",
              source_name, row, column);
    }
  }
}

Trajectory match_columns(Trajectory trajectory, std::span<const std::string> names,
                         std::string_view source_name) {
  const std::vector<std::string>& column_names = trajectory.names;
  if (names.empty() || column_names.empty() || std::ranges::equal(column_names, names)) {
    return trajectory;
  }
  trajectory.validate(source_name);
  Matrix values(trajectory.length(), names.size());
  std::vector<bool> is_used(column_names.size());
  for (Index column = 0; column < std::ssize(names); ++column) {
    const std::string& name = names[column];
    const bool exact = std::ranges::count(column_names, name) > 0;
    const auto is_match = [&](const std::string& other) {
      return exact ? other == name : to_lower_case(other) == to_lower_case(name);
    };
    const Index found = std::ranges::find_if(column_names, is_match) - column_names.begin();
    if (found == std::ssize(column_names)) {
      fail("{} lacks the column \"{}\": it has {}", source_name, name, join(column_names));
    }
    if (is_used[found] || std::ranges::count_if(column_names, is_match) > 1) {
      fail("{} has no single column to match \"{}\": it has {}", source_name, name,
           join(column_names));
    }
    is_used[found] = true;
    values.col(column) = trajectory.values.col(found);
  }
  trajectory.values = std::move(values);
  trajectory.names = std::vector(names.begin(), names.end());
  return trajectory;
}

Vector normalize_times(const Trajectory& trajectory) {
  const double duration = trajectory.duration();
  if (duration <= 0) {
    return Vector::Zero(trajectory.times.size());
  }
  return (trajectory.times.array() - trajectory.times[0]) / duration;
}

bool is_likely_transposed(const MatrixView& values) {
  const Index rows = values.rows();
  const Index width = values.cols();
  if (width < 20 || width <= rows) {
    return false;
  }
  // A motion changes less from one instant to the next than from one dimension to the next.
  const auto compute_mean_step = [](const auto& steps) {
    return steps.array().isNaN().select(0.0, steps.array().abs()).mean();
  };
  return width >= 10 * rows ||
         (rows > 1 &&
          2 * compute_mean_step(values.rightCols(width - 1) - values.leftCols(width - 1)) <
              compute_mean_step(values.bottomRows(rows - 1) - values.topRows(rows - 1)));
}

}  // namespace kinema
