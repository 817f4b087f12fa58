#pragma once

#include "kinema/primitives/promp.hpp"
#include "primitives/training_data.hpp"

namespace kinema::internal {

/// One Gaussian over all of the preprocessed demonstrations, without object frames or a training
/// state.
ProMP::Parameters learn_promp(const TrainingData& data, FitSummary* summary = nullptr);

}  // namespace kinema::internal
