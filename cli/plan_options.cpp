#include "plan_options.hpp"

#include "kinema/core/require.hpp"
#include "kinema/core/text.hpp"

namespace kinema::cli {

std::vector<Option> PlanArguments::declare_options() {
  std::vector<Option> options{
      {OptionName("--via", "via_points"), "TIME:VALUES[:VARIANCE]", &via_positions,
       "A position to pass through"},
      {"--via-velocity", "TIME:VALUES[:VARIANCE]", &via_velocities,
       "A velocity to pass with, in units per second"},
      {"--free-ends", "", &free_ends,
       "Only condition: a via-point may then move the ends and the events"},
      {OptionName("--obstacle", "obstacles"), "CENTRE:RADIUS", &obstacles, "A sphere to avoid"},
      {"--without-obstacles", "", &without_obstacles, "Drop the obstacles that the model stores"},
      {"--without-limits", "", &without_limits, "Drop the limits that the model stores"},
      {"--context", "V1,V2,...", &context, "A new value of the context that was learned"},
      {OptionName("--frame", "frames"), "X,Y,Z[,QW,QX,QY,QZ]", &frames,
       "An object's new pose, or its homogeneous matrix; once for each frame that was learned"},
      {"--duration", "S", &duration,
       "Seconds for the motion or one cycle, or shortest (default: as demonstrated)"},
      {"--reshape", "", &reshape, "Let --duration shortest change the path between via-points"},
      {"--vary-pace", "", &vary_pace,
       "Let --duration shortest vary the pace along the path, from rest to rest"},
      {"--phase", "SHAPE", &phase, "Retime it: linear, exponential[:DECAY] or FRACTION:PHASE,..."}};
  options.insert_range(
      std::ranges::find(options, "--reshape",
                        [](const Option& option) { return option.name.long_spelling; }),
      limits.declare_options());
  return options;
}

MotionRequest parse_request(const ProMP& model, const Limits& limits,
                            const PlanArguments& arguments) {
  const std::vector<std::string> names = make_column_names(model.names(), model.dimension());
  MotionRequest request{.context = arguments.context.transform(parse_context),
                        .phase = arguments.phase.transform(parse_phase),
                        .free_ends = arguments.free_ends,
                        .limits = limits,
                        .reshape = arguments.reshape,
                        .vary_pace = arguments.vary_pace};
  request.frames = parse_frames(arguments.frames);
  request.obstacles = parse_obstacles(model, arguments);
  double duration = model.duration();
  if (arguments.is_shortest()) {
    request.duration = ShortestDuration{};
  } else if (arguments.duration) {
    request.duration = duration = parse_duration(*arguments.duration);
  }
  std::vector<Event> events;  // At their times in the requested duration and phase.
  if (!model.events().empty()) {
    const ProMP timed = without_limits(model).with_duration(duration);
    events = (request.phase ? timed.with_phase(*request.phase) : timed).events();
  }
  const auto append_via_points = [&](const std::vector<std::string>& texts, Derivative derivative) {
    for (const std::string& text : texts) {
      const ViaPoint& via = request.via_points.emplace_back(
          parse_via_point(text, derivative, duration, names, events));
      const std::string_view time = trim(split(text, ':').front());
      require(!arguments.is_shortest() || via.time == 0 || time == "end" || time.ends_with('%') ||
                  time.starts_with("event"),
              "the via-point \"{}\": with --duration shortest, its time must be start, end, an "
              "event or a "
              "percentage",
              text);
    }
  };
  append_via_points(arguments.via_positions, Derivative::position);
  append_via_points(arguments.via_velocities, Derivative::velocity);
  return request;
}

DMP adapt_dmp(const DMP& model, const Limits& limits, const PlanArguments& arguments) {
  const auto reject_option = [](bool is_set, std::string_view option) {
    require(!is_set, "{} needs a ProMP, and this model is a DMP", option);
  };
  reject_option(!arguments.via_velocities.empty(), "--via-velocity");
  reject_option(arguments.free_ends, "--free-ends");
  reject_option(arguments.context.has_value(), "--context");
  reject_option(!arguments.frames.empty(), "--frame");
  reject_option(arguments.phase.has_value(), "--phase");
  const Retiming retiming = select_retiming(arguments.reshape, arguments.vary_pace);
  require(arguments.is_shortest() || retiming == Retiming::keep_path,
          "--reshape and --vary-pace require --duration shortest");
  const bool has_seconds = arguments.duration && !arguments.is_shortest();
  DMP adapted = apply_endpoints(
      has_seconds ? model.with_duration(parse_duration(*arguments.duration)) : model,
      arguments.via_positions);
  if (arguments.is_shortest()) {
    adapted = adapted.with_duration(find_shortest_duration(adapted, limits, retiming));
  }
  if (!limits.empty()) {
    write_correction_notes(find_limit_violations(adapted, limits), model.names());
    adapted = enforce_limits(adapted, limits);
  }
  const double seconds =
      find_min_rollout_duration(adapted, limits, parse_obstacles(model, arguments));
  if (seconds > adapted.duration()) {
    require(arguments.is_shortest(),
            "obstacle avoidance exceeds the limits in {:.6g} s: use --duration shortest, or widen "
            "the limits",
            adapted.duration());
    adapted = adapted.with_duration(seconds);
  }
  return adapted;
}

}  // namespace kinema::cli
