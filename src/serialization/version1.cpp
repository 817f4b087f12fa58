// Format version 1, which has its own checksum and lacks `constraints` and `preprocessing`.

#include <algorithm>
#include <bit>
#include <cmath>
#include <ranges>
#include <utility>

#include "core/spans.hpp"
#include "kernels/algebra.hpp"
#include "primitives/promp/constraints.hpp"
#include "primitives/promp/moments.hpp"
#include "serialization/fields.hpp"

namespace kinema {
namespace {

// A variance is zero below the first fraction of its maximum over time, or below the second of the
// largest variance of a weight before conditioning.
constexpr double zero_variance_ratio = 1e-13;
constexpr double pin_rounding_ratio = 2e-14;
constexpr Index variance_grid_density = 16;  // Times for each basis function.
constexpr int bisection_count = 45;

// Finds the zeros of one coordinate's variance.
class VarianceZeroSearch {
 public:
  // `block` is the covariance of the coordinate's weights.
  VarianceZeroSearch(const ProMP::Parameters& model, Index coordinate, Matrix block)
      : model_(model),
        coordinate_(coordinate),
        block_(std::move(block)),
        rows_(3, block_.cols()),
        product_(1, block_.cols()),
        candidate_times_{0, model.phase.duration()} {
    const WeightCovariance& covariance = model.weight_covariance;
    const Index size = block_.cols();
    if (covariance.n_pins() > 0) {
      max_prior_variance_ =
          (covariance.own.middleRows(coordinate * size, size).colwise().squaredNorm() +
           covariance.shared.middleCols(coordinate * size, size).colwise().squaredNorm())
              .maxCoeff();
    }
  }

  // `variances` are the derivative's, on a uniform grid over the motion. The minima of earlier
  // calls remain candidates.
  std::vector<Constraint> find_zeros(Derivative derivative, const Vector& variances) {
    const Index order = std::to_underlying(derivative);
    const double duration = model_.phase.duration();
    const double spacing = duration / static_cast<double>(variances.size() - 1);
    append_minima(order, variances, spacing);
    const double max_variance = variances.maxCoeff();
    std::vector<Constraint> zeros;
    for (const double time : candidate_times_) {
      evaluate(time, order);
      const double threshold =
          std::max(zero_variance_ratio * max_variance,
                   pin_rounding_ratio * max_prior_variance_ * rows_.row(order).squaredNorm());
      const auto is_duplicate = [&](const Constraint& other) {
        const double gap = other.time - time;
        return std::abs(model_.phase.is_cyclic() ? std::remainder(gap, duration) : gap) <
               spacing / 2;
      };
      // Where the phase is stationary, the velocity is zero without a constraint.
      if (rows_.row(order).dot(product_.row(0)) < threshold && max_variance > 0 &&
          !(order > 0 && internal::is_stationary(model_.phase, time)) &&
          std::ranges::none_of(zeros, is_duplicate)) {
        zeros.push_back({std::min(time, duration), derivative, coordinate_,
                         rows_.row(order).dot(model_.weight_mean.row(coordinate_))});
      }
    }
    return zeros;
  }

 private:
  // Sets `rows_` to the features' derivatives, and `product_` to that of `order` times the block.
  void evaluate(double time, Index order) {
    model_.basis.evaluate_into(model_.phase.state_at(time), as_span(rows_.row(0)),
                               as_span(rows_.row(1)), as_span(rows_.row(2)));
    kernels::write_thin_product_transposed(product_, rows_.middleRows(order, 1), block_);
  }

  void append_minima(Index order, const Vector& variances, double spacing) {
    const auto clamp = [&](Index index) {
      return std::clamp<Index>(index, 0, variances.size() - 1);
    };
    for (Index index = 0; index < variances.size(); ++index) {
      // Near a zero the variance is a parabola, so it is many times larger two grid points away.
      if (variances[index] > std::min(variances[clamp(index - 1)], variances[clamp(index + 1)]) ||
          3 * variances[index] >=
              std::max(variances[clamp(index - 2)], variances[clamp(index + 2)])) {
        continue;
      }
      // Bisection on the sign of the variance's derivative.
      double lower = static_cast<double>(clamp(index - 1)) * spacing;
      double upper = static_cast<double>(clamp(index + 1)) * spacing;
      for (int iteration = 0; iteration < bisection_count; ++iteration) {
        const double middle = (lower + upper) / 2;
        evaluate(middle, order);
        (rows_.row(order + 1).dot(product_.row(0)) < 0 ? lower : upper) = middle;
      }
      candidate_times_.push_back(upper);
    }
  }

  const ProMP::Parameters& model_;
  Index coordinate_;
  double max_prior_variance_ = 0;
  Matrix block_, rows_, product_;
  std::vector<double> candidate_times_;
};

// Each exact position or velocity is a zero of the variance. Soft constraints cannot be recovered.
std::vector<Constraint> recover_exact_constraints(const ProMP::Parameters& model) {
  const Vector times =
      Vector::LinSpaced(variance_grid_density * model.basis.size() + 1, 0, model.phase.duration());
  std::vector<Matrix> blocks = internal::CovarianceTerms(model.weight_covariance).compute_blocks();
  const auto compute_grid_variances = [&](Derivative derivative) {
    return internal::compute_variances(features(model.basis, model.phase, times, derivative),
                                       blocks);
  };
  const Matrix positions = compute_grid_variances(Derivative::position);
  const Matrix velocities = compute_grid_variances(Derivative::velocity);
  std::vector<Constraint> constraints;
  for (Index coordinate = 0; coordinate < model.weight_mean.rows(); ++coordinate) {
    VarianceZeroSearch search(model, coordinate, std::move(blocks[coordinate]));
    // Where both are constrained, the velocity's zero gives the more accurate time.
    constraints.append_range(search.find_zeros(Derivative::velocity, velocities.col(coordinate)));
    constraints.append_range(search.find_zeros(Derivative::position, positions.col(coordinate)));
  }
  return constraints;
}

void migrate_promp(Json& fields) {
  require(fields.is_object(), "a ProMP must be an object, got {}", fields.type_name());
  fields["preprocessing"] = Json::object();
  fields["constraints"] = Json::array();
  fields["constraints"] = serialize(recover_exact_constraints(read_promp(fields).parameters()));
}

constexpr std::uint64_t initial_hash = 0xcbf29ce484222325;

std::uint64_t mix_hash(std::uint64_t hash, std::uint64_t word) {
  hash = (hash ^ word) * 0x9e3779b97f4a7c15;
  return hash ^ (hash >> 32U);
}

std::uint64_t fold_hashes(const auto& items, auto hash_item) {
  return std::ranges::fold_left(items | std::views::transform(hash_item), initial_hash, mix_hash);
}

constexpr auto hash_number = [](double number) {
  return mix_hash(initial_hash, std::bit_cast<std::uint64_t>(number + 0.0));  // -0 equals 0.
};

std::uint64_t hash_literal(const Json& literal) {
  return fold_hashes(literal.dump(), [](unsigned char byte) { return byte; });
}

}  // namespace

// NOLINTNEXTLINE(misc-no-recursion): the parser bounds the depth.
std::uint64_t compute_version_1_checksum(const Json& value) {
  if (value.is_binary()) {
    const auto hash_row = [](const auto& row) { return fold_hashes(row, hash_number); };
    const std::size_t column_count = value.get_binary().subtype();
    return column_count == 0
               ? hash_row(get_numbers(value))
               : fold_hashes(get_numbers(value) | std::views::chunk(column_count), hash_row);
  }
  if (value.is_array()) {
    return fold_hashes(value.get_ref<const Json::array_t&>(), compute_version_1_checksum);
  }
  if (value.is_object()) {
    std::uint64_t sum = initial_hash;
    for (const auto& [key, item] : value.get_ref<const Json::object_t&>()) {
      sum += mix_hash(hash_literal(key), compute_version_1_checksum(item));
    }
    return sum;
  }
  return value.is_number() ? hash_number(value.get<double>()) : hash_literal(value);
}

void migrate_from_version_1(Json& fields, std::string_view kind_name) {
  if (kind_name == "promp") {
    migrate_promp(fields);
  } else if (kind_name == "dmp") {
    fields["preprocessing"] = Json::object();
  } else if (kind_name == "library") {
    for (Json& skill : fields["skills"]) {
      migrate_promp(skill);
    }
  }
}

}  // namespace kinema
