#pragma once

#include <cstdint>
#include <functional>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "kinema/recognition/classifier.hpp"

namespace kinema {

enum class Mode {
  random,     ///< Ridge regression on `WindowFeatures`.
  trained,    ///< `DevelopmentFeatures`, whose generators are trained jointly with the head.
  signature,  ///< Ridge regression on the signature: the baseline.
};

std::string_view to_string(Mode mode);
/// Throws `InvalidInput`, listing the valid names, for any other name.
Mode parse_training_mode(std::string_view name);

/// An option that is set counts as given, even if it equals its default.
struct TrainingOptions {
  static constexpr Index default_trained_channels = 16;
  static constexpr Group default_group = Group::so;
  static constexpr Index default_matrix_size = 6;
  static constexpr double default_learning_rate = 0.004;
  static constexpr double default_held_out_share = 0.2;
  static constexpr Index default_patience = 10;
  static constexpr Index default_max_epochs = 200;

  std::optional<Mode> mode{};  ///< Default: the mode that the other options imply, or `random`.
  std::optional<Index> channels{};  ///< Developments per series. See also `EncoderOptions`.
  std::optional<Index> depth{};     ///< The signature's depth. Implies `Mode::signature`.
  std::uint64_t seed = 0;

  // Each of these implies `Mode::trained`.
  std::optional<Group> group{};
  std::optional<Index> matrix_size{};
  std::optional<double> learning_rate{};   ///< Adam's step size.
  std::optional<double> held_out_share{};  ///< Of each class, rounded down, for early stopping.
  std::optional<Index> patience{};         ///< Epochs without a lower held-out loss.
  std::optional<Index> max_epochs{};       ///< Excluding the fine-tuning epochs.

  // A series' loss is multiplied by all three weights, of which only the ratios matter. A series of
  // weight zero is excluded, and so is a class that has no other.
  Vector sample_weight{};                                      ///< One for each series, or none.
  std::vector<std::pair<std::string, double>> class_weight{};  ///< By label. The default is 1.
  bool balance_classes = false;  ///< Divides by the total sample weight of the series' class.

  /// Throws `InvalidInput`, naming both, if two options require different modes.
  [[nodiscard]] Mode resolve_mode() const;
  /// Throws `InvalidInput` if an option is out of range or `resolve_mode` fails.
  void validate() const;
};

struct TrainingProgress {
  Index step;                    ///< Counted from 1. In `Mode::trained`, a step is an epoch.
  Index planned_steps;           ///< The last step, unless the held-out loss improves again.
  std::optional<double> loss{};  ///< The epoch's mean cross-entropy.
};

/// Called after each step. It may throw to cancel the training.
using ProgressCallback = std::function<void(const TrainingProgress&)>;

struct TrainingSummary {
  Mode mode;
  Index epochs = 0;           ///< Including the fine-tuning epochs. 0 except in `Mode::trained`.
  Index best_epoch = 0;       ///< The epoch with the lowest held-out loss.
  bool stopped_early = true;  ///< False if training reached `max_epochs`.
  Index held_out = 0;         ///< The number of held-out series; all of them for leave-one-out.
  /// Weighted. Slightly optimistic, since the held-out series also selected the penalty or the
  /// epoch.
  std::optional<double> held_out_accuracy{};
};

struct TrainedClassifier {
  Classifier classifier;
  TrainingSummary summary;
};

/// Equal labels are one class, and a missing label is refused: see `unify_labels`.
///
/// The ridge modes calibrate their probabilities on held-out series by temperature scaling.
///
/// `Mode::trained` minimises the cross-entropy with Adam, with early stopping on a stratified
/// held-out set, or on the training loss if the classes are too small to split. It then fine-tunes
/// the best epoch's parameters on all series, with a learning rate that decays linearly to zero.
TrainedClassifier train_classifier(const LabelledSet& data, const TrainingOptions& options = {},
                                   const ProgressCallback& on_progress = {});

}  // namespace kinema
