#include "kinema/core/labels.hpp"

#include <algorithm>
#include <cmath>
#include <map>

#include "kinema/core/require.hpp"
#include "kinema/core/text.hpp"

namespace kinema {

std::string normalize_label(std::string_view label) {
  label = trim(label);
  if (label == "nan" || label == "NaN" || label == "NAN") {
    return {};
  }
  if (const std::string lower = to_lower_case(label); lower == "true" || lower == "false") {
    return lower == "true" ? "1" : "0";
  }
  // From 2^53, distinct integers round to the same double.
  const std::optional<double> number = parse_number(label);
  if (!number || !(std::abs(*number) < 0x1p53)) {
    return std::string(label);
  }
  return *number == std::trunc(*number) ? std::to_string(std::llround(*number))
                                        : format_text("{}", *number);
}

std::optional<Index> find_class(std::span<const std::string> classes, std::string_view label) {
  auto found = std::ranges::find(classes, label);
  if (found == classes.end()) {
    found = std::ranges::find(classes, normalize_label(label), normalize_label);
  }
  return found == classes.end() ? std::nullopt : std::optional(found - classes.begin());
}

std::vector<std::string> unify_labels(std::span<const std::string> labels) {
  std::map<std::string, std::string> spellings;
  std::vector<std::string> result;
  for (const std::string& label : labels) {
    std::string key = normalize_label(label);
    require(!key.empty(), "the label of series {} is missing; label the series or remove it",
            result.size());
    std::string& spelling = spellings.try_emplace(key, label).first->second;
    if (trim(spelling) != trim(label)) {
      const double number = parse_number(key).value_or(0);
      require(number == std::trunc(number),
              "the labels \"{}\" and \"{}\" (series {}) are the same number; use one spelling for "
              "one class, or rename one of two classes",
              spelling, label, result.size());
    }
    if (label.size() == spelling.size() ? label < spelling : label.size() < spelling.size()) {
      spelling = label;
    }
    result.push_back(std::move(key));
  }
  for (std::string& label : result) {
    label = spellings[label];
  }
  return result;
}

std::vector<std::string> match_labels(std::span<const std::string> labels,
                                      std::span<const std::string> classes) {
  std::map<std::string, std::string> matches;
  std::vector<std::string> result;
  for (const std::string& label : labels) {
    const auto [match, is_new] = matches.try_emplace(label);
    if (is_new && !normalize_label(label).empty()) {
      const std::optional<Index> index = find_class(classes, label);
      match->second = index ? classes[*index] : label;
    }
    result.push_back(match->second);
  }
  if (std::ranges::all_of(result, [](const std::string& label) { return label.empty(); })) {
    result.clear();
  }
  return result;
}

}  // namespace kinema
