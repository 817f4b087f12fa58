#include <algorithm>
#include <array>
#include <memory>

#include "command.hpp"
#include "console.hpp"
#include "kinema/core/require.hpp"
#include "kinema/core/text.hpp"
#include "kinema/io/any_model.hpp"
#include "kinema/io/table_file.hpp"
#include "kinema/planning/joint_trajectory.hpp"
#include "kinema/planning/limit_enforcement.hpp"
#include "kinema/planning/motion_plan.hpp"
#include "notation.hpp"
#include "output.hpp"
#include "plan_options.hpp"

namespace kinema::cli {
namespace {

struct GenerateArguments {
  std::filesystem::path model;
  std::filesystem::path output;
  PlanArguments plan;
  std::optional<double> cycles;
  double rate = 100;
  std::optional<Index> samples;
  std::uint64_t seed = 0;
  bool velocities = false;
  bool accelerations = false;
  bool deviations = false;
  std::optional<std::string> format;
  std::optional<std::string> joints;

  [[nodiscard]] bool is_joint_trajectory() const {
    const std::string extension = to_lower_case(output.extension().string());
    return format ? format == "joint-trajectory" : extension == ".yaml" || extension == ".yml";
  }
};

// One column for each dimension, with a matrix for each motion.
struct ColumnGroup {
  std::string suffix;
  std::vector<Matrix> motions;
};

DMP adapt_model(const DMP& model, const Limits& limits, const GenerateArguments& arguments) {
  require(!arguments.samples && !arguments.deviations, "{} needs a ProMP, and this model is a DMP",
          arguments.samples ? "--samples" : "--std");
  return adapt_dmp(model, limits, arguments.plan);
}

ProMP adapt_model(const std::derived_from<ProMP> auto& model, const Limits& limits,
                  const GenerateArguments& arguments) {
  MotionPlan plan = plan_motion(drop_stored_requirements(model, arguments.plan),
                                parse_request(model, limits, arguments.plan));
  write_correction_notes(plan.corrected_violations, model.names());
  for (const std::string& warning : plan.warnings) {
    write_note("warning: " + warning);
  }
  return std::move(plan.model);
}

std::vector<Matrix> evaluate_motions(const ProMP& model, const Vector& times, Derivative derivative,
                                     const GenerateArguments& arguments) {
  return arguments.samples ? model.sample(times, *arguments.samples, arguments.seed, derivative)
                           : std::vector{model.mean(times, derivative)};
}

std::vector<Matrix> evaluate_motions(const DMP& model, const Vector& times, Derivative derivative,
                                     const GenerateArguments& arguments) {
  return {model.rollout(times, derivative, parse_obstacles(model, arguments.plan))};
}

template <typename Model>
NumericTable make_table(const Model& model, const Vector& times,
                        const GenerateArguments& arguments) {
  std::vector<ColumnGroup> groups;
  const auto add_group = [&](bool is_requested, std::string suffix, Derivative derivative) {
    if (is_requested) {
      groups.push_back({std::move(suffix), evaluate_motions(model, times, derivative, arguments)});
    }
  };
  add_group(true, "", Derivative::position);
  add_group(arguments.velocities, "_velocity", Derivative::velocity);
  add_group(arguments.accelerations, "_acceleration", Derivative::acceleration);
  if constexpr (std::is_same_v<Model, ProMP>) {
    if (arguments.deviations) {
      groups.push_back({"_std", {model.std(times)}});
    }
  }

  const Index motion_count = std::ssize(groups.front().motions);
  NumericTable table{{std::string(choose_time_header(times))}, {}};
  for (const ColumnGroup& group : groups) {
    for (const std::string& name : make_column_names(model.names(), model.dimension())) {
      table.names.push_back(name + group.suffix);
    }
  }
  if (motion_count > 1) {
    table.names.emplace_back("sample");
  }
  table.values.resize(motion_count * times.size(), std::ssize(table.names));
  for (Index motion = 0; motion < motion_count; ++motion) {
    auto rows = table.values.middleRows(motion * times.size(), times.size());
    rows.col(0) = times;
    Index column = 1;
    for (const ColumnGroup& group : groups) {
      rows.middleCols(column, model.dimension()) = group.motions[motion];
      column += model.dimension();
    }
    rows.rightCols(rows.cols() - column).setConstant(static_cast<double>(motion));
  }
  return table;
}

template <typename Model>
JointTrajectory make_message(const Model& model, const Vector& times, const Limits& limits,
                             const GenerateArguments& arguments) {
  require_exportable(model.chart(), model.names(), model.parameters().phase);
  std::vector<std::string> joints;
  if (arguments.joints) {
    for (const std::string_view name : split(*arguments.joints, ',')) {
      joints.emplace_back(trim(name));
    }
  }
  // The library adds the points that the controller's interpolation needs. It takes one cycle of a
  // model, without a DMP's obstacles.
  if (!arguments.cycles && (std::is_same_v<Model, ProMP> || arguments.plan.obstacles.empty())) {
    if (!arguments.samples) {
      return make_joint_trajectory(model, arguments.rate, joints, limits);
    }
    if constexpr (std::is_same_v<Model, ProMP>) {
      JointTrajectory message;
      for_each_limited_sample(model, {}, 1, arguments.seed, [&](const ProMP& sample) {
        message = make_joint_trajectory(sample, arguments.rate, joints, limits);
      });
      return message;
    }
  }
  const auto evaluate = [&](Derivative derivative) {
    return Matrix(std::move(evaluate_motions(model, times, derivative, arguments).front()));
  };
  const Limits* units = &limits;
  if constexpr (std::is_same_v<Model, ProMP>) {
    units = limits.joints.empty() ? &model.parameters().limits : units;
  }
  return make_joint_trajectory({times, evaluate(Derivative::position), model.names()},
                               evaluate(Derivative::velocity), evaluate(Derivative::acceleration),
                               joints, *units);
}

template <typename Model>
void write_motion(const Model& learned, const GenerateArguments& arguments) {
  const Limits limits =
      arguments.plan.limits.parse(learned.chart(), learned.names(), learned.dimension());
  const auto model = adapt_model(learned, limits, arguments);
  if (arguments.plan.is_shortest()) {
    write_note(format_text("the shortest duration is {:.6g} s", model.duration()));
  }
  require(model.is_cyclic() || !arguments.cycles,
          "--cycles needs a model that was learned with --cyclic");
  const double cycles = arguments.cycles.value_or(1);
  require(cycles > 0, "--cycles must be positive, got {}", cycles);
  const double seconds = cycles * model.duration();
  const std::array has_group{true, arguments.velocities || arguments.is_joint_trajectory(),
                             arguments.accelerations || arguments.is_joint_trajectory(),
                             arguments.deviations};
  const Index column_count = 1 + std::ranges::count(has_group, true) * model.dimension();
  const double cell_count = (seconds * arguments.rate + 2) *
                            static_cast<double>(arguments.samples.value_or(1)) *
                            static_cast<double>(column_count);
  require(
      cell_count <= max_output_cells,
      "the output would hold {:.3g} numbers, and the limit is {:.3g}: lower --rate, --duration, "
      "--cycles or --samples",
      cell_count, max_output_cells);
  const Vector times = make_sample_times(seconds, arguments.rate);
  write_result(arguments.is_joint_trajectory()
                   ? format_joint_trajectory(make_message(model, times, limits, arguments))
                   : format_table(make_table(model, times, arguments),
                                  choose_table_format(arguments.output)),
               arguments.output);
}

void run_generate(const GenerateArguments& arguments) {
  const Index motion_count = arguments.samples.value_or(1);
  require(arguments.rate > 0, "--rate must be positive, got {}", arguments.rate);
  require(motion_count > 0, "--samples must be >= 1, got {}", motion_count);
  require(!(arguments.samples && arguments.deviations),
          "--std describes the mean motion, so it cannot go with --samples");
  require(arguments.format.value_or("table") == "table" || arguments.is_joint_trajectory(),
          "--format must be table or joint-trajectory, got \"{}\"", arguments.format.value_or(""));
  require(arguments.is_joint_trajectory() || !arguments.joints,
          "--joints needs --format joint-trajectory");
  require(!arguments.is_joint_trajectory() || (motion_count == 1 && !arguments.deviations),
          "a JointTrajectory is one motion, so it cannot go with --std or with several --samples");
  const auto model = load<AnyModel>(arguments.model);
  if (const auto* dmp = std::get_if<DMP>(&model)) {
    write_motion(*dmp, arguments);
  } else if (const auto* mixture = std::get_if<ProMPMixture>(&model)) {
    write_motion(*mixture, arguments);
  } else if (const auto* promp = std::get_if<ProMP>(&model)) {
    write_motion(*promp, arguments);
  } else {
    fail("{} holds a model of kind {}, where promp or dmp is needed", arguments.model.string(),
         get_model_kind(model));
  }
}

}  // namespace

Command make_generate_command() {
  const auto arguments = std::make_shared<GenerateArguments>();
  Command command{
      "generate",
      "Generate a motion from a learned primitive",
      "  kinema generate reach.json --via end:0.4,-0.1,0.3 --via-velocity end:0,0,0 -o reach.csv\n"
      "  kinema generate reach.json --max-velocity 0.5 --max-acceleration 2 --duration shortest\n"
      "  kinema generate reach.json --via 50%:z=0.5:1e-4 --duration 3 --samples 10",
      {{"MODEL", "", &arguments->model, "A model that kinema learn wrote", true},
       {"--cycles", "N", &arguments->cycles, "Cycles of a cyclic model to write (default: 1)"},
       {"--rate", "HZ", &arguments->rate, "Rows per second"},
       {"--samples", "N", &arguments->samples, "Draw N random motions instead of the mean"},
       {"--seed", "N", &arguments->seed, "The seed of the samples"},
       {"--velocities", "", &arguments->velocities, "Also write velocities"},
       {"--accelerations", "", &arguments->accelerations, "Also write accelerations"},
       {"--std", "", &arguments->deviations, "Also write the positions' standard deviations"},
       {"--format", "NAME", &arguments->format,
        "table, or joint-trajectory for a ROS 2 message (default: that for a .yaml output)"},
       {"--joints", "NAME,...", &arguments->joints,
        "The joints of a joint-trajectory (default: all columns)"},
       {"-o,--output", "FILE", &arguments->output,
        "The file; a table's can be .csv, .tsv, .npy or .json (default: standard output)"}},
      [arguments] { run_generate(*arguments); },
      std::string(plan_notes)};
  command.options.insert_range(command.options.begin() + 1, arguments->plan.declare_options());
  return command;
}

}  // namespace kinema::cli
