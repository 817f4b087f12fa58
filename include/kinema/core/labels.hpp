#pragma once

#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "kinema/core/index.hpp"

// Class labels are text. Those that spell the same number are equal: 1, 1.0, 1.0e+00 and True.
namespace kinema {

/// The text that equal labels have in common. It is empty for a missing label: blank text or NaN.
std::string normalize_label(std::string_view label);

/// The index of the class that equals `label`.
std::optional<Index> find_class(std::span<const std::string> classes, std::string_view label);

/// Training labels, in which equal ones have the same spelling: the shortest. Throws `InvalidInput`
/// for a missing label, and for two spellings of a fraction (1.1 and 1.10), which may be two names.
std::vector<std::string> unify_labels(std::span<const std::string> labels);

/// True labels in the spelling of `classes`. A missing label becomes empty, and one that is no
/// class is unchanged. If all are missing, there are no labels.
std::vector<std::string> match_labels(std::span<const std::string> labels,
                                      std::span<const std::string> classes);

}  // namespace kinema
