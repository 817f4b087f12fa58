#include <algorithm>
#include <ranges>
#include <set>
#include <utility>

#include "core/statistics.hpp"
#include "kinema/core/labels.hpp"
#include "kinema/core/parallel.hpp"
#include "kinema/core/require.hpp"
#include "kinema/preprocessing/pipeline.hpp"
#include "recognition/skills/recogniser.hpp"

namespace kinema {
namespace recognition {
namespace {

constexpr Index calibration_folds = 3;
// The number of prefixes, of uniformly increasing duration, of each held-out demonstration.
constexpr Index held_out_prefix_count = 8;

// The scores of a prefix under a recogniser that was fitted without its demonstration.
struct HeldOutPrefix {
  SkillScores scores;
  Index skill;
};

// Both members are indexed by skill.
struct SkillData {
  std::vector<std::vector<Trajectory>> demonstrations;
  std::vector<std::vector<SkillExample>> paths;  // Of those that have a value in every column.
};

// The fold that holds out demonstration `index` of a skill's `count`, or `calibration_folds` if
// none does.
Index assign_fold(Index index, Index count) {
  constexpr Index max_held_out_per_fold = 8;
  const bool is_kept = count == 1 || index >= calibration_folds * max_held_out_per_fold;
  return is_kept ? calibration_folds : index % calibration_folds;
}

// Calls `task(skill)` for each skill, in parallel, and names the skill in errors.
template <typename Task>
void for_each_skill(std::span<const std::string> labels, const Task& task) {
  parallel_for(std::ssize(labels), 0.002 * static_cast<double>(labels.size()), [&](Index skill) {
    try {
      task(skill);
    } catch (const InvalidInput& error) {
      fail("in the skill \"{}\": {}", labels[skill], error);
    }
  });
}

template <typename Fit>
std::vector<ProMP> fit_each_skill(std::span<const std::string> labels, const Fit& fit) {
  std::vector<std::optional<ProMP>> slots(labels.size());
  for_each_skill(labels, [&](Index skill) { slots[skill] = fit(skill); });
  return slots | std::views::transform([](auto& slot) { return std::move(slot).value(); }) |
         std::ranges::to<std::vector>();
}

std::vector<SkillExample> project_demonstrations(const SkillSpace& space,
                                                 std::span<const Trajectory> demonstrations) {
  std::vector<SkillExample> paths;
  for (Index index = 0; index < std::ssize(demonstrations); ++index) {
    if (const DecimatingBuffer buffer(space, demonstrations[index]); buffer.is_ready()) {
      paths.push_back({buffer.make_path(), assign_fold(index, std::ssize(demonstrations))});
    }
  }
  require(!paths.empty(), "no demonstration has a value in every column");
  return paths;
}

// Refits the skill, with the same basis size, on the demonstrations that `fold` does not hold out.
ProMP refit_for_fold(Index fold, const ProMP& skill, std::span<const Trajectory> demonstrations,
                     FitOptions options) {
  std::vector<Trajectory> kept;
  for (Index index = 0; index < std::ssize(demonstrations); ++index) {
    if (assign_fold(index, std::ssize(demonstrations)) != fold) {
      kept.push_back(demonstrations[index]);
    }
  }
  options.n_basis = skill.parameters().basis.size();
  return kept.size() == demonstrations.size() ? skill : ProMP::fit(kept, options);
}

// A fold scores every held-out prefix under every skill, which is quadratic in their number. So in
// a large library each fold takes another evenly spaced subset of them.
std::pair<SkillLibrary::Parameters, SkillData> select_calibration_skills(
    SkillLibrary::Parameters library, const SkillData& examples, Index fold) {
  constexpr Index max_skills = 40;
  const Index total = std::ssize(library.labels);
  std::vector<Index> indices(std::min(total, max_skills));
  for (Index index = 0; index < std::ssize(indices); ++index) {
    indices[index] =
        (index * calibration_folds + fold) * total / (std::ssize(indices) * calibration_folds);
  }
  const auto select_items = [&](const auto& items) {
    return indices | std::views::transform([&](Index index) { return items[index]; }) |
           std::ranges::to<std::vector>();
  };
  library.labels = select_items(library.labels);
  library.skills = select_items(library.skills);
  library.endings = Matrix(library.endings(indices, Eigen::indexing::all));
  library.readout = Matrix(library.readout(Eigen::indexing::all, indices));
  return {std::move(library),
          {select_items(examples.demonstrations), select_items(examples.paths)}};
}

// Appends to `results`. `library` has the fold's readout, but skills fitted on all demonstrations.
void score_held_out_prefixes(SkillLibrary::Parameters library, const SkillData& examples,
                             const FitOptions& options, Index fold,
                             std::vector<HeldOutPrefix>& results) {
  const auto is_held_out = [&](const SkillExample& example) { return example.fold == fold; };
  // Skip a fold that holds out nothing, or all of a skill's demonstrations that have every column.
  if (std::ranges::none_of(examples.paths | std::views::join, is_held_out) ||
      std::ranges::any_of(examples.paths, [&](const auto& paths) {
        return std::ranges::all_of(paths, is_held_out);
      })) {
    return;
  }
  try {
    library.skills = fit_each_skill(library.labels, [&](Index skill) {
      return refit_for_fold(fold, library.skills[skill], examples.demonstrations[skill], options);
    });
  } catch (const InvalidInput&) {
    return;  // Skip the fold: too few demonstrations remain for these options.
  }
  const Recogniser recogniser(std::move(library));
  for (const auto& [skill, paths] : std::views::enumerate(examples.paths)) {
    for (const SkillExample& example : paths) {
      for (Index index = 1; is_held_out(example) && index <= held_out_prefix_count; ++index) {
        const double fraction = static_cast<double>(index) / held_out_prefix_count;
        results.push_back({recogniser.score_prefix(example.path.extract_prefix(fraction)), skill});
      }
    }
  }
}

// The MAP estimate of the two evidence weights, by pattern search on the log-ratios to `prior`.
// The log-normal prior keeps them finite when no prefix is misclassified. Zero weights stay zero.
Vector fit_evidence_weights(std::span<const HeldOutPrefix> prefixes, const Eigen::Array2d& prior) {
  constexpr double bound = 2;
  constexpr double step = 0.25;
  const auto compute_loss = [&](const Eigen::Array2d& log_ratios) {
    const Eigen::Array2d weights = prior * log_ratios.exp();
    double loss = log_ratios.square().sum();
    for (const auto& [scores, skill] : prefixes) {
      loss -= scores.compute_log_posterior(weights[0], weights[1])[skill] / held_out_prefix_count;
    }
    return loss;
  };
  Eigen::Array2d best(0, 0);
  double min_loss = compute_loss(best);
  for (bool improved = true; improved;) {
    improved = false;
    const Eigen::Array2d centre = best;
    for (const double x : {-step, 0.0, step}) {
      for (const double y : {-step, 0.0, step}) {
        const Eigen::Array2d candidate = (centre + Eigen::Array2d(x, y)).max(-bound).min(bound);
        if (const double loss = compute_loss(candidate); loss < min_loss) {
          min_loss = loss;
          best = candidate;
          improved = true;
        }
      }
    }
  }
  return prior * best.exp();
}

// Sets `evidence_weights` and `strange_distance`; to their priors if `prefixes` is empty.
void calibrate_library(SkillLibrary::Parameters& library, std::span<const HeldOutPrefix> prefixes) {
  constexpr double likelihood_prior = 0.3;
  constexpr double development_prior = 8;
  library.evidence_weights.resize(3, 2);
  library.evidence_weights.row(0) =
      fit_evidence_weights(prefixes, {likelihood_prior, development_prior});
  library.evidence_weights.row(1) = fit_evidence_weights(prefixes, {0.0, development_prior});
  library.evidence_weights.row(2) = fit_evidence_weights(prefixes, {likelihood_prior, 0.0});

  constexpr double min_threshold = 2;
  constexpr double margin = 2;
  std::vector<double> distances{0};
  for (const auto& [scores, skill] : prefixes) {
    distances.push_back(scores.matches[skill].distance);
  }
  library.strange_distance = std::max(min_threshold, margin * compute_quantile(distances, 0.95));
}

SkillLibrary fit_library(std::span<const Trajectory> demonstrations,
                         std::span<const std::string> labels,
                         std::vector<std::string> distinct_labels, FitOptions options,
                         std::vector<Glitch>* glitches) {
  options.average_routes = true;  // A label states that its demonstrations are one skill.
  require(!options.cyclic && !options.with_velocities && options.context.size() == 0 &&
              options.frames.empty(),
          "a library's skills cannot be cyclic, or have velocities or a context or frames");
  require(labels.size() == demonstrations.size(), "there are {} demonstrations but {} labels",
          demonstrations.size(), labels.size());
  const PreprocessedData data =
      clean_recordings(demonstrations, options.get_preprocessing_options(), labels);
  SkillData examples;
  examples.demonstrations.resize(distinct_labels.size());
  std::vector<std::vector<std::string>> source_names(distinct_labels.size());
  for (const auto& [index, demonstration, label] :
       std::views::zip(std::views::iota(0uz), data.demonstrations(), labels)) {
    const Index skill = std::ranges::find(distinct_labels, label) - distinct_labels.begin();
    examples.demonstrations[skill].emplace_back(demonstration).names = data.names;
    source_names[skill].push_back(index < options.source_names.size()
                                      ? options.source_names[index]
                                      : format_text("demonstration {}", index));
  }
  if (glitches != nullptr) {
    *glitches = data.glitches;
  }

  SkillLibrary::Parameters library{};
  library.labels = std::move(distinct_labels);
  library.space = fit_skill_space(data.demonstrations(), data.chart);
  library.skills = fit_each_skill(library.labels, [&](Index skill) {
    FitOptions skill_options = options;
    skill_options.source_names = source_names[skill];
    ProMP::Parameters model =
        ProMP::fit(examples.demonstrations[skill], skill_options).parameters();
    model.training_state.reset();  // A library cannot be continued.
    return ProMP(std::move(model));
  });
  examples.paths.resize(library.labels.size());
  library.endings.resize(std::ssize(library.labels), 3);
  for_each_skill(library.labels, [&](Index skill) {
    const std::vector<Trajectory>& recordings = examples.demonstrations[skill];
    examples.paths[skill] = project_demonstrations(library.space, recordings);
    // Progress is measured in the skill's time, which trimming and alignment change.
    const ProMP::Parameters& model = library.skills[skill].parameters();
    const PreprocessingSteps steps = model.preprocessing.value_or(PreprocessingSteps{});
    library.endings.row(skill) = compute_median_ending(
        steps.changes_timing()
            ? project_demonstrations(
                  library.space, apply_preprocessing(recordings, steps, model.chart, std::nullopt,
                                                     get_event_timeline(model))
                                     .demonstrations())
            : examples.paths[skill]);
  });
  const Index axis_count = library.space.axes.cols();
  library.generators = KeypointDevelopments::sample_generators(axis_count);
  std::vector<Matrix> readouts =
      fit_readouts({library.generators, axis_count}, examples.paths, calibration_folds);

  std::vector<HeldOutPrefix> results;
  calibrate_library(library, results);
  for (Index fold = 0; fold < calibration_folds; ++fold) {
    library.readout = std::move(readouts[fold]);
    auto [subset, subset_examples] = select_calibration_skills(library, examples, fold);
    score_held_out_prefixes(std::move(subset), subset_examples, options, fold, results);
  }
  library.readout = std::move(readouts.back());
  calibrate_library(library, results);
  return SkillLibrary(std::move(library));
}

}  // namespace
}  // namespace recognition

SkillLibrary SkillLibrary::fit(std::span<const Trajectory> demonstrations,
                               std::span<const std::string> labels, const FitOptions& options,
                               std::vector<Glitch>* glitches) {
  const std::vector<std::string> unified = unify_labels(labels);
  const std::set<std::string> distinct_labels(unified.begin(), unified.end());
  if (distinct_labels.size() == 1) {
    fail("all the demonstrations have the label \"{}\", but a library requires two skills or more",
         labels[0]);
  }
  return recognition::fit_library(
      demonstrations, unified, {distinct_labels.begin(), distinct_labels.end()}, options, glitches);
}

SkillLibrary SkillLibrary::fit_groups(std::span<const Trajectory> demonstrations,
                                      std::span<const Index> groups, const FitOptions& options,
                                      std::vector<Glitch>* glitches) {
  const auto to_labels = [](const auto& indices) {
    return indices | std::views::transform([](Index index) { return std::to_string(index); }) |
           std::ranges::to<std::vector>();
  };
  return recognition::fit_library(demonstrations, to_labels(groups),
                                  to_labels(std::set<Index>(groups.begin(), groups.end())), options,
                                  glitches);
}

}  // namespace kinema
