#include "planning/combining/operand.hpp"

#include <algorithm>
#include <array>
#include <cmath>
#include <numbers>
#include <numeric>
#include <utility>

#include "core/spans.hpp"
#include "geometry/chart_fit.hpp"
#include "geometry/tangent.hpp"
#include "kernels/algebra.hpp"
#include "kinema/core/require.hpp"
#include "kinema/core/text.hpp"
#include "planning/combining/events.hpp"
#include "planning/combining/requirements.hpp"
#include "primitives/promp/constraints.hpp"
#include "primitives/promp/moments.hpp"

namespace kinema::internal {
namespace {

constexpr Index mean_sample_count = 200;
constexpr double max_operand_element_count = 1e8;
// With time-varying activations, samples are smoother if all latents are shared. The cost of that
// is cubic in the coordinates.
constexpr Index max_merged_coordinate_count = 8;

Index find_index(std::span<const Index> items, Index item) {
  return std::ranges::find(items, item) - items.begin();
}

// The column of `model` for each of the result's, matched by name or else by index. `number`
// identifies the primitive in messages, counting from 1.
std::vector<Index> match_columns(const ProMP& model, Index number, Index dimension,
                                 const std::vector<std::string>& names) {
  require(model.dimension() == dimension, "primitive {} has {} dimensions, but the first has {}",
          number, model.dimension(), dimension);
  std::vector<Index> columns(dimension);
  std::ranges::iota(columns, 0);
  if (model.names().empty() || model.names() == names) {
    return columns;
  }
  for (Index column = 0; column < dimension; ++column) {
    if (std::ranges::count(model.names(), names[column]) != 1 ||
        std::ranges::count(names, names[column]) != 1) {
      fail("columns are matched by name, but primitive {} has {} where an earlier one has {}",
           number, join(model.names()), join(names));
    }
    columns[column] = std::ranges::find(model.names(), names[column]) - model.names().begin();
  }
  return columns;
}

// Adds the angle columns of `model` to `angles`, which are indexed as the result's columns.
void merge_angles(const ProMP& model, std::span<const Index> columns,
                  std::span<const std::string> names, std::vector<AngleColumn>& angles) {
  for (const AngleColumn& angle : model.chart().angles()) {
    const Index column = find_index(columns, angle.column);
    const auto existing = std::ranges::find(angles, column, &AngleColumn::column);
    if (existing == angles.end()) {
      angles.push_back({column, angle.turn});
    } else {
      require(existing->turn == angle.turn,
              "{} wraps at {:.6g} in one primitive and {:.6g} in another",
              format_columns({&column, 1}, names), existing->turn, angle.turn);
    }
  }
}

// Returns the coordinate of `chart` for each of the result's, and the result's quaternions with the
// frames of `chart`.
auto match_coordinates(const Chart& chart, Index number, std::span<const Index> columns,
                       const Chart& result_chart) {
  static constexpr auto mismatch =
      "primitive {} and the first do not have quaternions in the same columns";
  require(chart.quaternions().size() == result_chart.quaternions().size(), mismatch, number);
  std::vector<Index> coordinates;
  std::vector<QuaternionColumns> frames = result_chart.quaternions();
  for (const Index column : result_chart.flat_columns()) {
    coordinates.push_back(chart.is_curved() ? find_index(chart.flat_columns(), columns[column])
                                            : columns[column]);
  }
  for (QuaternionColumns& quaternion : frames) {
    std::array<Index, 4> source_columns{};
    std::ranges::transform(quaternion.columns, source_columns.begin(),
                           [&](Index column) { return columns[column]; });
    const auto source = std::ranges::find_if(chart.quaternions(), [&](const auto& candidate) {
      return std::ranges::is_permutation(candidate.columns, source_columns);
    });
    require(source != chart.quaternions().end(), mismatch, number);
    require(!source->ordered || !quaternion.ordered || source->columns == source_columns,
            "primitive {} and the first order a quaternion's components differently", number);
    for (Index row = 0; row < 4; ++row) {
      quaternion.frame.row(row) =
          source->frame.row(find_index(source->columns, source_columns[row]));
    }
    const Index first = chart.first_coordinate(source - chart.quaternions().begin());
    coordinates.insert(coordinates.end(), {first, first + 1, first + 2});
  }
  return std::pair(std::move(coordinates), std::move(frames));
}

// The first `independent_count` coordinates keep separate latents, and those of the others are
// merged into the shared root. Latents with zero loadings are dropped.
void set_covariance_roots(Operand& operand, const WeightCovariance& covariance,
                          std::span<const Index> coordinates, Index independent_count) {
  const Index size = covariance.n_basis();
  const Index count = std::ssize(coordinates);
  std::vector<std::vector<Index>> merged_rows(count);  // Of `covariance.own`.
  Index latent_count = covariance.shared.rows();
  operand.independent_root = Matrix::Zero(size, independent_count > 0 ? count * size : 0);
  for (Index index = 0; index < count; ++index) {
    const Index first = coordinates[index] * size;
    if (index < independent_count) {
      operand.independent_root.middleCols(index * size, size) =
          covariance.own.middleRows(first, size).transpose();
      continue;
    }
    for (Index row = first; row < first + size; ++row) {
      if (!covariance.own.row(row).isZero(0)) {
        merged_rows[index].push_back(row);
        ++latent_count;
      }
    }
  }
  require(static_cast<double>(count * size) * static_cast<double>(latent_count) <=
              max_operand_element_count,
          "a primitive with {} weights and {} latents is too large to combine; if it is a blend or "
          "a chain, combine its primitives in one call",
          covariance.n_weights(), latent_count);
  operand.shared_root = Matrix::Zero(size, count * latent_count);
  for (Index index = 0, next = covariance.shared.rows(); index < count; ++index) {
    auto block = operand.shared_root.middleCols(index * latent_count, latent_count);
    block.leftCols(covariance.shared.rows()) =
        covariance.shared.middleCols(coordinates[index] * size, size).transpose();
    for (const Index row : merged_rows[index]) {
      block.col(next++) = covariance.own.row(row);
    }
  }
}

Operand make_operand(const ProMP::Parameters& model, const std::vector<Index>& coordinates,
                     const std::vector<QuaternionColumns>& frames, const Chart& chart,
                     bool is_chain) {
  Operand operand{.basis = model.basis,
                  .phase = model.phase,
                  .weight_mean = model.weight_mean(coordinates, Eigen::indexing::all),
                  .rest = model.rest,
                  .noise = model.position_noise(coordinates),
                  .ranges = model.ranges(coordinates),
                  .frames = frames};
  for (Constraint constraint : list_exact_constraints(model, false)) {
    // A pause in one operand's phase does not stop a blend, which the others still move.
    const bool is_pause = constraint.derivative == Derivative::velocity && constraint.time > 0 &&
                          constraint.time < model.phase.duration() &&
                          is_stationary(model.phase, constraint.time);
    if (constraint.derivative == Derivative::acceleration || (is_pause && !is_chain)) {
      continue;
    }
    constraint.time /= model.phase.duration();
    constraint.coordinate = find_index(coordinates, constraint.coordinate);
    operand.constraints.push_back(constraint);
  }
  // The result's rotation axes differ from the operand's, so these become isotropic.
  for (Index index = 0; index < std::ssize(frames); ++index) {
    auto noise = operand.noise.segment<3>(chart.first_coordinate(index));
    auto ranges = operand.ranges.segment<3>(chart.first_coordinate(index));
    noise.setConstant(noise.mean());
    ranges.setConstant(ranges.maxCoeff());
  }
  return operand;
}

// Centres the result's frames on all the mean motions, and chooses the sign of each operand's.
void fit_result_frames(OperandSet& operands, std::span<const Trajectory> means, bool is_chain) {
  const Index count = std::ssize(means);
  const Index column_count = means[0].dimension();
  Trajectory concatenated{Vector::LinSpaced(count * mean_sample_count, 0, 1),
                          Matrix(count * mean_sample_count, column_count)};
  for (Index index = 0; index < count; ++index) {
    concatenated.values.middleRows(index * mean_sample_count, mean_sample_count) =
        means[index].values;
  }
  Chart chart(column_count, operands.chart.quaternions(), {});
  const auto coordinates =
      fit_chart(chart, is_chain ? std::span(&concatenated, 1) : means, operands.names);
  for (Index index = 0; index < count; ++index) {
    const auto start = is_chain ? coordinates[0].values.row(index * mean_sample_count)
                                : coordinates[index].values.row(0);
    for (Index rotation = 0; rotation < std::ssize(chart.quaternions()); ++rotation) {
      const QuaternionColumns& columns = chart.quaternions()[rotation];
      const Quaternion expected =
          exponential(columns, start.segment<3>(chart.first_coordinate(rotation)));
      operands.items[index].frames[rotation].frame *=
          std::copysign(1.0, expected.dot(load_quaternion(means[index].values.data(), columns)));
    }
  }
  operands.chart = Chart(column_count, chart.quaternions(), operands.chart.angles(),
                         operands.chart.rotation_vectors());
}

void choose_angle_branches(OperandSet& operands, std::span<const Trajectory> means, bool is_chain) {
  for (const auto& [column, turn] : operands.chart.angles()) {
    const Index coordinate = find_index(operands.chart.flat_columns(), column);
    double shift = 0;
    for (Index index = 1; index < std::ssize(means); ++index) {
      const auto angles = means[index].values.col(column);
      const double difference =
          is_chain ? means[index - 1].values(mean_sample_count - 1, column) + shift - angles[0]
                   : (means[0].values.col(column) - angles).mean();
      shift = turn * std::round(difference / turn);
      operands.items[index].weight_mean.row(coordinate).array() += shift;
    }
  }
}

// A rotation vector changes branch nonlinearly, so a model cannot be moved to another one.
void validate_rotation_branches(const OperandSet& operands, std::span<const Trajectory> means,
                                bool is_chain) {
  for (const RotationVectorColumns& vector : operands.chart.rotation_vectors()) {
    for (Index index = 1; index < std::ssize(means); ++index) {
      const auto reference =
          is_chain ? means[index - 1].values.row(mean_sample_count - 1) : means[0].values.row(0);
      require((means[index].values.row(0) - reference)(vector.columns).norm() <= std::numbers::pi,
              "primitive {} starts with the rotation vector in {} on another branch: learn "
              "the orientations as quaternions",
              index + 1, format_columns(vector.columns, operands.names));
    }
  }
}

// The transition map from the operand's chart of quaternion `index` to the result's, and its
// Jacobian.
std::pair<Tangent, Eigen::Matrix3d> change_chart(const Operand& operand, Index index,
                                                 const Tangent& position) {
  const QuaternionColumns& source = operand.frames[index];
  const QuaternionColumns& target = operand.result_chart.quaternions()[index];
  const Tangent mapped = logarithm(target, exponential(source, position));
  return {mapped,
          compute_inverse_jacobian(target, mapped) *
              compute_jacobians(source, {position, Tangent::Zero(), Tangent::Zero()}, 0)[0]};
}

}  // namespace

Matrix Operand::evaluate_features(const VectorView& times, Derivative derivative) const {
  const Vector local = times.array() - start_time;
  const Vector clamped = phase.is_cyclic() ? local : local.cwiseMax(0).cwiseMin(phase.duration());
  Matrix rows = features(basis, phase, clamped, derivative);
  if (derivative != Derivative::position || extrapolation_time == 0 || clamped == local) {
    return rows;
  }
  // A second-order Taylor expansion keeps the acceleration continuous. Both of its terms saturate.
  Matrix derivatives(2, basis.size());
  double endpoint = -1;
  for (Index row = 0; row < rows.rows(); ++row) {
    if (local[row] == clamped[row]) {
      continue;
    }
    if (std::exchange(endpoint, clamped[row]) != clamped[row]) {
      basis.evaluate_into(phase.state_at(endpoint), {}, as_span(derivatives.row(0)),
                          as_span(derivatives.row(1)));
    }
    const double u = (local[row] - endpoint) / extrapolation_time;
    const double linear = extrapolation_time * std::tanh(u);
    const double quadratic =
        u * u < 16 ? std::pow(extrapolation_time * u, 2) / 2 * std::exp(-4 * u * u) : 0;
    rows.row(row) += linear * derivatives.row(0) + quadratic * derivatives.row(1);
  }
  return rows;
}

Matrix Operand::evaluate_mean(const VectorView& times, Derivative derivative) const {
  const bool is_position = derivative == Derivative::position;
  const Matrix positions =
      evaluate_weights(evaluate_features(times, Derivative::position), weight_mean);
  Matrix result =
      is_position ? positions : evaluate_weights(evaluate_features(times, derivative), weight_mean);
  for (Index index = 0; index < std::ssize(frames); ++index) {
    const Index first = result_chart.first_coordinate(index);
    for (Index row = 0; row < times.size(); ++row) {
      const auto [position, jacobian] =
          change_chart(*this, index, positions.row(row).segment<3>(first));
      auto value = result.row(row).segment<3>(first);
      value = is_position ? position : Tangent(jacobian * value.transpose());
    }
  }
  return result;
}

Matrix Operand::evaluate_loadings(const VectorView& times) const {
  const Matrix rows = evaluate_features(times, Derivative::position);
  const Matrix positions = frames.empty() ? Matrix() : evaluate_weights(rows, weight_mean);
  Matrix result = kernels::thin_product(rows, shared_root);
  for (Index index = 0; index < std::ssize(frames); ++index) {
    const Index first = result_chart.first_coordinate(index);
    for (Index row = 0; row < times.size(); ++row) {
      const Matrix jacobian =
          change_chart(*this, index, positions.row(row).segment<3>(first)).second;
      Eigen::Map<Matrix> block(&result(row, first * latent_count()), 3, latent_count());
      block = kernels::thin_product(jacobian, block);
    }
  }
  return result;
}

std::vector<Constraint> Operand::transfer_constraints(double max_time) const {
  const double period = phase.duration();
  std::vector<Constraint> result;
  for (Constraint constraint : constraints) {
    constraint.time = start_time + constraint.time * period;
    for (; constraint.time <= max_time + 1e-9 * period; constraint.time += period) {
      constraint.target = evaluate_mean(Vector::Constant(1, constraint.time),
                                        constraint.derivative)(0, constraint.coordinate);
      result.push_back(constraint);
      if (!phase.is_cyclic()) {
        break;
      }
    }
  }
  return result;
}

double OperandSet::find_min_duration() const {
  const auto get_duration = [](const Operand& operand) { return operand.phase.duration(); };
  return get_duration(*std::ranges::min_element(items, {}, get_duration));
}

OperandSet make_operand_set(std::span<const ProMP> primitives, Combination combination) {
  const Index dimension = primitives[0].dimension();
  const bool is_chain = combination == Combination::chain;
  OperandSet operands;
  operands.preprocessing = primitives[0].parameters().preprocessing;
  std::vector<std::vector<Index>> columns;
  std::vector<AngleColumn> angles;
  std::vector<Trajectory> means;
  std::vector<WeightCovariance> covariances;
  for (const ProMP& model : primitives) {
    if (operands.names.empty()) {
      operands.names = model.names();
    }
    if (model.parameters().preprocessing != operands.preprocessing) {
      operands.preprocessing.reset();
    }
    columns.push_back(match_columns(model, std::ssize(columns) + 1, dimension, operands.names));
    merge_angles(model, columns.back(), operands.names, angles);
    const Vector times = Vector::LinSpaced(mean_sample_count, 0, model.duration());
    means.push_back({times, model.mean(times)(Eigen::indexing::all, columns.back())});
    covariances.push_back(eliminate_pins(model.parameters().weight_covariance));
  }
  operands.chart = Chart(dimension, primitives[0].chart().quaternions(), angles,
                         primitives[0].chart().rotation_vectors());

  // A change of chart mixes a rotation's coordinates, so their latents are always shared. A product
  // needs a positive diagonal term in every operand, or else treats all latents as shared.
  const Index flat_count = std::ssize(operands.chart.flat_columns());
  const bool merges_latents =
      (combination == Combination::time_varying_blend &&
       flat_count <= max_merged_coordinate_count) ||
      (!is_chain && std::ranges::any_of(covariances, [](const WeightCovariance& covariance) {
        return covariance.own.isZero(0);
      }));
  for (Index index = 0; index < std::ssize(primitives); ++index) {
    const ProMP::Parameters& model = primitives[index].parameters();
    const auto [coordinates, frames] =
        match_coordinates(model.chart, index + 1, columns[index], operands.chart);
    Operand& operand = operands.items.emplace_back(
        make_operand(model, coordinates, frames, operands.chart, is_chain));
    copy_events(model, columns[index], operand);
    merge_requirements(primitives[index], columns[index], coordinates, operands);
    operands.is_timed = operands.is_timed && model.phase.is_timed();
    set_covariance_roots(operand, covariances[index], coordinates, merges_latents ? 0 : flat_count);
  }
  if (operands.chart.is_curved()) {
    fit_result_frames(operands, means, is_chain);
  }
  choose_angle_branches(operands, means, is_chain);
  validate_rotation_branches(operands, means, is_chain);
  match_discrete_columns(operands);

  operands.ranges = operands.items[0].ranges;
  for (Operand& operand : operands.items) {
    operand.result_chart = operands.chart;
    operands.ranges = operands.ranges.cwiseMax(operand.ranges);
  }
  return operands;
}

}  // namespace kinema::internal
