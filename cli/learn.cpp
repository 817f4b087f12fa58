#include <algorithm>
#include <functional>
#include <memory>
#include <ranges>
#include <utility>
#include <variant>

#include "command.hpp"
#include "kinema/core/require.hpp"
#include "kinema/core/text.hpp"
#include "kinema/io/any_model.hpp"
#include "kinema/io/dmp_file.hpp"
#include "kinema/io/object_frames.hpp"
#include "kinema/io/promp_file.hpp"
#include "kinema/io/skill_library_file.hpp"
#include "kinema/preprocessing/event_mismatches.hpp"
#include "kinema/primitives/continuation.hpp"
#include "notation.hpp"
#include "output.hpp"
#include "recordings.hpp"

namespace kinema::cli {
namespace {

struct LearnArguments {
  std::vector<std::filesystem::path> demonstrations;
  std::filesystem::path output;
  std::vector<std::string> contexts;
  std::filesystem::path frames;
  ReadOptions reading;
  FitOptions fitting;
  std::string phase = "linear";
  std::optional<std::string> rest;
  std::string model = "promp";
  std::filesystem::path continued_model;
  // For each option that `--continue` takes from the model, a check that it was not given.
  std::vector<std::function<void()>> continuation_checks;
};

Matrix parse_contexts(const std::vector<std::string>& texts) {
  Matrix rows(texts.size(), texts.empty() ? 0 : parse_context(texts[0]).size());
  for (Index row = 0; row < rows.rows(); ++row) {
    const Vector values = parse_context(texts[row]);
    require(values.size() == rows.cols(), "--context {} has {} values, but the first has {}",
            texts[row], values.size(), rows.cols());
    rows.row(row) = values;
  }
  return rows;
}

// `names` may be empty.
void report_columns(std::span<const std::string> names, Index count) {
  constexpr Index max_listed = 16;
  if (!names.empty()) {
    write_note("columns: " + join(names, ", ", max_listed));
  }
  if (count > max_listed) {
    write_note(
        format_text("all {} columns were learned as one motion; kinema inspect lists them, and "
                    "--columns picks some",
                    count));
  }
}

void report_preprocessing(const std::optional<PreprocessingSteps>& steps) {
  std::vector<std::string> names;
  for (const auto& [step, name] :
       {std::pair{&PreprocessingSteps::remove_glitches, "glitch removal"},
        {&PreprocessingSteps::cut_cycles, "cycle cutting"},
        {&PreprocessingSteps::trim, "trimming"},
        {&PreprocessingSteps::align, "alignment"},
        {&PreprocessingSteps::align_events, "alignment on events"}}) {
    if (steps && (*steps).*step) {
      names.emplace_back(name);
    }
  }
  write_note("preprocessing: " + (names.empty() ? "none" : join(names)));
  if (steps && steps->motion_interval && !steps->trim) {
    write_note(format_text(
        "the idle times differ, so each motion was retimed to run from {:.0f}% to {:.0f}% of the "
        "duration; --trim removes the idle time, and --no-trim keeps it as recorded",
        100 * steps->motion_interval->onset, 100 * steps->motion_interval->end));
  }
}

void report_event_mismatch(const std::string& source) {
  write_note(format_text(
      "warning: the events of {} differ in number or direction from the model's; it was used all "
      "the same, so remove it if it is a failed attempt",
      source));
}

// For a model whose fit has no summary.
void report_event_mismatches(const auto& model, std::span<const Trajectory> demonstrations,
                             std::span<const std::string> sources) {
  if (!model.is_cyclic()) {
    for (const Index index :
         find_event_mismatches(demonstrations, get_event_timeline(model.parameters()))) {
      report_event_mismatch(sources[index]);
    }
  }
}

void report_fit(const FitSummary& summary, std::span<const std::string> sources) {
  const Index count = summary.fit_errors.size();
  // Recordings that were cut into cycles no longer match the demonstrations one to one.
  const auto get_name = [&](Index index) {
    return std::ssize(sources) == count ? sources[index] : format_text("cycle {}", index);
  };

  constexpr Index max_listed = 20;
  if (count <= max_listed) {
    write_note("fit error  distance to others  (RMS, as fractions of the range)");
    for (Index index = 0; index < count; ++index) {
      write_note(format_text("{:8.2f}%  {:17.1f}%  {}", 100 * summary.fit_errors[index],
                             100 * summary.distances[index], get_name(index)));
    }
  } else {
    Index worst_index = 0;
    const double max_error = summary.fit_errors.maxCoeff(&worst_index);
    write_note(format_text("fit error: {:.2f}% of the range on average, and at most {:.2f}% ({})",
                           100 * summary.fit_errors.mean(), 100 * max_error,
                           get_name(worst_index)));
  }
  if (summary.prior) {
    write_note(format_text("prior: strength {:.3g}, length scale {:.2g}, variance factor {:.3g}",
                           summary.prior->strength, summary.prior->length_scale,
                           summary.prior->variance_factor));
  }
  if (summary.held_out) {
    write_note(
        format_text("left out in turn and given three via-points: {:.2f} of the plain mean's "
                    "error, and {:.0f}% inside the 95% band",
                    summary.held_out->error, 100 * summary.held_out->coverage));
  }
  write_note(
      format_text("EM {} at iteration {}",
                  summary.stop_reason == StopReason::converged ? "converged" : "reached its limit",
                  summary.log_likelihoods.size()));
  for (const Index index : summary.event_mismatches) {
    report_event_mismatch(get_name(index));
  }
  for (const Index outlier : summary.outliers) {
    write_note(format_text(
        "warning: {} is far from the others and may not belong; it was used all the same",
        get_name(outlier)));
  }
}

template <typename Model>
void save_and_describe(const Model& model, std::span<const Trajectory> demonstrations,
                       const LearnArguments& arguments) {
  write_result(to_json(model), arguments.output);
  write_note(format_text(
      "demonstrations: {}, dimensions: {}, basis functions: {}, duration: {:.6g} s",
      demonstrations.size(), model.dimension(), model.parameters().basis.size(), model.duration()));
  report_columns(model.names(), model.dimension());
  for (const std::string& line : model.chart().describe(model.names())) {
    write_note(line);
  }
  for (const std::string& line : get_event_timeline(model.parameters()).describe(model.names())) {
    write_note(line);
  }
  report_preprocessing(model.parameters().preprocessing);
  if constexpr (std::is_same_v<Model, ProMP>) {
    if (!model.is_cyclic()) {
      write_note(format_text("ends at rest: {}", to_string(model.parameters().rest)));
    }
  }
}

void learn_library(LearnArguments& arguments) {
  const LabelledRecordings data = read_labelled(arguments.demonstrations, arguments.reading);
  require(!data.labels.empty(),
          "a library needs labels: give a .ts file or a directory with one subdirectory for each "
          "skill, or let kinema group find them");
  arguments.fitting.source_names = data.source_names;
  std::vector<Glitch> glitches;
  const auto library = SkillLibrary::fit(data.series, data.labels, arguments.fitting, &glitches);
  report_glitches(glitches, data.source_names, library.names());
  write_result(to_json(library), arguments.output);
  write_note(format_text("demonstrations: {}, dimensions: {}, skills: {}", data.series.size(),
                         library.dimension(), library.labels().size()));
  report_columns(library.names(), library.dimension());
  report_preprocessing(library.parameters().skills[0].parameters().preprocessing);
  for (const auto& [label, skill] :
       std::views::zip(library.labels(), library.parameters().skills)) {
    std::vector<Trajectory> members;
    std::vector<std::string> sources;
    for (std::size_t index = 0; index < data.labels.size(); ++index) {
      if (data.labels[index] == label) {
        members.push_back(data.series[index]);
        sources.push_back(data.source_names[index]);
      }
    }
    report_event_mismatches(skill, members, sources);
  }
}

void report_routes(const ProMPMixture& model, std::span<const std::string> sources) {
  const std::vector<Index>& assignments = model.assignments();
  for (Index route = 0; route < model.weights().size(); ++route) {
    std::vector<std::string> names;
    for (std::size_t index = 0; index < assignments.size(); ++index) {
      if (assignments[index] == route) {
        names.push_back(sources.size() == assignments.size() ? sources[index]
                                                             : format_text("cycle {}", index));
      }
    }
    write_note(
        format_text("route {}, weight {:.2f}: {}", route, model.weights()[route], join(names)));
  }
}

// Returns nothing if the demonstrations need a mixture.
std::optional<ProMP> fit_single_route(std::span<const Trajectory> demonstrations,
                                      const FitOptions& options, FitSummary& summary) try {
  return ProMP::fit(demonstrations, options, &summary);
} catch (const InvalidInput& error) {
  // A mixture takes no context or frames.
  if (!std::ranges::contains(error.options(), "average_routes") || options.context.size() > 0 ||
      !options.frames.empty()) {
    throw;
  }
  write_note(
      format_text("the demonstrations take several routes between the same ends, so the "
                  "model is a mixture; {} averages them instead",
                  OptionReference{"average_routes", "true"}));
  return std::nullopt;
}

void learn_promp(std::span<const Trajectory> demonstrations, std::span<const std::string> sources,
                 const LearnArguments& arguments, FitSummary& summary) {
  const std::optional<ProMP> model =
      arguments.model == "mixture" ? std::nullopt
                                   : fit_single_route(demonstrations, arguments.fitting, summary);
  if (!model) {
    const auto mixture = ProMPMixture::fit(demonstrations, arguments.fitting, &summary);
    save_and_describe(mixture, demonstrations, arguments);
    report_routes(mixture, sources);
    return;
  }
  save_and_describe(*model, demonstrations, arguments);
  if (const auto& frames = model->parameters().frames) {
    write_note(format_text("frames: {}; {}", frames->frame_count(),
                           frames->columns.describe(model->names())));
  }
}

void continue_learning(std::span<const Trajectory> demonstrations, const LearnArguments& arguments,
                       FitSummary& summary) {
  const FitOptions& options = arguments.fitting;
  const ContinuationOptions continuation{options.context, options.frames, options.source_names};
  const auto model = load<AnyModel>(arguments.continued_model);
  if (const auto* mixture = std::get_if<ProMPMixture>(&model)) {
    const ProMPMixture result =
        add_demonstrations(*mixture, demonstrations, continuation, &summary);
    save_and_describe(result, demonstrations, arguments);
    std::vector<std::string> sources;
    while (sources.size() < mixture->assignments().size()) {
      sources.push_back(format_text("earlier demonstration {}", sources.size()));
    }
    sources.append_range(options.source_names);
    report_routes(result, sources);
    return;
  }
  const auto* single = std::get_if<ProMP>(&model);
  require(single != nullptr,
          "{} holds a model of kind {}, but --continue takes a promp or a mixture",
          arguments.continued_model.string(), get_model_kind(model));
  save_and_describe(add_demonstrations(*single, demonstrations, continuation, &summary),
                    demonstrations, arguments);
}

void learn_primitive(LearnArguments& arguments) {
  std::vector<std::string>& sources = arguments.fitting.source_names;
  const auto demonstrations =
      read_demonstrations(arguments.demonstrations, arguments.reading, &sources);
  if (!arguments.frames.empty()) {
    arguments.fitting.frames = read_object_frames(arguments.frames, std::ssize(demonstrations));
  }
  FitSummary summary;
  if (!arguments.continued_model.empty()) {
    continue_learning(demonstrations, arguments, summary);
    report_fit(summary, sources);
  } else if (arguments.model == "dmp") {
    const DMP model = DMP::fit(demonstrations, arguments.fitting, &summary.glitches);
    save_and_describe(model, demonstrations, arguments);
    report_event_mismatches(model, demonstrations, sources);
  } else {
    learn_promp(demonstrations, sources, arguments, summary);
    report_fit(summary, sources);
  }
  report_glitches(summary.glitches, sources, demonstrations[0].names);
}

void add_continuation_checks(LearnArguments& arguments, std::span<const Option> options) {
  for (const Option& option : options) {
    const std::string& flag = option.name.long_spelling;
    const auto add_check = [&](const auto* target) {
      arguments.continuation_checks.emplace_back([flag, target, initial = *target] {
        require(*target == initial,
                "{} cannot be combined with --continue, which keeps the model's settings", flag);
      });
    };
    if (!option.required && flag != "--context" && flag != "--frames" && flag != "--continue") {
      std::visit(add_check, option.target);
    }
  }
}

void learn_model(LearnArguments& arguments) {
  for (const auto& check : arguments.continuation_checks) {
    if (!arguments.continued_model.empty()) {
      check();
    }
  }
  require(std::ranges::contains(split("promp mixture dmp library", ' '), arguments.model),
          "--model must be promp, mixture, dmp or library, not \"{}\"", arguments.model);
  if (arguments.fitting.n_components && arguments.model == "promp") {
    arguments.model = "mixture";
  }
  require(!arguments.fitting.n_components || arguments.model == "mixture",
          "--components is for a mixture, not --model {}", arguments.model);
  require(arguments.frames.empty() || arguments.model == "promp",
          "--frames is for a ProMP, not --model {}", arguments.model);
  arguments.fitting.phase = parse_phase(arguments.phase);
  arguments.fitting.rest = arguments.rest.transform(parse_rest_ends);
  arguments.fitting.context = parse_contexts(arguments.contexts);
  (arguments.model == "library" ? learn_library : learn_primitive)(arguments);
  write_note(format_text("wrote {}", arguments.output.string()));
}

}  // namespace

Command make_learn_command() {
  const auto arguments = std::make_shared<LearnArguments>();
  Command command{
      "learn",
      "Learn a movement primitive from demonstrations",
      "  kinema learn demos/ --columns 'joint*' -o pour.json\n"
      "  kinema learn logs/*.csv --columns 'q_*,qd_*' --with-velocities -o reach.json",
      {{"DEMO", "", &arguments->demonstrations, "Files, a directory, or one 3-D .npy", true},
       {"-o,--output", "MODEL", &arguments->output, "The model file to write", true},
       {"--continue", "MODEL", &arguments->continued_model,
        "Add the demonstrations to this ProMP or mixture, whose own recordings are not needed"},
       {"--model", "KIND", &arguments->model,
        "promp, mixture for one ProMP a route, dmp, or library for one ProMP a label"},
       {OptionName("--basis", "n_basis"), "N", &arguments->fitting.n_basis,
        "Basis functions in each dimension (default: chosen from the demonstrations)"},
       {"--context", "V1,V2,...", &arguments->contexts,
        "A demonstration's context variables; once for each, in their order"},
       {"--frames", "FILE", &arguments->frames,
        "The objects' poses in each demonstration, as .npy or rows of X,Y,Z,QW,QX,QY,QZ"},
       {"--position-columns", "COLUMNS", &arguments->fitting.position_columns,
        "With --frames: the position's x, y and z (default: detected)"},
       {"--orientation-columns", "COLUMNS", &arguments->fitting.orientation_columns,
        "With --frames: a quaternion's w,x,y,z, a rotation vector, an angle or none (default: "
        "detected)"},
       {OptionName("--components", "n_components"), "N", &arguments->fitting.n_components,
        "Learn a mixture of N routes (default: as many as the demonstrations take)"},
       {"--average-routes", "", &arguments->fitting.average_routes,
        "Learn one primitive even from several routes between the same ends"},
       {"--with-velocities", "", &arguments->fitting.with_velocities,
        "The second half of the columns holds the velocities of the first half"},
       {"--no-remove-glitches", "", &arguments->fitting.remove_glitches,
        "Learn from sensor spikes and sentinel values too (default: treat them as missing)"},
       {"--trim", "", &arguments->fitting.trim,
        "Remove the idle rows at both ends of each demonstration"},
       {"--no-trim", "", &arguments->fitting.trim,
        "Keep idle times as recorded (default: equalise them if they would distort the mean)"},
       {"--align", "", &arguments->fitting.align,
        "Align the demonstrations by dynamic time warping"},
       {"--no-align-events", "", &arguments->fitting.events.align,
        "Keep each demonstration's timing (default: align them on their events)"},
       {"--phase", "SHAPE", &arguments->phase, "linear, exponential[:DECAY] or FRACTION:PHASE,..."},
       {"--rest", "ENDS", &arguments->rest,
        "Ends with zero velocity and acceleration: none, start, end or both (default: inferred)"},
       {"--cyclic", "", &arguments->fitting.cyclic,
        "Find the period of periodic recordings, and learn one cycle"},
       {"--rough-period", "S", &arguments->fitting.rough_period,
        "With --cyclic: selects one period among several"},
       {"--already-cut", "", &arguments->fitting.already_cut,
        "With --cyclic: each demonstration is one cycle"},
       {"--maximum-likelihood", "", &arguments->fitting.maximum_likelihood,
        "Disable the prior; needs more demonstrations than weights to predict well"}},
      [arguments] { learn_model(*arguments); }};
  command.matches_output_prefix = [](std::string_view prefix) {
    return is_model_file<ProMP>(prefix) || is_model_file<ProMPMixture>(prefix) ||
           is_model_file<DMP>(prefix) || is_model_file<SkillLibrary>(prefix);
  };
  add_event_options(command, arguments->fitting.events);
  add_rotation_options(command, arguments->fitting.rotations);
  add_continuation_checks(*arguments, command.options);
  return add_reader_options(std::move(command), arguments->reading);
}

}  // namespace kinema::cli
