#include "conversions.hpp"
#include "kinema/core/labels.hpp"
#include "kinema/paths/augmentation.hpp"
#include "kinema/recognition/grouping.hpp"
#include "kinema/recognition/regressor.hpp"
#include "kinema/recognition/skill_library.hpp"
#include "kinema/recognition/training.hpp"
#include "kinema/recognition/two_sample.hpp"

namespace kinema::python {
namespace {

using ProgressArgument = nb::typed<nb::callable, nb::object(Index, Index, std::optional<double>)>;

using ClassWeightArgument = Iterable<Tuple<nb::str, double>>;

auto train_from_arguments(MotionsArgument series, TextsArgument labels, TrainingOptions options,
                          ArrayLike sample_weight, ClassWeightArgument class_weight,
                          const std::optional<ProgressArgument>& on_progress) {
  const LabelledSet data{to_trajectories(series, "series"), from_texts(labels)};
  options.sample_weight = to_vector(sample_weight, "sample_weight");
  for (const nb::handle item : class_weight) {
    options.class_weight.emplace_back(from_text(item[0]), nb::cast<double>(item[1]));
  }
  ProgressCallback callback;
  if (on_progress) {
    callback = [&](const TrainingProgress& progress) {
      const nb::gil_scoped_acquire acquired;
      (*on_progress)(progress.step, progress.planned_steps, progress.loss);
    };
  }
  TrainedClassifier trained =
      without_gil([&] { return train_classifier(data, options, callback); });
  const TrainingSummary& summary = trained.summary;
  return pack_tuple(std::move(trained.classifier),
                    pack_tuple(to_string(summary.mode), summary.epochs, summary.best_epoch,
                               summary.stopped_early, summary.held_out, summary.held_out_accuracy));
}

Regressor fit_regressor(MotionsArgument motions, ArrayLike targets, const EncoderOptions& options,
                        ArrayLike sample_weight) {
  const std::vector<Trajectory> series = to_trajectories(motions, "series");
  const Array<double> array(targets, "targets");
  array.require_shape(array.rank() == 1 || array.rank() == 2, "(series,) or (series, output)");
  const Matrix values = as_matrix(array);
  const Vector weights = to_vector(sample_weight, "sample_weight");
  return without_gil([&] { return Regressor::fit(series, values, options, weights); });
}

// Adapts a function of (model, series) that returns a matrix.
template <typename Model, typename Apply>
auto wrap_series_function(Apply apply) {
  return [apply](const Model& model, MotionsArgument motions) {
    const std::vector<Trajectory> series = to_trajectories(motions, "series");
    return to_numpy(without_gil([&] { return apply(model, series); }));
  };
}

template <typename Model>
nb::class_<Model> bind_series_model(nb::module_& module, const char* name) {
  static constexpr auto preparation = [](const Model& model) -> const SeriesPreparation& {
    if constexpr (std::is_same_v<Model, Encoder>) {
      return model.preparation();
    } else {
      return model.encoder().preparation();
    }
  };
  return nb::class_<Model>(module, name)
      .def("names", [](const Model& model) { return to_texts(preparation(model).names); })
      .def("dimension", [](const Model& model) { return preparation(model).dimension(); });
}

auto from_comparison(const Comparison& result) {
  nb::typed<nb::dict, nb::str, double> aspects;
  for (const Aspect& aspect : result.aspects) {
    aspects[aspect.name.c_str()] = aspect.p_value;
  }
  return pack_tuple(result.p_value(), result.different(), aspects, result.distance);
}

template <typename Model>
auto check_model(const Model& model, MotionsArgument motions, const ComparisonOptions& options) {
  const std::vector<Trajectory> series = to_trajectories(motions, "demonstration");
  return from_comparison(without_gil([&] { return two_sample_test(model, series, options); }));
}

auto from_recognition(Recognition recognition) {
  return pack_tuple(recognition.skill, recognition.is_known(),
                    to_numpy(std::move(recognition.probabilities)), recognition.progress,
                    recognition.strangeness);
}

auto from_completion(Completion completion) {
  return pack_tuple(from_recognition(std::move(completion.recognition)),
                    from_trajectory(std::move(completion.rest)),
                    to_numpy(std::move(completion.std)), std::move(completion.model));
}

// Without labels, the skills are the clusters of `group_motions`.
auto fit_skill_library(MotionsArgument motions, std::optional<TextsArgument> texts,
                       const FitOptions& options) {
  const std::vector<Trajectory> series = to_demonstrations(motions);
  const auto labels = texts.transform(from_texts);
  return fit_with_glitches([&](auto* glitches) {
    if (labels) {
      return SkillLibrary::fit(series, *labels, options, glitches);
    }
    const Grouping grouping = group_motions(series, options.rotations);
    return SkillLibrary::fit_groups(series, grouping.groups, options, glitches);
  });
}

}  // namespace

void bind_recognition(nb::module_& module) {
  nb::class_<TrainingOptions>(module, "TrainingOptions")
      .def(nb::init<>())
      .def_prop_rw(
          "group",
          [](const TrainingOptions& options) {
            return options.group.transform([](Group group) { return to_string(group); });
          },
          [](TrainingOptions& options, std::string_view name) {
            options.group = parse_group(name);
          })
      .def_prop_rw(
          "mode",
          [](const TrainingOptions& options) {
            return options.mode.transform([](Mode mode) { return to_string(mode); });
          },
          [](TrainingOptions& options, std::string_view name) {
            options.mode = parse_training_mode(name);
          })
      .def("resolve_mode",
           [](const TrainingOptions& options) { return to_string(options.resolve_mode()); })
      .def_rw("depth", &TrainingOptions::depth)
      .def_rw("matrix_size", &TrainingOptions::matrix_size)
      .def_rw("channels", &TrainingOptions::channels)
      .def_rw("learning_rate", &TrainingOptions::learning_rate)
      .def_rw("held_out_share", &TrainingOptions::held_out_share)
      .def_rw("patience", &TrainingOptions::patience)
      .def_rw("max_epochs", &TrainingOptions::max_epochs)
      .def_rw("balance_classes", &TrainingOptions::balance_classes)
      .def_rw("seed", &TrainingOptions::seed);

  nb::class_<EncoderOptions>(module, "EncoderOptions")
      .def(nb::init<>())
      .def_rw("signature", &EncoderOptions::signature)
      .def_rw("channels", &EncoderOptions::channels)
      .def_rw("depth", &EncoderOptions::depth)
      .def_rw("seed", &EncoderOptions::seed);

  bind_series_model<Encoder>(module, "Encoder")
      .def_static("fit",
                  [](MotionsArgument motions, const EncoderOptions& options) {
                    const std::vector<Trajectory> series = to_trajectories(motions, "series");
                    return without_gil([&] { return Encoder::fit(series, options); });
                  })
      .def("feature_count", &Encoder::feature_count)
      .def("encode", wrap_series_function<Encoder>([](const Encoder& model, const auto& series) {
             return model.encode(series);
           }));
  bind_series_model<Regressor>(module, "Regressor")
      .def_static("fit", fit_regressor)
      .def("predict", wrap_series_function<Regressor>(std::mem_fn(&Regressor::predict)));
  bind_series_model<Classifier>(module, "Classifier")
      .def("classify",
           [](const Classifier& classifier, MotionsArgument motions) {
             const std::vector<Trajectory> series = to_trajectories(motions, "series");
             Classification result = without_gil([&] { return classifier.classify(series); });
             const std::optional<std::string> warning = classifier.check_novelty(result.novelty);
             return pack_tuple(to_texts(result.labels), to_numpy(std::move(result.probabilities)),
                               to_numpy(std::move(result.novelty)), warning);
           })
      .def("classes", [](const Classifier& model) { return to_texts(model.classes()); });

  module.def("train_classifier", train_from_arguments);
  module.def("accuracy", [](TextsArgument labels, TextsArgument true_labels) {
    return Classification{from_texts(labels), {}}.accuracy(from_texts(true_labels));
  });

  module.def("unify_labels",
             [](TextsArgument labels) { return to_texts(unify_labels(from_texts(labels))); });
  module.def("match_labels", [](TextsArgument labels, TextsArgument classes) {
    return to_texts(match_labels(from_texts(labels), from_texts(classes)));
  });
  module.def("augment_trajectory", [](MotionArgument motion, bool running_sum, bool lead_lag,
                                      bool time, bool base_point) {
    return to_numpy(
        augment(to_trajectory(motion, "each path"), {running_sum, lead_lag, time, base_point}));
  });

  nb::class_<ComparisonOptions>(module, "ComparisonOptions")
      .def(nb::init<>())
      .def_rw("level", &ComparisonOptions::level)
      .def_rw("permutations", &ComparisonOptions::permutations)
      .def_rw("seed", &ComparisonOptions::seed);

  module.def("compare_sets", [](MotionsArgument a, MotionsArgument b,
                                const ComparisonOptions& options) {
    const std::vector<Trajectory> first = to_trajectories(a, "the first set's series");
    const std::vector<Trajectory> second = to_trajectories(b, "the second set's series");
    return from_comparison(without_gil([&] { return two_sample_test(first, second, options); }));
  });
  module.def("check_model", check_model<ProMPMixture>);
  module.def("check_model", check_model<ProMP>);

  nb::class_<SkillLibrary>(module, "SkillLibrary")
      .def_static("fit", fit_skill_library)
      .def("labels", [](const SkillLibrary& library) { return to_texts(library.labels()); })
      .def("names", [](const SkillLibrary& library) { return to_texts(library.names()); })
      .def("dimension", &SkillLibrary::dimension)
      .def("skill", [](const SkillLibrary& library,
                       nb::handle label) { return library.skill(from_text(label)); })
      .def("recognise",
           [](const SkillLibrary& library, MotionArgument motion, std::string_view name) {
             const Trajectory prefix = to_trajectory(motion, "the motion");
             const SkillEvidence evidence = parse_skill_evidence(name);
             return from_recognition(
                 without_gil([&] { return library.recognise(prefix, evidence); }));
           })
      .def("complete", [](const SkillLibrary& library, MotionArgument motion, OptionalText skill,
                          std::optional<Index> samples) {
        const Trajectory prefix = to_trajectory(motion, "the motion");
        const CompletionOptions options{skill.transform(from_text), samples};
        return from_completion(without_gil([&] { return library.complete(prefix, options); }));
      });

  // These keep the GIL, which serialises threads that share a tracker.
  nb::class_<SkillTracker>(module, "SkillTracker")
      .def(nb::init<SkillLibrary>())
      .def("update",
           [](SkillTracker& tracker, ArrayLike sample, std::optional<double> time) {
             tracker.push(to_vector(sample, "sample"), time);
             return tracker.is_ready() ? std::optional(from_recognition(tracker.recognise()))
                                       : std::nullopt;
           })
      .def("reset", &SkillTracker::reset)
      .def("complete",
           [](const SkillTracker& tracker, OptionalText skill, std::optional<Index> samples) {
             return from_completion(tracker.complete({skill.transform(from_text), samples}));
           });
  module.def("group", [](MotionsArgument demos, const RotationOptions& rotations) {
    const std::vector<Trajectory> motions = to_trajectories(demos, "demonstration");
    Grouping grouping = without_gil([&] { return group_motions(motions, rotations); });
    return to_numpy(std::move(grouping.groups), std::array{std::ssize(motions)});
  });
}

}  // namespace kinema::python
