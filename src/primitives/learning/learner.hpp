#pragma once

#include "kinema/primitives/promp.hpp"
#include "primitives/training_data.hpp"

namespace kinema::internal {

struct LearningResult {
  ProMP::Parameters parameters;
  FitSummary summary;
};

/// Learns the weights' distribution. Each demonstration spans the whole phase.
LearningResult learn_weight_distribution(const TrainingData& data);

}  // namespace kinema::internal
