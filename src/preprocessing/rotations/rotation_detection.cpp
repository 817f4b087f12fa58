#include <algorithm>
#include <cmath>
#include <numbers>
#include <ranges>
#include <utility>

#include "geometry/tangent.hpp"
#include "kinema/core/require.hpp"
#include "kinema/core/text.hpp"
#include "preprocessing/demonstrations.hpp"
#include "preprocessing/rotations/rotation_detection.hpp"

namespace kinema::internal {
namespace {

QuaternionColumns make_adjacent_quaternion(Index first, std::string_view order = "") {
  if (order == "xyzw") {
    return {{first + 3, first, first + 1, first + 2}, true};
  }
  return {{first, first + 1, first + 2, first + 3}, order == "wxyz"};
}

bool is_component_order(std::string_view text) {
  return text == "wxyz" || text == "xyzw";
}

// The RMS difference between the norms and 1, in the components at which `mask` is 1.
double compute_norm_error(std::span<const Quaternion> samples,
                          const Quaternion& mask = Quaternion::Ones()) {
  double sum = 0;
  for (const Quaternion& sample : samples) {
    sum += std::pow(sample.cwiseProduct(mask).norm() - 1, 2);
  }
  return std::sqrt(sum / static_cast<double>(samples.size()));
}

// Whether samples with norms near 1 are quaternions, and not near 1 by coincidence.
bool has_unit_norm_constraint(std::span<const Quaternion> samples) {
  const double error = compute_norm_error(samples);
  // A unit 3-vector next to a small coordinate is nearer to unit norm without that coordinate.
  for (Index omitted = 0; omitted < 4; ++omitted) {
    const Quaternion mask = Quaternion::Ones() - Quaternion::Unit(omitted);
    if (error > 1e-7 && compute_norm_error(samples, mask) < 0.75 * error) {
      return false;
    }
  }
  double mean_distance = 0;
  Quaternion previous = samples[0];
  for (const Quaternion& sample : samples) {
    // A simultaneous sign change in four columns is strong evidence, so the norm may be noisier.
    if (std::min(sample.dot(previous), sample.dot(samples[0])) < -0.9) {
      return error < 0.03;
    }
    previous = sample;
    mean_distance += std::min((sample - samples[0]).norm(), (sample + samples[0]).norm());
  }
  mean_distance /= static_cast<double>(samples.size());
  return error < std::clamp(mean_distance / 20, 1e-4, 5e-3);
}

// The rotations found so far. Each column is assigned once: declared ones first, then detected
// ones.
struct RotationDetector {
  std::span<const Trajectory> demonstrations;
  Index dimension;
  std::span<const std::string> names;
  std::vector<bool> is_assigned = std::vector<bool>(dimension);
  std::vector<QuaternionColumns> quaternions{};
  std::vector<AngleColumn> angles{};
  std::vector<RotationVectorColumns> rotation_vectors{};

  [[nodiscard]] Index find_name(std::string_view name) const {
    return std::ranges::find(names, name) - names.begin();
  }

  [[nodiscard]] QuaternionColumns parse_quaternion(std::string_view text) const {
    const std::size_t colon = text.rfind(':');
    const bool has_order = colon != text.npos && is_component_order(text.substr(colon + 1));
    const std::vector<Index> columns =
        parse_columns(has_order ? text.substr(0, colon) : text, dimension, names, {"quaternions"});
    if (columns.size() == 4 && !has_order) {
      return {{columns[0], columns[1], columns[2], columns[3]}, true};
    }
    require(columns.size() == 1 && columns[0] + 4 <= dimension,
            "the quaternion \"{}\" must be the first of four adjacent columns, as in 3 or 3:xyzw, "
            "or the four columns of w, x, y and z; there are {} columns",
            text, dimension);
    return make_adjacent_quaternion(columns[0], has_order ? text.substr(colon + 1) : "");
  }

  void assign_columns(std::span<const Index> columns) {
    for (const Index column : columns) {
      require(!is_assigned[column], "the rotation options name {} twice",
              format_columns({&column, 1}, names));
      is_assigned[column] = true;
    }
  }

  void add_quaternion(QuaternionColumns quaternion) {
    assign_columns(quaternion.columns);
    quaternions.push_back(std::move(quaternion));
  }

  void add_rotation_vector(const RotationVectorColumns& vector) {
    assign_columns(vector.columns);
    rotation_vectors.push_back(vector);
  }

  void declare_angles(std::string_view text, double turn, const OptionReference& option) {
    for (const Index column : parse_columns(text, dimension, names, option)) {
      assign_columns({&column, 1});
      angles.push_back({column, turn});
    }
  }

  void declare_vectors_and_angles(const RotationOptions& options) {
    for (const std::string& text : options.rotation_vectors) {
      std::vector<Index> columns = parse_columns(text, dimension, names, {"rotation_vectors"});
      if (columns.size() == 1) {
        columns = {columns[0], columns[0] + 1, columns[0] + 2};
      }
      require(columns.size() == 3 && columns[2] < dimension,
              "{} must be the first of three adjacent columns or a list of three, got \"{}\"; "
              "there are {} columns",
              OptionReference{"rotation_vectors"}, text, dimension);
      add_rotation_vector({{columns[0], columns[1], columns[2]}});
    }
    for (const std::string& text : options.degrees) {
      declare_angles(text, 360, {"degrees"});
    }
    for (const std::string& text : options.radians) {
      declare_angles(text, 2 * std::numbers::pi, {"radians"});
    }
    for (const std::string_view text : options.periods) {
      const std::size_t colon = text.rfind(':');
      const double period =
          colon == text.npos ? 0 : parse_number(text.substr(colon + 1)).value_or(0);
      require(std::isfinite(period) && period > 0,
              "{} must be COLUMNS:PERIOD with a period > 0, as in 2:4096, got \"{}\"",
              OptionReference{"periods"}, text);
      declare_angles(text.substr(0, colon), period, {"periods"});
    }
  }

  [[nodiscard]] bool is_unassigned(const auto& rotation) const {
    return std::ranges::all_of(rotation.columns, [&](Index column) {
      return column >= 0 && column < dimension && !is_assigned[column];
    });
  }

  // A subsample of the rows, or nothing unless about 95% of them have unit norm.
  [[nodiscard]] std::vector<Quaternion> collect_unit_samples(
      const QuaternionColumns& quaternion) const {
    std::vector<Quaternion> samples;
    std::size_t rejected_count = 0;
    for (const Trajectory& demonstration : demonstrations) {
      const Index stride = demonstration.length() / 64 + 1;
      for (Index row = 0; row < demonstration.length();) {
        const Quaternion value = load_quaternion(demonstration.values.row(row).data(), quaternion);
        const double norm = value.norm();
        row += norm > 0 ? stride : 1;
        if (std::abs(norm - 1) <= norm_tolerance) {
          samples.push_back(value);
        } else if (norm > 0 && ++rejected_count > 16 + samples.size() / 10) {
          return {};
        }
      }
    }
    samples.resize(20 * rejected_count > samples.size() ? 0 : samples.size());
    return samples;
  }

  // Looks for columns named like `column` with x, y and z instead of the w at `offset`.
  void detect_named_quaternion(Index column, std::size_t offset) {
    std::vector<std::string> expected_names(4, names[column]);
    for (Index component = 1; component < 4; ++component) {
      expected_names[component][offset] = static_cast<char>(names[column][offset] + component);
    }
    const std::string prefix = to_lower_case(expected_names[0].substr(0, offset));
    const std::string word = prefix.substr(0, prefix.find_last_not_of("_./ :") + 1);
    const bool is_explicit = offset + 1 == expected_names[0].size() &&
                             (word == "q" || word.ends_with("quat") ||
                              word.ends_with("quaternion") || word.ends_with("orientation"));
    // Adjacent columns have priority, since a position may have the same names.
    for (const QuaternionColumns& candidate :
         {make_adjacent_quaternion(column, "wxyz"), make_adjacent_quaternion(column - 3, "xyzw"),
          QuaternionColumns{{column, find_name(expected_names[1]), find_name(expected_names[2]),
                             find_name(expected_names[3])},
                            true}}) {
      if (is_unassigned(candidate) &&
          std::ranges::equal(candidate.columns, expected_names, {},
                             [&](Index index) { return names[index]; })) {
        const auto samples = collect_unit_samples(candidate);
        if (is_explicit || (!samples.empty() && compute_norm_error(samples) < 0.02)) {
          add_quaternion(candidate);
        }
      }
    }
  }

  void detect_named_quaternions() {
    for (Index column = 0; column < std::ssize(names); ++column) {
      for (std::size_t offset = 0; offset < names[column].size(); ++offset) {
        if (names[column][offset] == 'w' || names[column][offset] == 'W') {
          detect_named_quaternion(column, offset);
        }
      }
    }
  }

  void detect_adjacent_quaternions() {
    // Zero columns make overlapping windows fit equally well. The one that follows a position wins.
    std::vector<std::pair<double, Index>> candidates;
    for (Index first = 0; first + 4 <= dimension; ++first) {
      const auto samples = collect_unit_samples(make_adjacent_quaternion(first));
      const bool is_one_hot = std::ranges::all_of(samples, [](const Quaternion& sample) {
        return sample.maxCoeff() == 1 && sample.count() == 1;
      });
      const bool follows_position = first % 7 == 3;
      if (!samples.empty() && has_unit_norm_constraint(samples) &&
          (!is_one_hot || (follows_position && dimension == 7 &&
                           std::ranges::count(samples, samples[0]) == std::ssize(samples)))) {
        candidates.emplace_back(
            (compute_norm_error(samples) + 1e-12) * (follows_position ? 0.5 : 1), first);
      }
    }
    std::ranges::sort(candidates);
    for (const auto& [error, first] : candidates) {
      // Duplicate names have a numeric suffix, as in x.1, y.1, z.1, w, and still give the order.
      std::string initials;
      for (const std::string& name : names | std::views::drop(first) | std::views::take(4)) {
        initials += to_lower_case(name.substr(0, 1));
      }
      if (is_unassigned(make_adjacent_quaternion(first))) {
        add_quaternion(make_adjacent_quaternion(first, initials));
      }
    }
  }

  void detect_rotation_vectors(const ColumnBounds& bounds) {
    const Vector magnitudes = bounds.maximum.cwiseMax(-bounds.minimum);
    std::vector<std::pair<double, Index>> candidates;
    for (Index first = 0; first + 3 <= dimension; ++first) {
      // Only columns that can near half a turn, and stay below a full one, need a pass.
      const auto window = magnitudes.segment<3>(first);
      if (window.norm() > 0.75 * std::numbers::pi && window.maxCoeff() < 2 * std::numbers::pi &&
          (!names.empty() ||
           (bounds.maximum - bounds.minimum).segment<3>(first).norm() > std::numbers::pi)) {
        if (const auto score = score_rotation_vector(demonstrations, first, names)) {
          candidates.emplace_back(*score, first);
        }
      }
    }
    std::ranges::sort(candidates);
    for (const auto& [score, first] : candidates) {
      if (const RotationVectorColumns vector{{first, first + 1, first + 2}};
          is_unassigned(vector)) {
        add_rotation_vector(vector);
      }
    }
  }

  void detect_angles(const ColumnBounds& bounds) {
    const auto& [minimum, maximum] = bounds;
    for (Index column = 0; column < dimension; ++column) {
      if (!is_assigned[column]) {
        if (const auto turn =
                detect_angle_period(demonstrations, column, names.empty() ? "" : names[column],
                                    minimum[column], maximum[column])) {
          angles.push_back({column, *turn});
        }
      }
    }
  }
};

}  // namespace

Chart detect_rotations(std::span<const Trajectory> demonstrations, Index dimension,
                       std::span<const std::string> names, const RotationOptions& options,
                       std::span<const Index> discrete_columns) {
  RotationDetector detector{demonstrations, dimension, names};
  std::string order;
  for (const std::string& text : options.quaternions) {
    if (is_component_order(text)) {
      require(order.empty() || order == text, "{} has both wxyz and xyzw",
              OptionReference{"quaternions"});
      order = text;
    } else {
      detector.add_quaternion(detector.parse_quaternion(text));
    }
  }
  detector.declare_vectors_and_angles(options);
  for (const std::string& text : options.plain) {
    if (text != "*") {
      detector.assign_columns(parse_columns(text, dimension, names, {"plain"}));
    }
  }
  if (!std::ranges::contains(options.plain, "*")) {
    detector.detect_named_quaternions();
    detector.detect_adjacent_quaternions();
    for (const Index column : discrete_columns) {
      detector.is_assigned[column] = true;
    }
    const ColumnBounds bounds = compute_column_bounds(demonstrations);
    detector.detect_rotation_vectors(bounds);
    detector.detect_angles(bounds);
  }
  if (!order.empty()) {
    require(!detector.quaternions.empty(),
            "the order {} is set, but no four columns were detected as a unit quaternion; declare "
            "the first of them, as in {}",
            order, OptionReference{"quaternions", format_text("3:{}", order)});
    for (QuaternionColumns& quaternion : detector.quaternions) {
      if (!quaternion.ordered) {
        quaternion = make_adjacent_quaternion(quaternion.columns[0], order);
      }
    }
  }
  if (detector.quaternions.empty() && detector.angles.empty() &&
      detector.rotation_vectors.empty()) {
    return {};
  }
  std::ranges::sort(detector.quaternions, {}, [](const auto& item) { return item.columns[0]; });
  std::ranges::sort(detector.angles, {}, &AngleColumn::column);
  return {dimension, std::move(detector.quaternions), std::move(detector.angles),
          std::move(detector.rotation_vectors)};
}

}  // namespace kinema::internal
