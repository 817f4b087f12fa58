#include "kinema/planning/limits_file.hpp"

#include <tinyxml2.h>
#include <yaml-cpp/yaml.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <map>
#include <numbers>
#include <set>

#include "kinema/core/require.hpp"
#include "kinema/core/text.hpp"
#include "kinema/io/files.hpp"
#include "planning/limits/joint_units.hpp"

namespace kinema {
namespace {

constexpr std::size_t max_limits_file_bytes = 16 << 20;

// Indices into `JointLimits::bounds`.
enum BoundIndex { min_bound, max_bound, velocity_bound, acceleration_bound, jerk_bound };

// The keys of a joint in MoveIt's and ros2_control's files. The last five bound no motion.
constexpr auto joint_keys = std::to_array<std::string_view>({"has_position_limits",
                                                             "min_position",
                                                             "max_position",
                                                             "has_velocity_limits",
                                                             "max_velocity",
                                                             "has_acceleration_limits",
                                                             "max_acceleration",
                                                             "has_deceleration_limits",
                                                             "max_deceleration",
                                                             "has_jerk_limits",
                                                             "max_jerk",
                                                             "has_soft_limits",
                                                             "soft_lower_limit",
                                                             "soft_upper_limit",
                                                             "limit",
                                                             "has_effort_limits",
                                                             "max_effort",
                                                             "angle_wraparound",
                                                             "k_position",
                                                             "k_velocity"});
// The keys under `limit`, which are the attributes of a URDF's <limit>, in the order of the bounds.
constexpr auto limit_keys = std::to_array<std::string_view>(
    {"lower", "upper", "velocity", "acceleration", "jerk", "effort"});

using JointTable = std::map<std::string, JointLimits>;

// "robot.urdf, line 12"
std::string format_line(const std::filesystem::path& path, int line) {
  return format_text("{}, line {}", path.string(), line);
}

void reject_substitution(std::string_view text, std::string_view location) {
  require(!text.starts_with("xacro:") && !text.contains("${") && !text.contains("$("),
          "{}: \"{}\" is unexpanded xacro; run `xacro FILE` and read its output", location, text);
}

double parse_bound(std::string_view text, std::string_view name, std::string_view location) {
  reject_substitution(text, location);
  const std::optional<double> value = parse_number(trim(text));
  require(value && !std::isnan(*value), "{}: {} must be a number, got \"{}\"", location, name,
          text);
  return *value;
}

class UrdfReader {
 public:
  UrdfReader(const std::filesystem::path& path, JointTable& joints, JointUnits units)
      : path_(path), joints_(joints), units_(units) {}

  void read(const std::string& text) {
    tinyxml2::XMLDocument document;
    document.Parse(text.data(), text.size());
    const Element* robot = document.RootElement();
    require(!document.Error() && robot != nullptr, "{}: invalid XML ({})",
            format_line(path_, std::max(document.ErrorLineNum(), 1)),
            document.Error() ? document.ErrorName() : "no root element");
    require(robot->Name() == std::string_view("robot"),
            "{}: the root element is <{}>, expected the <robot> of a URDF", locate(*robot),
            robot->Name());
    std::set<std::string> names;
    for (const Element* child = robot->FirstChildElement(); child != nullptr;
         child = child->NextSiblingElement()) {
      reject_substitution(child->Name(), locate(*child));
      if (child->Name() == std::string_view("joint")) {
        const std::string name = get_attribute(*child, "name");
        require(names.insert(name).second, "{}: joint {} is defined twice", locate(*child), name);
        read_joint(*child, name);
      }
    }
  }

 private:
  using Element = tinyxml2::XMLElement;

  [[nodiscard]] std::string locate(const Element& element) const {
    return format_line(path_, element.GetLineNum());
  }

  [[nodiscard]] std::string get_attribute(const Element& element, const char* name) const {
    const char* text = element.Attribute(name);
    require(text != nullptr && *text != 0, "{}: <{}> has no {}", locate(element), element.Name(),
            name);
    reject_substitution(text, locate(element));
    return text;
  }

  [[nodiscard]] double get_number(const Element* element, const char* name,
                                  double default_value = JointLimits::unspecified) const {
    return element == nullptr || element->Attribute(name) == nullptr
               ? default_value
               : parse_bound(element->Attribute(name), name, locate(*element));
  }

  // As in MoveIt, the sign is ignored, and zero means that an exporter had no value.
  [[nodiscard]] double get_magnitude(const Element* limit, const char* name) const {
    const double value = std::abs(get_number(limit, name));
    return value > 0 ? value : JointLimits::unspecified;
  }

  void read_joint(const Element& joint, const std::string& name) {
    const std::string type = get_attribute(joint, "type");
    if (type == "fixed" || type == "floating" || type == "planar") {
      return;
    }
    require(type == "revolute" || type == "prismatic" || type == "continuous",
            "{}: joint {} has the unknown type \"{}\"", locate(joint), name, type);
    for (const Element* child = joint.FirstChildElement(); child != nullptr;
         child = child->NextSiblingElement()) {
      reject_substitution(child->Name(), locate(*child));
    }
    const Element* limit = joint.FirstChildElement("limit");
    JointLimits& result = joints_[name] = {name};
    auto& bounds = result.bounds;
    double lower = -std::numbers::pi;
    double upper = std::numbers::pi;
    if (type != "continuous") {
      require(limit != nullptr && limit->Attribute("velocity") != nullptr,
              "{}: the {} joint {} needs a <limit> with a velocity", locate(joint), type, name);
      const Element* safety = joint.FirstChildElement("safety_controller");
      lower = get_number(limit, "lower", 0);
      upper = get_number(limit, "upper", 0);
      bounds[min_bound] = std::fmax(lower, get_number(safety, "soft_lower_limit"));
      bounds[max_bound] = std::fmin(upper, get_number(safety, "soft_upper_limit"));
    }
    internal::set_joint_units(result, units_, type == "prismatic", lower, upper);
    bounds[velocity_bound] = get_magnitude(limit, "velocity");
    bounds[acceleration_bound] =
        std::fmin(get_magnitude(limit, "acceleration"), get_magnitude(limit, "deceleration"));
    bounds[jerk_bound] = get_magnitude(limit, "jerk");
  }

  const std::filesystem::path& path_;
  JointTable& joints_;
  JointUnits units_;
};

class YamlLimitsReader {
 public:
  YamlLimitsReader(const std::filesystem::path& path, JointTable& joints, bool has_urdf)
      : path_(path), joints_(joints), has_urdf_(has_urdf) {}

  void read(const std::string& text) try {
    for (const YAML::Node& document : YAML::LoadAll(text)) {
      search_sections(document, 0);
    }
    require(has_section_, "{} is neither a URDF nor YAML with a joint_limits section",
            path_.string());
  } catch (const YAML::Exception& error) {
    fail("{}: invalid YAML ({})", format_line(path_, error.mark.line + 1), error.msg);
  }

 private:
  using Entries = std::map<std::string, YAML::Node>;

  [[nodiscard]] std::string locate(const YAML::Node& node) const {
    return format_line(path_, node.Mark().line + 1);
  }

  // Aliases can make a small file expand without bound.
  void count_visit(int depth) {
    require(++visit_count_ <= 1'000'000 && depth <= 64,
            "{} is nested too deeply or expands to too many entries", path_.string());
  }

  // A mapping's entries, with those of its merge keys, which yaml-cpp does not resolve.
  Entries list_entries(const YAML::Node& mapping, int depth) {
    count_visit(depth);
    Entries entries;
    for (const auto& item : mapping) {
      count_visit(depth);
      if (mapping.IsSequence()) {
        entries.merge(list_entries(item, depth + 1));
      } else {
        require(entries.emplace(item.first.Scalar(), item.second).second, "{}: {} is given twice",
                locate(item.first), item.first.Scalar());
      }
    }
    if (const auto merged = entries.extract("<<")) {
      entries.merge(list_entries(merged.mapped(), depth + 1));
    }
    return entries;
  }

  // ROS 2 parameter files nest the section under node names and `ros__parameters`.
  void search_sections(const YAML::Node& node, int depth) {
    for (const auto& [key, value] : node.IsMap() ? list_entries(node, depth) : Entries()) {
      if (key == "joint_limits" && value.IsMap()) {
        has_section_ = true;
        for (const auto& [name, joint] : list_entries(value, depth)) {
          read_joint(name, joint);
        }
      } else {
        search_sections(value, depth + 1);
      }
    }
  }

  [[nodiscard]] double get_number(const Entries& entries, const std::string& key) const {
    const auto entry = entries.find(key);
    if (entry == entries.end()) {
      return JointLimits::unspecified;
    }
    const YAML::Node& node = entry->second;
    // These tags are xacro's, and Universal Robots' files use them.
    const std::string& tag = node.Tag();
    require(tag.size() <= 1 || !tag.starts_with('!') || tag == "!degrees" || tag == "!radians",
            "{}: {} has the unknown unit {}", locate(node), key, tag);
    double value = 0;
    if (!YAML::convert<double>::decode(node, value) || std::isnan(value)) {
      value = parse_bound(node.Scalar(), key, locate(node));
    }
    return tag == "!degrees" ? value * std::numbers::pi / 180 : value;
  }

  [[nodiscard]] std::optional<bool> get_flag(const Entries& entries, const std::string& key) const {
    const auto entry = entries.find(key);
    if (entry == entries.end()) {
      return std::nullopt;
    }
    bool value = false;
    require(YAML::convert<bool>::decode(entry->second, value),
            "{}: {} must be true or false, got \"{}\"", locate(entry->second), key,
            entry->second.Scalar());
    return value;
  }

  Entries list_known_entries(const YAML::Node& mapping, const std::string& joint_name,
                             std::span<const std::string_view> keys) {
    require(mapping.IsMap() && !joint_name.empty(), "{}: joint {} must hold keys such as {}",
            locate(mapping), joint_name, keys[1]);
    Entries entries = list_entries(mapping, 0);
    for (const auto& [key, value] : entries) {
      if (!std::ranges::contains(keys, key)) {
        fail("{}: joint {} has the unknown key {}; expected one of {}", locate(value), joint_name,
             key, join(std::vector<std::string>(keys.begin(), keys.end())));
      }
    }
    return entries;
  }

  // Applies the limits that only narrow the others.
  void read_narrowing_limits(const Entries& entries, const YAML::Node& node,
                             JointLimits& joint) const {
    const auto get_value = [&](const std::string& flag, const std::string& key) {
      const std::optional<bool> is_enabled = get_flag(entries, flag);
      require(is_enabled != true || entries.contains(key), "{}: joint {} has {}: true, but no {}",
              locate(node), joint.name, flag, key);
      return is_enabled == false ? JointLimits::unspecified : get_number(entries, key);
    };
    auto& bounds = joint.bounds;
    bounds[min_bound] =
        std::fmax(bounds[min_bound], get_value("has_soft_limits", "soft_lower_limit"));
    bounds[max_bound] =
        std::fmin(bounds[max_bound], get_value("has_soft_limits", "soft_upper_limit"));
    bounds[acceleration_bound] =
        std::fmin(bounds[acceleration_bound],
                  std::abs(get_value("has_deceleration_limits", "max_deceleration")));
  }

  void read_joint(const std::string& name, const YAML::Node& node) {
    if (name.ends_with("_scaling_factor")) {
      return;
    }
    reject_substitution(name, locate(node));
    const Entries entries = list_known_entries(node, name, joint_keys);
    const Entries limit = entries.contains("limit")
                              ? list_known_entries(entries.at("limit"), name, limit_keys)
                              : Entries();
    require(!has_urdf_ || joints_.contains(name),
            "{}: joint {} is not a movable joint of the URDF: correct its name or remove it",
            locate(node), name);
    JointLimits& joint = joints_.try_emplace(name, name).first->second;
    auto& bounds = joint.bounds;
    for (Index index = 0; index < std::ssize(bounds); ++index) {
      const std::string key = bound_names[index];
      const std::string flag = format_text("has_{}_limits", key.substr(4));
      const std::optional<bool> is_enabled = get_flag(entries, flag);
      const std::string limit_key(limit_keys[index]);
      require(!entries.contains(key) || !limit.contains(limit_key),
              "{}: joint {} has both {} and limit.{}", locate(node), name, key, limit_key);
      const double value = is_enabled == false
                               ? JointLimits::unspecified
                               : std::fmin(get_number(entries, key), get_number(limit, limit_key));
      if (is_enabled == false || !std::isnan(value)) {
        bounds[index] = value;
      }
      require(is_enabled != true || !std::isnan(bounds[index]),
              "{}: joint {} has {}: true, but neither this file nor a URDF gives its {}",
              locate(node), name, flag, key);
    }
    read_narrowing_limits(entries, node, joint);
  }

  const std::filesystem::path& path_;
  JointTable& joints_;
  bool has_urdf_;
  bool has_section_ = false;
  Index visit_count_ = 0;
};

}  // namespace

Limits read_limits(std::span<const std::filesystem::path> paths, JointUnits units) {
  require(!paths.empty(), "at least one URDF or joint_limits.yaml is needed");
  JointTable joints;
  std::vector<std::pair<std::filesystem::path, std::string>> yaml_files;
  for (const std::filesystem::path& path : paths) {
    std::string text = read_file(path, max_limits_file_bytes);
    const std::size_t start = text.find_first_not_of(" \t\r\n\xEF\xBB\xBF");
    if (start != std::string::npos && text[start] == '<') {
      UrdfReader(path, joints, units).read(text);
    } else {
      yaml_files.emplace_back(path, std::move(text));
    }
  }
  const bool has_urdf = !joints.empty();
  require(has_urdf || units == JointUnits::radians,
          "{} needs a URDF, which has the joints' types and ranges",
          OptionReference{"joint_units"});
  for (const auto& [path, text] : yaml_files) {
    YamlLimitsReader(path, joints, has_urdf).read(text);
  }
  require(!joints.empty(), "{} has no movable joint", paths.front().string());
  Limits limits;
  for (auto& [name, joint] : joints) {
    internal::convert_bounds(joint);
    limits.joints.push_back(std::move(joint));
  }
  return limits;
}

Limits read_limits(const std::filesystem::path& path, JointUnits units) {
  return read_limits(std::span(&path, 1), units);
}

}  // namespace kinema
