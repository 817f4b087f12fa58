#include <algorithm>
#include <array>
#include <charconv>
#include <memory>

#include "command.hpp"
#include "kinema/core/labels.hpp"
#include "kinema/core/require.hpp"
#include "kinema/io/classifier_file.hpp"
#include "kinema/io/table_file.hpp"
#include "kinema/recognition/training.hpp"
#include "kinema/serialization/json.hpp"
#include "output.hpp"
#include "recordings.hpp"

namespace kinema::cli {
namespace {

struct TrainArguments {
  std::filesystem::path data;
  std::filesystem::path output;
  ReadOptions reading;
  TrainingOptions training;
  std::optional<std::string> mode;
  std::optional<std::string> group;
  std::vector<std::string> class_weights;
};

void set_class_weights(TrainingOptions& options, std::span<const std::string> entries) {
  for (const std::string& entry : entries) {
    if (entry == "balanced") {
      options.balance_classes = true;
      continue;
    }
    const std::size_t separator = entry.rfind('=');
    const std::optional<double> weight = parse_number(entry.substr(separator + 1));
    require(separator != std::string::npos && weight.has_value(),
            "--class-weight must be balanced or LABEL=WEIGHT, got '{}'", entry);
    options.class_weight.emplace_back(entry.substr(0, separator), *weight);
  }
}

void show_training_progress(const TrainingProgress& progress) {
  set_progress_fraction(
      static_cast<double>(progress.step) / static_cast<double>(progress.planned_steps),
      progress.loss ? format_text("epoch {}, loss {:.3f}", progress.step, *progress.loss) : "");
}

std::string describe_trained_option(std::string_view description, const auto& default_value) {
  return format_text("{} (default: {}); implies --mode trained", description, default_value);
}

/// Calls `function`. In its error message, the first "series INDEX" becomes that source's name.
auto call_with_source_names(std::span<const std::string> source_names, const auto& function) {
  try {
    return function();
  } catch (const Error& error) {
    constexpr std::string_view prefix = "series ";
    const std::string_view message = error.what();
    for (auto start = message.find(prefix); start != std::string_view::npos;
         start = message.find(prefix, start + 1)) {
      const std::string_view rest = message.substr(start + prefix.size());
      std::size_t index = 0;
      const auto [end, status] = std::from_chars(rest.begin(), rest.end(), index);
      if (status == std::errc() && index < source_names.size()) {
        throw InvalidInput(format_text("{}{}{}", message.substr(0, start), source_names[index],
                                       std::string_view(end, rest.end())),
                           error.options());
      }
    }
    throw;
  }
}

void train(TrainArguments arguments) {
  arguments.training.group = arguments.group.transform(parse_group);
  arguments.training.mode = arguments.mode.transform(parse_training_mode);
  set_class_weights(arguments.training, arguments.class_weights);
  arguments.training.validate();
  const LabelledRecordings data = read_labelled(arguments.data, arguments.reading);
  const auto [classifier, summary] = call_with_source_names(data.source_names, [&] {
    return train_classifier(data, arguments.training, show_training_progress);
  });
  write_result(to_json(classifier), arguments.output);

  write_note(format_text("trained on {} series of {} classes in the mode '{}', and wrote {}",
                         data.series.size(), classifier.classes().size(), to_string(summary.mode),
                         arguments.output.string()));
  if (summary.held_out_accuracy) {
    const bool is_leave_one_out = summary.held_out == std::ssize(data.series);
    write_note(format_text(
        "accuracy {}: {:.1f}%",
        is_leave_one_out ? "when each series was left out in turn"
                         : format_text("on {} of them, while they were held out", summary.held_out),
        100 * *summary.held_out_accuracy));
  }
  if (!summary.stopped_early) {
    write_note("the loss was still decreasing; a higher --max-epochs may give a better classifier");
  }
}

struct ClassifyArguments {
  std::filesystem::path model;
  std::filesystem::path data;
  std::filesystem::path output;
  ReadOptions reading;
  bool json = false;
};

std::string format_classification_json(const Classifier& classifier, const LabelledRecordings& data,
                                       const Classification& result) {
  Json json;
  if (!data.labels.empty()) {
    json["accuracy"] = result.accuracy(data.labels);
  }
  json.update({{"labels", result.labels},
               {"series", data.source_names},
               {"classes", classifier.classes()},
               {"probabilities", result.probabilities},
               {"novelty", result.novelty}});
  return format_json(json);
}

std::string format_classification_csv(const LabelledRecordings& data, const Classification& result,
                                      TableFormat format) {
  CsvWriter table(get_separator(format));
  table.add_text("series").add_text("label").add_text("probability");
  if (!data.labels.empty()) {
    table.add_text("true_label");
  }
  table.add_text("novelty").end_row();
  for (Index row = 0; row < std::ssize(result.labels); ++row) {
    table.add_text(data.source_names[row]).add_text(result.labels[row]);
    table.add_number(result.probabilities.row(row).maxCoeff());
    if (!data.labels.empty()) {
      table.add_text(data.labels[row]);
    }
    table.add_number(result.novelty[row]).end_row();
  }
  return table.str();
}

bool is_classification_output(std::string_view head) {
  return head.starts_with("series,label,probability") || head.starts_with("{\n  \"accuracy\":") ||
         head.starts_with("{\n  \"labels\":");
}

void classify(const ClassifyArguments& arguments) {
  using enum TableFormat;
  const TableFormat format =
      arguments.json ? json : choose_table_format(arguments.output, {csv, tsv, json});
  const auto classifier = load<Classifier>(arguments.model);
  LabelledRecordings data =
      read_labelled(arguments.data,
                    make_model_read_options(classifier.encoder().preparation(), arguments.reading));
  data.labels = match_labels(data.labels, classifier.classes());
  const Classification result =
      call_with_source_names(data.source_names, [&] { return classifier.classify(data.series); });
  write_result(format == json ? format_classification_json(classifier, data, result)
                              : format_classification_csv(data, result, format),
               arguments.output);
  if (!data.labels.empty()) {
    write_note(format_text("accuracy: {:.1f}% of {} series", 100 * result.accuracy(data.labels),
                           std::ssize(data.labels) - std::ranges::count(data.labels, "")));
  }
  if (const auto warning = classifier.check_novelty(result.novelty, data.source_names)) {
    write_note(format_text("warning: {}", *warning));
  }
  for (const std::string& label : data.labels) {
    if (!label.empty() && !std::ranges::contains(classifier.classes(), label)) {
      write_note(format_text("the model has no class '{}', so those series count as misclassified",
                             label));
      break;
    }
  }
}

}  // namespace

Command make_train_command() {
  const auto arguments = std::make_shared<TrainArguments>();
  TrainingOptions& training = arguments->training;
  Command command{
      "train",
      "Train a classifier on labelled series",
      "  kinema train gestures.ts -o gestures.json\n"
      "  kinema train skills/ --columns 'q_*' --group u --matrix-size 4 -o skills.json",
      {{"DATA", "", &arguments->data,
        "A .ts, .arff or UCR .tsv file, a long table, or a directory with one subdirectory per "
        "class",
        true},
       {"-o,--output", "MODEL", &arguments->output, "The model file to write", true},
       {"--mode", "NAME", &arguments->mode,
        "random, trained or signature (default: implied by the options below, or random)"},
       {"--channels", "N", &training.channels,
        "Developments per series (default: 384 random, 16 trained)"},
       {"--depth", "K", &training.depth, "The signature's depth; implies --mode signature"},
       {"--group", "NAME", &arguments->group,
        describe_trained_option("so, u, su, sp, se, hyperbolic, sl or gl",
                                to_string(TrainingOptions::default_group))},
       {"--matrix-size", "M", &training.matrix_size,
        describe_trained_option("The size of the group's matrices",
                                TrainingOptions::default_matrix_size)},
       {"--learning-rate", "STEP", &training.learning_rate,
        describe_trained_option("Adam's step size", TrainingOptions::default_learning_rate)},
       {OptionName("--held-out", "held_out_share"), "FRACTION", &training.held_out_share,
        describe_trained_option("The fraction of each class for early stopping",
                                TrainingOptions::default_held_out_share)},
       {"--patience", "EPOCHS", &training.patience,
        describe_trained_option("Epochs without improvement before stopping",
                                TrainingOptions::default_patience)},
       {"--max-epochs", "EPOCHS", &training.max_epochs,
        describe_trained_option("The epoch limit before fine-tuning",
                                TrainingOptions::default_max_epochs)},
       {"--class-weight", "LABEL=WEIGHT", &arguments->class_weights,
        "A class's weight in the loss, or balanced for equal totals; may be repeated"},
       {"--seed", "N", &training.seed, "Seeds the generators and the shuffling"}},
      [arguments] { train(*arguments); }};
  command.matches_output_prefix = is_model_file<Classifier>;
  return add_reader_options(std::move(command), arguments->reading);
}

Command make_classify_command() {
  const auto arguments = std::make_shared<ClassifyArguments>();
  Command command{
      "classify",
      "Predict the class of each series with a trained classifier",
      "  kinema classify gestures.json recording.csv\n"
      "  kinema classify gestures.json test.ts --json",
      {{"MODEL", "", &arguments->model, "A model that train wrote", true},
       {"DATA", "", &arguments->data, "A recording, a .ts or .npy file, or a directory", true},
       {"--json", "", &arguments->json, "Write JSON with every class's probability, not CSV"},
       {"-o,--output", "FILE", &arguments->output, "The output file (default: standard output)"}},
      [arguments] { classify(*arguments); }};
  command.matches_output_prefix = is_classification_output;
  return add_reader_options(std::move(command), arguments->reading);
}

}  // namespace kinema::cli
