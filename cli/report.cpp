#include "kinema/report/report.hpp"

#include <memory>

#include "command.hpp"
#include "kinema/core/require.hpp"
#include "kinema/io/any_model.hpp"
#include "output.hpp"
#include "plan_options.hpp"
#include "recordings.hpp"

namespace kinema::cli {
namespace {

struct ReportArguments {
  std::filesystem::path model;
  std::vector<std::filesystem::path> motions;
  std::filesystem::path output;
  PlanArguments plan;
  ReadOptions reading;
  ReportOptions page;
};

// For an option whose target is initially empty or false.
bool is_given(const Option& option) {
  return std::visit([]<typename Value>(const Value* value) { return *value != Value(); },
                    option.target);
}

std::string render_report(const ReportArguments& arguments) {
  const auto model = load<AnyModel>(arguments.model);
  ReportOptions options = arguments.page;
  options.title = arguments.model.filename().string();
  require(std::holds_alternative<Classifier>(model) ||
              (options.timeline != true && !options.segmentation.window),
          "{} needs a classifier, and {} is of the kind {}",
          OptionReference{options.timeline == true ? "timeline" : "window"},
          arguments.model.string(), get_model_kind(model));
  const auto read_motions = [&](const ReadOptions& reading) {
    LabelledRecordings data = arguments.motions.empty() ? LabelledRecordings()
                                                        : read_labelled(arguments.motions, reading);
    options.sources = data.source_names;
    return data;
  };
  const auto read_model_columns = [&](const auto& named_model) {
    ReadOptions reading = arguments.reading;
    reading.model_column_names = named_model.names();
    return read_motions(reading);
  };

  const PlanArguments& plan = arguments.plan;
  const auto parse_limits = [&](const auto& primitive) {
    return plan.limits.parse(primitive.chart(), primitive.names(), primitive.dimension());
  };
  const auto render_promp = [&](const auto* promp) {
    MotionRequest request = parse_request(*promp, parse_limits(*promp), plan);
    const LabelledRecordings data = read_model_columns(*promp);
    return html_report(drop_stored_requirements(*promp, plan), data.series, options,
                       std::move(request));
  };
  if (const auto* promp = std::get_if<ProMP>(&model)) {
    return render_promp(promp);
  }
  if (const auto* mixture = std::get_if<ProMPMixture>(&model)) {
    return render_promp(mixture);
  }
  if (const auto* dmp = std::get_if<DMP>(&model)) {
    options.limits = parse_limits(*dmp);
    options.obstacles = parse_obstacles(*dmp, plan);
    const DMP adapted = adapt_dmp(*dmp, options.limits, plan);
    options.duration = adapted.duration();
    return html_report(*dmp, read_model_columns(*dmp).series, options, adapted);
  }
  PlanArguments unused = plan;
  for (const Option& option : unused.declare_options()) {
    require(!is_given(option), "{} needs a ProMP or a DMP, and {} is of the kind {}",
            option.name.long_spelling, arguments.model.string(), get_model_kind(model));
  }
  if (const auto* classifier = std::get_if<Classifier>(&model)) {
    return html_report(*classifier,
                       read_motions(make_model_read_options(classifier->encoder().preparation(),
                                                            arguments.reading)),
                       options);
  }
  if (const auto* library = std::get_if<SkillLibrary>(&model)) {
    return html_report(*library, read_model_columns(*library), options);
  }
  fail("a report needs a ProMP, a DMP, a classifier or a skill library, and {} is of the kind {}",
       arguments.model.string(), get_model_kind(model));
}

void write_report(const ReportArguments& arguments) {
  write_result(render_report(arguments), arguments.output);
  write_note(format_text("wrote {}", arguments.output.string()));
}

}  // namespace

Command make_report_command() {
  const auto arguments = std::make_shared<ReportArguments>();
  Command command{
      "report",
      "Draw a model, and how well it does, on one HTML page",
      "  kinema report reach.json demos/ --via end:0.4,-0.1,0.3 -o reach.html\n"
      "  kinema report reach.json demos/ --limits arm.urdf --duration shortest -o reach.html\n"
      "  kinema report gestures.json test.ts -o gestures.html",
      {{"MODEL", "", &arguments->model, "A ProMP, mixture, DMP, classifier or skill library", true},
       {"DEMO", "", &arguments->motions, "Demonstrations, or series to classify or segment"},
       {"-o,--output", "FILE", &arguments->output, "The page to write", true},
       {"--trim", "", &arguments->page.trim, "Trim the demonstrations (default: if learn did)"},
       {"--no-trim", "", &arguments->page.trim, "Do not trim them"},
       {"--align", "", &arguments->page.align, "Align them (default: if learn did)"},
       {"--no-align", "", &arguments->page.align, "Do not align them"},
       {"--remove-glitches", "", &arguments->page.remove_glitches,
        "Treat their glitches as missing (default: if learn did)"},
       {"--no-remove-glitches", "", &arguments->page.remove_glitches, "Keep their glitches"},
       {"--timeline", "", &arguments->page.timeline,
        "Segment a classifier's recordings (default: if they are long and unlabelled)"},
       {"--no-timeline", "", &arguments->page.timeline, "Classify each as a whole"}},
      [arguments] { write_report(*arguments); },
      std::string(plan_notes)};
  command.options.insert_range(command.options.begin() + 3, arguments->plan.declare_options());
  add_segmentation_options(command, arguments->page.segmentation);
  command.matches_output_prefix = is_html_report;
  return add_reader_options(std::move(command), arguments->reading);
}

}  // namespace kinema::cli
