#include "geometry/chart_fit.hpp"

#include <Eigen/Eigenvalues>
#include <algorithm>
#include <cmath>
#include <numbers>
#include <optional>
#include <ranges>
#include <utility>

#include "geometry/tangent.hpp"
#include "kinema/core/interrupt.hpp"
#include "kinema/core/require.hpp"
#include "kinema/core/text.hpp"

namespace kinema::internal {
namespace {

// At this angle from its origin the chart magnifies transverse errors fivefold. It is singular at
// 360 degrees.
constexpr double max_rotation_degrees = 300;
// In radians: the error from rounding a quaternion to four decimals.
constexpr double rotation_resolution = 3e-4;

// Scales a sample's quaternion, and its velocity if the row has one.
void scale_quaternion(Matrix& values, Index row, const QuaternionColumns& quaternion,
                      Index dimension, double factor) {
  for (const Index first : quaternion.columns) {
    for (Index column = first; column < values.cols(); column += dimension) {
      values(row, column) *= factor;
    }
  }
}

// Normalises quaternions, and puts each sample on the branch nearest to the previous one.
void unwrap_rotations(const Chart& chart, Trajectory& motion, std::string_view source_name) {
  Matrix& values = motion.values;
  for (const QuaternionColumns& quaternion : chart.quaternions()) {
    Quaternion previous = Quaternion::Zero();
    for (Index row = 0; row < values.rows(); ++row) {
      const Quaternion value = load_quaternion(&values(row, 0), quaternion);
      const double norm = value.norm();
      double factor = NAN;
      if (norm > 0) {  // Motion trackers write zeros for an occluded body.
        if (std::abs(norm - 1) > norm_tolerance) {
          fail(
              "{}: the quaternion in {} has the norm {:.4g} at sample {}, expected 1 within {}; "
              "replace it with NaN, or list the columns in {}",
              source_name, format_columns(quaternion.columns, motion.names), norm, row,
              norm_tolerance, OptionReference{"plain"});
        }
        factor = (value.dot(previous) < 0 ? -1 : 1) / norm;
        previous = factor * value;
      }
      scale_quaternion(values, row, quaternion, chart.column_count(), factor);
    }
  }
  for (const RotationVectorColumns& vector : chart.rotation_vectors()) {
    // The coordinates are singular at a full turn. The opposite branch is further from it then.
    constexpr double max_angle = 1.5 * std::numbers::pi;
    const Tangent first = find_first_rotation_vector(vector, values);
    const auto unwrap_from = [&](const Tangent& start) {
      return unwrap_rotation_vector(vector, chart.column_count(), start, values);
    };
    if (const double angle = unwrap_from(first);
        angle > max_angle && unwrap_from(-std::numbers::pi * first.normalized()) > angle) {
      unwrap_from(first);
    }
  }
  for (const auto& [column, turn] : chart.angles()) {
    std::optional<double> previous;
    for (double& value : values.col(column)) {
      if (!std::isnan(value)) {
        value += turn * std::round((previous.value_or(value) - value) / turn);
        previous = value;
      }
    }
  }
}

// The mean of `function` over the rows of `motion`, each paired with the first row at the same or a
// later normalised time in the first reference that has values in `column`. NaN rows are skipped.
double average_over_pairs(const Trajectory& motion, std::span<const Trajectory> references,
                          Index column, const auto& function) {
  const auto find_valid_rows = [column](const Trajectory& trajectory) {
    const auto is_valid = [&](Index row) { return !std::isnan(trajectory.values(row, column)); };
    return std::vector(std::from_range,
                       std::views::iota(0z, trajectory.length()) | std::views::filter(is_valid));
  };
  const std::vector<Index> rows = find_valid_rows(motion);
  const Vector times = normalize_times(motion);
  for (const Trajectory& reference : references) {
    if (const std::vector<Index> matches = find_valid_rows(reference); !matches.empty()) {
      const Vector reference_times = normalize_times(reference);
      double sum = 0;
      for (auto match = matches.begin(); const Index row : rows) {
        while (match + 1 != matches.end() && reference_times[*match] < times[row]) {
          ++match;
        }
        sum += function(&motion.values(row, 0), &reference.values(*match, 0));
      }
      return rows.empty() ? 0 : sum / static_cast<double>(rows.size());
    }
  }
  return 0;
}

// Moves each rotation of an unwrapped motion to the branch of the first reference that has values
// for it.
void match_branches(const Chart& chart, Trajectory& motion,
                    std::span<const Trajectory> references) {
  for (const QuaternionColumns& quaternion : chart.quaternions()) {
    const auto dot_product = [&](const double* sample, const double* reference) {
      return load_quaternion(sample, quaternion).dot(load_quaternion(reference, quaternion));
    };
    if (average_over_pairs(motion, references, quaternion.columns[0], dot_product) < 0) {
      for (Index row = 0; row < motion.length(); ++row) {
        scale_quaternion(motion.values, row, quaternion, chart.column_count(), -1);
      }
    }
  }
  for (const RotationVectorColumns& vector : chart.rotation_vectors()) {
    for (const Trajectory& reference : references) {
      if (const Tangent start = find_first_rotation_vector(vector, reference.values);
          !start.hasNaN()) {
        unwrap_rotation_vector(vector, chart.column_count(), start, motion.values);
        break;
      }
    }
  }
  for (const auto& [column, turn] : chart.angles()) {
    const auto subtract = [column](const double* sample, const double* reference) {
      return reference[column] - sample[column];
    };
    const double offset = average_over_pairs(motion, references, column, subtract);
    motion.values.col(column).array() += turn * std::round(offset / turn);
  }
}

// Unwraps the recordings onto one branch: that of `first_reference` if it is given, and otherwise
// the first recording's.
std::vector<Trajectory> unwrap_recordings(const Chart& chart,
                                          std::span<const Trajectory> recordings,
                                          std::span<const Trajectory> first_reference = {}) {
  std::vector<Trajectory> motions;
  for (Trajectory motion : recordings) {
    check_interrupt();
    unwrap_rotations(chart, motion, format_text("demonstration {}", motions.size()));
    match_branches(chart, motion, motions.empty() ? first_reference : motions);
    motions.push_back(std::move(motion));
  }
  return motions;
}

// The mean of two demonstrations that reach an angle in opposite directions ends at a wrong angle.
// Euler angles do this when they pass gimbal lock on opposite sides.
void validate_winding(const AngleColumn& angle, std::span<const Trajectory> motions,
                      std::span<const std::string> names) {
  std::vector<std::pair<double, Index>> turns;
  for (const auto& [index, motion] : std::views::enumerate(motions)) {
    const auto series = motion.values.col(angle.column);
    if (const double change = series[series.size() - 1] - series[0]; !std::isnan(change)) {
      turns.emplace_back(change / angle.turn, index);
    }
  }
  if (turns.empty()) {
    return;
  }
  const auto [low, high] = std::ranges::minmax(turns);
  // Motions of several turns can differ by one turn through normal variation.
  const bool is_under_one_turn = std::min(std::abs(low.first), std::abs(high.first)) < 0.75;
  require(!is_under_one_turn || std::abs(high.first - low.first - 1) > 0.15,
          "the angle in {} turns in opposite directions in demonstrations {} and {} ({:.2f} and "
          "{:.2f} turns), so their mean would end at a wrong angle; learn separate models or, for "
          "Euler angles, give the orientation as a quaternion",
          format_columns({&angle.column, 1}, names), low.second, high.second, low.first,
          high.first);
}

// The cosine of half the largest rotation angle between `centre` and a sample.
double compute_min_cosine(std::span<const Quaternion> samples, const Quaternion& centre,
                          Index stride = 1) {
  const auto compute_cosine = [&](const Quaternion& sample) { return sample.dot(centre); };
  return std::ranges::min(samples | std::views::stride(stride) |
                          std::views::transform(compute_cosine));
}

// The chordal mean or, if a sample is over 180 degrees from that, the minimax sample.
Quaternion select_centre(std::span<const Quaternion> samples) {
  Quaternion centre =
      std::ranges::fold_left(samples, Quaternion(0, 0, 0, 0), std::plus<Quaternion>());
  centre = centre.norm() > 1e-6 ? centre.normalized() : samples[0];
  const Index stride = std::ssize(samples) / 1024 + 1;
  double best_cosine = compute_min_cosine(samples, centre, stride);
  if (best_cosine < 0) {
    for (const Quaternion& sample : samples | std::views::stride(stride)) {
      if (const double cosine = compute_min_cosine(samples, sample, stride); cosine > best_cosine) {
        best_cosine = cosine;
        centre = sample;
      }
    }
  }
  return centre;
}

// The frame has the motion's principal axes. The prior treats each coordinate separately, so fixed
// axes would make the model depend on the component order and on the frame of reference.
void fit_frame(QuaternionColumns& quaternion, std::span<const Trajectory> motions,
               const std::string& label) {
  std::vector<Quaternion> samples;
  for (const Trajectory& motion : motions) {
    for (const auto& row : motion.values.rowwise()) {
      if (const Quaternion value = load_quaternion(row.data(), quaternion); !value.hasNaN()) {
        samples.push_back(value);
      }
    }
  }
  require(!samples.empty(), "the quaternion in {} is missing from every demonstration", label);
  const Quaternion q = select_centre(samples);
  require(compute_min_cosine(samples, q) >= std::cos(max_rotation_degrees / 360 * std::numbers::pi),
          "the quaternion in {} turns more than {} degrees from the centre of its motion, which is "
          "the limit for one primitive; split the motion, or give the rotation as an angle",
          label, max_rotation_degrees);
  const Eigen::Matrix4d frame{{q[0], -q[1], -q[2], -q[3]},
                              {q[1], q[0], -q[3], q[2]},
                              {q[2], q[3], q[0], -q[1]},
                              {q[3], -q[2], q[1], q[0]}};
  quaternion.frame = frame;

  Eigen::Matrix3d scatter = Eigen::Matrix3d::Zero();
  for (const Quaternion& sample : samples) {
    const Tangent position = logarithm(quaternion, sample);
    scatter += position * position.transpose();
  }
  Eigen::Matrix3d axes = Eigen::SelfAdjointEigenSolver<Eigen::Matrix3d>(scatter).eigenvectors();
  const Tangent start = logarithm(quaternion, samples[0]);
  for (auto axis : axes.colwise()) {
    axis *= axis.dot(start) > 0 ? -1 : 1;
  }
  quaternion.frame.rightCols<3>() = frame.rightCols<3>() * axes.rowwise().reverse();
}

// `motion` must be unwrapped and on the intended branch.
Trajectory convert_to_coordinates(const Chart& chart, Trajectory motion) {
  const Index column_count = chart.column_count();
  const Index coordinate_count = chart.coordinate_count();
  const Index order_count = motion.dimension() / column_count;  // 2 with velocities.
  Matrix values(motion.length(), order_count * coordinate_count);
  for (Index row = 0; row < motion.length(); ++row) {
    const double* source = &motion.values(row, 0);
    for (Index order = 0; order < order_count; ++order) {
      for (const auto [index, column] : std::views::enumerate(chart.flat_columns())) {
        values(row, order * coordinate_count + index) = source[order * column_count + column];
      }
    }
    for (const auto& [index, quaternion] : std::views::enumerate(chart.quaternions())) {
      const Index first = chart.first_coordinate(index);
      const Tangent position = logarithm(quaternion, load_quaternion(source, quaternion));
      values.row(row).segment<3>(first) = position;
      if (order_count > 1) {
        values.row(row).segment<3>(coordinate_count + first) =
            compute_inverse_jacobian(quaternion, position) *
            load_quaternion(source + column_count, quaternion);
      }
    }
  }
  return {std::move(motion.times), std::move(values), {}, motion.is_timed};
}

// Also zeroes each rotation axis that holds only rounding error. Normalisation would amplify that
// error into a learned motion, and a via-point off the axis would then displace every coordinate
// that correlates with it by chance.
std::vector<Trajectory> convert_all_to_coordinates(const Chart& chart,
                                                   std::vector<Trajectory> motions) {
  for (Trajectory& motion : motions) {
    motion = convert_to_coordinates(chart, std::move(motion));
  }
  for (Index axis = chart.first_coordinate(0); axis < chart.coordinate_count(); ++axis) {
    const auto has_rotation = [&](const Trajectory& motion) {
      return (motion.values.col(axis).array().abs() > rotation_resolution).any();
    };
    if (std::ranges::none_of(motions, has_rotation)) {
      for (Trajectory& motion : motions) {
        for (Index column = axis; column < motion.dimension(); column += chart.coordinate_count()) {
          motion.values.col(column) *= 0;  // NaN stays NaN.
        }
      }
    }
  }
  return motions;
}

}  // namespace

double unwrap_rotation_vector(const RotationVectorColumns& vector, Index column_count,
                              Tangent reference, Matrix& values) {
  double max_angle = 0;
  for (Index row = 0; row < values.rows(); ++row) {
    double* positions = &values(row, 0);
    move_to_nearest_branch(positions, vector, reference,
                           values.cols() > column_count ? positions + column_count : nullptr);
    if (const Tangent sample = load_rotation_vector(positions, vector); !sample.hasNaN()) {
      reference = sample;
      max_angle = std::max(max_angle, sample.norm());
    }
  }
  return max_angle;
}

Tangent find_first_rotation_vector(const RotationVectorColumns& vector, const Matrix& values) {
  Tangent sample = Tangent::Constant(NAN);
  for (Index row = 0; row < values.rows() && sample.hasNaN(); ++row) {
    sample = load_rotation_vector(&values(row, 0), vector);
  }
  return sample;
}

std::vector<Trajectory> fit_chart(Chart& chart, std::span<const Trajectory> demonstrations,
                                  std::span<const std::string> names) {
  std::vector<Trajectory> motions = unwrap_recordings(chart, demonstrations);
  for (const AngleColumn& angle : chart.angles()) {
    validate_winding(angle, motions, names);
  }
  std::vector<QuaternionColumns> quaternions = chart.quaternions();
  for (QuaternionColumns& quaternion : quaternions) {
    fit_frame(quaternion, motions, format_columns(quaternion.columns, names));
  }
  chart =
      Chart(chart.column_count(), std::move(quaternions), chart.angles(), chart.rotation_vectors());
  return convert_all_to_coordinates(chart, std::move(motions));
}

std::vector<Trajectory> apply_chart(const Chart& chart, std::span<const Trajectory> recordings) {
  Trajectory origin{Vector::Zero(1),
                    convert_to_columns(chart, Matrix::Zero(1, chart.coordinate_count()))};
  // Both branches of half a turn are equally near to the origin, so the first recording decides.
  for (const RotationVectorColumns& vector : chart.rotation_vectors()) {
    origin.values(0, vector.columns) =
        find_first_rotation_vector(vector, recordings[0].values).transpose();
  }
  return convert_all_to_coordinates(chart, unwrap_recordings(chart, recordings, {&origin, 1}));
}

Trajectory to_continuous_coordinates(const Chart& chart, Trajectory recording,
                                     const Trajectory& reference) {
  unwrap_rotations(chart, recording, "the demonstration");
  match_branches(chart, recording, {&reference, 1});
  return convert_to_coordinates(chart, std::move(recording));
}

Matrix convert_to_columns(const Chart& chart, const Matrix& coordinates) {
  Matrix columns(coordinates.rows(), coordinates.cols() + std::ssize(chart.quaternions()));
  for (Index row = 0; row < columns.rows(); ++row) {
    chart.to_columns(std::span(&columns(row, 0), columns.cols()),
                     std::span(&coordinates(row, 0), coordinates.cols()));
  }
  return columns;
}

}  // namespace kinema::internal
