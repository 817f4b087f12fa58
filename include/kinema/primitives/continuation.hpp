#pragma once

#include <span>
#include <string>
#include <vector>

#include "kinema/primitives/promp_mixture.hpp"

namespace kinema {

/// The fields of `FitOptions` that have an entry for each new demonstration.
struct ContinuationOptions {
  Matrix context{};                    ///< Required if the model takes a context.
  std::vector<ObjectFrames> frames{};  ///< Required if the model takes frames.
  std::vector<std::string> source_names{};
};

/// `fit` with the model's options, on its compressed copy of the earlier demonstrations followed by
/// these. `summary` describes the new ones, or all cycles if the recordings are cut into cycles.
/// Throws `InvalidInput` unless `model` is an unmodified result of `fit` or of this function.
[[nodiscard]] ProMP add_demonstrations(const ProMP& model,
                                       std::span<const Trajectory> demonstrations,
                                       const ContinuationOptions& options = {},
                                       FitSummary* summary = nullptr);

/// The same, which also finds the routes again.
[[nodiscard]] ProMPMixture add_demonstrations(const ProMPMixture& model,
                                              std::span<const Trajectory> demonstrations,
                                              const ContinuationOptions& options = {},
                                              FitSummary* summary = nullptr);

}  // namespace kinema
