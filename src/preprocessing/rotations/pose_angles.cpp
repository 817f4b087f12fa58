#include <algorithm>
#include <array>
#include <cctype>
#include <cmath>
#include <numbers>
#include <ranges>

#include "kinema/core/text.hpp"
#include "preprocessing/rotations/rotation_detection.hpp"

namespace kinema::internal {
namespace {

struct PoseAngle {
  Index column;
  std::string unit;  // "deg", "rad" or empty.
};

std::string extract_letters(std::string_view name) {
  std::string letters = to_lower_case(name);
  std::erase_if(letters, [](unsigned char letter) { return std::isalnum(letter) == 0; });
  return letters;
}

// `names` have only letters and digits. An angle such as `tool_yaw` belongs to a pose if `tool_x`
// and `tool_y` exist, which a joint such as `wrist_roll` lacks. A heading needs no position.
std::optional<PoseAngle> parse_pose_angle(std::span<const std::string> names, Index column) {
  constexpr std::array<std::string_view, 6> words{"heading", "yaw",   "roll",
                                                  "pitch",   "theta", "azimuth"};
  const std::string& name = names[column];
  for (const std::string_view word : words) {
    const std::size_t offset = name.rfind(word);
    if (offset == name.npos) {
      continue;
    }
    const std::string prefix = name.substr(0, offset);
    const std::string unit = name.substr(offset + word.size());
    const auto has_axis = [&](const char* axis) {
      return std::ranges::any_of(std::array{"", "m", "cm", "mm"}, [&](const char* length_unit) {
        return std::ranges::contains(names, prefix + axis + length_unit);
      });
    };
    if ((std::string_view("degrees").starts_with(unit) ||
         std::string_view("radians").starts_with(unit)) &&
        (word == "heading" || (has_axis("x") && has_axis("y")))) {
      return PoseAngle{column, unit.substr(0, 3)};
    }
  }
  return std::nullopt;
}

// `magnitude` is the largest of all the pose's angles. Small values fit either unit, so radians
// need a suffix.
std::optional<double> infer_turn(const PoseAngle& angle, double magnitude) {
  constexpr double radians_per_turn = 2 * std::numbers::pi;
  if (angle.unit == "deg" ||
      (angle.unit.empty() && magnitude > 2 * radians_per_turn && magnitude <= 360)) {
    return 360;
  }
  if (angle.unit == "rad") {
    return radians_per_turn;
  }
  return std::nullopt;
}

}  // namespace

void add_pose_angles(PreprocessedData& data, const RotationOptions& options) {
  const std::vector names(std::from_range, data.names | std::views::transform(extract_letters));
  std::vector<PoseAngle> candidates;
  for (Index column = 0; column < std::ssize(names); ++column) {
    if (const auto angle = parse_pose_angle(names, column)) {
      candidates.push_back(*angle);
    }
  }
  if (candidates.empty() || std::ranges::contains(options.plain, "*")) {
    return;
  }
  std::vector<Index> excluded = data.chart.list_rotation_columns();
  excluded.append_range(data.timeline.discrete_columns |
                        std::views::transform(&DiscreteColumn::column));
  for (const std::string& text : options.plain) {
    excluded.append_range(parse_columns(text, std::ssize(names), data.names, {"plain"}));
  }
  const auto [minima, maxima] = compute_column_bounds(data.demonstrations());
  double magnitude = 0;
  for (const PoseAngle& angle : candidates) {
    magnitude = std::max({magnitude, -minima[angle.column], maxima[angle.column]});
  }
  std::vector<AngleColumn> angles = data.chart.angles();
  for (const PoseAngle& angle : candidates) {
    // A pitch is within a quarter turn, so it only shows the unit.
    if (const auto turn = infer_turn(angle, magnitude);
        turn && !names[angle.column].contains("pitch") &&
        !std::ranges::contains(excluded, angle.column)) {
      angles.push_back({angle.column, *turn});
    }
  }
  if (angles.size() > data.chart.angles().size()) {
    std::ranges::sort(angles, {}, &AngleColumn::column);
    data.chart = Chart(std::ssize(names), data.chart.quaternions(), std::move(angles),
                       data.chart.rotation_vectors());
  }
}

}  // namespace kinema::internal
