#include <algorithm>
#include <functional>
#include <ranges>
#include <string>
#include <utility>
#include <vector>

#include "kinema/core/require.hpp"
#include "kinema/core/text.hpp"
#include "kinema/primitives/continuation.hpp"
#include "preprocessing/demonstrations.hpp"
#include "primitives/learning/training_state.hpp"
#include "primitives/promp/moments.hpp"

namespace kinema {
namespace internal {
namespace {

const TrainingState& require_training_state(const ProMP& model) {
  const TrainingState* state = get_training_state(model.parameters());
  require(state != nullptr,
          "the model has no training state, so demonstrations cannot be added: it was conditioned, "
          "retimed, limited or combined after learning, is a skill of a library or a mixture of "
          "cycles, or was saved in an older format. Use the unmodified model, or learn from all "
          "recordings again");
  return *state;
}

// The recordings of all components, in the order of the mixture's `assignments`.
TrainingState merge_training_states(const ProMPMixture& model) {
  std::vector<std::span<const CompressedRecording>> queues;
  for (const ProMP& component : model.components()) {
    queues.emplace_back(require_training_state(component).recordings);
    require(std::ranges::count(model.assignments(), std::ssize(queues) - 1) ==
                std::ssize(queues.back()),
            "the mixture's assignments do not match the {} demonstrations of component {}, so "
            "demonstrations can be added only to its components",
            queues.back().size(), queues.size() - 1);
  }
  TrainingState merged = require_training_state(model.components()[0]);
  merged.recordings.clear();
  for (const Index component : model.assignments()) {
    merged.recordings.push_back(queues[component].front());
    queues[component] = queues[component].subspan(1);
  }
  return merged;
}

// The state's options, extended by those of `count` new demonstrations.
FitOptions extend_fit_options(const TrainingState& state, const ContinuationOptions& added,
                              Index count) {
  FitOptions options = state.options;
  const auto validate_presence = [](const char* name, bool is_learned, bool is_given) {
    require(is_learned || !is_given, "{} is given, but the model was learned without one",
            OptionReference{name});
  };
  validate_presence("context", options.context.size() > 0, added.context.size() > 0);
  validate_presence("frames", !options.frames.empty(), !added.frames.empty());
  if (options.context.size() > 0) {
    require(added.context.rows() == count && added.context.cols() == options.context.cols(),
            "{} must have {} values for each of the {} new demonstrations, got {} rows of {}",
            OptionReference{"context"}, options.context.cols(), count, added.context.rows(),
            added.context.cols());
    require(added.context.allFinite(), "{} is not finite", OptionReference{"context"});
    append_rows(options.context, added.context);
  }
  require(options.frames.empty() || std::ssize(added.frames) == count,
          "{} must have the frames of each of the {} new demonstrations, got {}",
          OptionReference{"frames"}, count, added.frames.size());
  options.frames.append_range(added.frames);
  for (std::size_t index = 0; index < state.recordings.size(); ++index) {
    options.source_names.push_back(format_text("earlier demonstration {}", index));
  }
  for (Index index = 0; index < count; ++index) {
    options.source_names.push_back(std::ssize(added.source_names) == count
                                       ? added.source_names[index]
                                       : format_text("new demonstration {}", index));
  }
  return options;
}

// The state's recordings, followed by `demonstrations` with the same columns.
std::vector<Trajectory> concatenate_recordings(const TrainingState& state,
                                               std::span<const Trajectory> demonstrations) {
  require(!demonstrations.empty(), "there are no demonstrations to add");
  std::vector<Trajectory> result(std::from_range,
                                 state.recordings | std::views::transform(decompress_recording));
  const Index dimension = result[0].dimension();
  for (const auto& [index, demonstration] : std::views::enumerate(demonstrations)) {
    const std::string name = format_text("demonstration {}", index);
    validate_demonstration(demonstration, name);
    result.push_back(match_columns(demonstration, state.names, name));
    require(result.back().dimension() == dimension, "{} has {} dimensions, but the model has {}{}",
            name, demonstration.dimension(), format_dimension_count(dimension, state.names),
            state.options.with_velocities ? ", including the velocities" : "");
  }
  for (Trajectory& recording : result) {
    recording.names = state.names;
  }
  return result;
}

// Removes the entries of the first `count` demonstrations, and renumbers the others.
template <typename Entry>
void remove_earlier_entries(std::vector<Entry>& entries, Index count, auto get_index) {
  std::erase_if(entries, [&](Entry& entry) { return std::invoke(get_index, entry) < count; });
  for (Entry& entry : entries) {
    std::invoke(get_index, entry) -= count;
  }
}

template <typename Model>
Model fit_again(const TrainingState& state, std::span<const Trajectory> demonstrations,
                const ContinuationOptions& added, FitSummary* summary) {
  const std::vector<Trajectory> recordings = concatenate_recordings(state, demonstrations);
  FitOptions options = extend_fit_options(state, added, std::ssize(demonstrations));
  if constexpr (std::is_same_v<Model, ProMP>) {
    options.n_components.reset();  // Set for a mixture's component.
  }
  Model result = Model::fit(recordings, options, summary);
  if (summary != nullptr) {
    const Index count = std::ssize(state.recordings);
    remove_earlier_entries(summary->glitches, count, &Glitch::demonstration);
    if (!options.cyclic || options.already_cut) {
      summary->fit_errors = summary->fit_errors.tail(std::ssize(demonstrations)).eval();
      summary->distances = summary->distances.tail(std::ssize(demonstrations)).eval();
      remove_earlier_entries(summary->outliers, count, std::identity());
      remove_earlier_entries(summary->event_mismatches, count, std::identity());
    }
  }
  return result;
}

}  // namespace
}  // namespace internal

ProMP add_demonstrations(const ProMP& model, std::span<const Trajectory> demonstrations,
                         const ContinuationOptions& options, FitSummary* summary) {
  using namespace internal;
  return fit_again<ProMP>(require_training_state(model), demonstrations, options, summary);
}

ProMPMixture add_demonstrations(const ProMPMixture& model,
                                std::span<const Trajectory> demonstrations,
                                const ContinuationOptions& options, FitSummary* summary) {
  using namespace internal;
  return fit_again<ProMPMixture>(merge_training_states(model), demonstrations, options, summary);
}

ProMP ProMP::add_demonstrations(std::span<const Trajectory> demonstrations, const Matrix& context,
                                FitSummary* summary) const {
  return kinema::add_demonstrations(*this, demonstrations, {context}, summary);
}

ProMPMixture ProMPMixture::add_demonstrations(std::span<const Trajectory> demonstrations,
                                              FitSummary* summary) const {
  return kinema::add_demonstrations(*this, demonstrations, {}, summary);
}

}  // namespace kinema
