#include <memory>

#include "command.hpp"
#include "kinema/core/require.hpp"
#include "kinema/io/any_model.hpp"
#include "kinema/recognition/two_sample.hpp"
#include "kinema/serialization/json.hpp"
#include "output.hpp"
#include "recordings.hpp"

namespace kinema::cli {
namespace {

struct CompareArguments {
  std::filesystem::path first;
  std::filesystem::path second;
  ReadOptions reading;
  ComparisonOptions test;
  bool json = false;
};

Comparison compare_paths(const CompareArguments& arguments) {
  const auto& [first, second, reading, test, json] = arguments;
  const bool is_first_model = first.extension() == ".json";
  const bool is_second_model = second.extension() == ".json";
  require(!is_first_model || !is_second_model,
          "{} and {} are both models, and one side must hold recordings", first.string(),
          second.string());
  if (is_first_model || is_second_model) {
    const std::filesystem::path& path = is_first_model ? first : second;
    const auto model = load<AnyModel>(path);
    const auto series = read_labelled(is_first_model ? second : first, reading).series;
    if (const auto* mixture = std::get_if<ProMPMixture>(&model)) {
      return two_sample_test(*mixture, series, test);
    }
    require(std::holds_alternative<ProMP>(model),
            "{} holds a model of kind {}, where promp is needed", path.string(),
            get_model_kind(model));
    return two_sample_test(std::get<ProMP>(model), series, test);
  }
  const LabelledRecordings first_set = read_labelled(first, reading);
  return two_sample_test(first_set.series, read_labelled(second, reading).series, test);
}

std::string format_comparison_json(const Comparison& result) {
  Json aspects = Json::object();
  for (const Aspect& aspect : result.aspects) {
    aspects[aspect.name] = aspect.p_value;
  }
  Json json{{"p_value", result.p_value()},
            {"different", result.different()},
            {"level", result.level},
            {"aspects", aspects}};
  if (result.distance) {
    json["distance"] = *result.distance;
  }
  return format_json(json);
}

std::string format_comparison_text(const Comparison& result) {
  std::string text = format_text("{} at the level {}: p = {:.3g}\n",
                                 result.different() ? "different" : "no difference found",
                                 result.level, result.p_value());
  for (const Aspect& aspect : result.aspects) {
    text += format_text("  {:<10} p = {:.3g}\n", aspect.name, aspect.p_value);
  }
  return text;
}

}  // namespace

Command make_compare_command() {
  const auto arguments = std::make_shared<CompareArguments>();
  Command command{
      "compare",
      "Test whether two sets of motions differ, or a ProMP and its demonstrations",
      "  kinema compare monday/ friday/\n"
      "  kinema compare reach.json demonstrations/ --json",
      {{"A", "", &arguments->first, "A directory, a .ts or 3-D .npy file, or a ProMP (.json)",
        true},
       {"B", "", &arguments->second, "The other side, in any of those forms", true},
       {"--level", "P", &arguments->test.level, "Significance level (type I error rate)"},
       {"--permutations", "N", &arguments->test.permutations,
        "Random permutations, or model samples"},
       {"--seed", "N", &arguments->test.seed, "Seeds the generators and the permutations"},
       {"--json", "", &arguments->json, "Write JSON"}},
      [arguments] {
        const Comparison result = compare_paths(*arguments);
        write_result(arguments->json ? format_comparison_json(result)
                                     : format_comparison_text(result));
      }};
  return add_reader_options(std::move(command), arguments->reading);
}

}  // namespace kinema::cli
