#include "kinema/recognition/training.hpp"

#include <algorithm>
#include <array>
#include <set>
#include <utility>

#include "kinema/core/labels.hpp"
#include "kinema/core/require.hpp"
#include "kinema/recognition/regressor.hpp"
#include "recognition/classification/generator_training.hpp"
#include "recognition/classification/ridge.hpp"
#include "recognition/classification/weighted_series.hpp"

namespace kinema {
namespace {

constexpr std::array<std::string_view, 3> mode_names{"random", "trained", "signature"};

/// The distinct labels of the series at `indices`, sorted.
std::vector<std::string> collect_classes(std::span<const std::string> labels,
                                         std::span<const Index> indices) {
  std::set<std::string> classes;
  for (const Index index : indices) {
    classes.insert(labels[index]);
  }
  require(classes.size() >= 2,
          "training requires two classes or more, got one class: every series{} is '{}'",
          indices.size() < labels.size() ? " of positive weight" : "", *classes.begin());
  return {classes.begin(), classes.end()};
}

/// The softmax's inverse temperature that minimises the cross-entropy of the held-out `scores`.
/// Label smoothing (Platt 1999) keeps it finite when no series is misclassified.
double fit_inverse_temperature(const Matrix& scores, const Matrix& one_hot, const Vector& weights) {
  const double smoothing = 1 / static_cast<double>(scores.rows() + 2);
  Matrix smoothed =
      (1 - smoothing) * one_hot.array() + smoothing / static_cast<double>(scores.cols());
  smoothed.array().colwise() *= weights.array();
  const auto compute_loss = [&](double scale) {
    return -log_softmax(scale * scores).cwiseProduct(smoothed).sum();
  };
  double scale = 1;
  while (scale < 100 && compute_loss(1.2 * scale) < compute_loss(scale)) {
    scale *= 1.2;
  }
  return scale;
}

TrainedClassifier train_ridge_classifier(std::span<const Trajectory> series,
                                         std::span<const Index> targets, const Vector& weights,
                                         std::vector<std::string> classes,
                                         const TrainingOptions& options,
                                         const ProgressCallback& on_progress) {
  constexpr Index max_classes = 2000;
  require(std::ssize(classes) <= max_classes,
          "there are {} classes, and the limit is {}; use a regressor for continuous labels",
          classes.size(), max_classes);
  TrainingSummary summary{.mode = options.resolve_mode()};
  Encoder encoder = Encoder::fit(
      series, {summary.mode == Mode::signature, options.channels, options.depth, options.seed});
  const Matrix one_hot = Matrix::NullaryExpr(
      std::ssize(series), std::ssize(classes),
      [&](Index row, Index column) { return targets[row] == column ? 1.0 : 0.0; });
  auto [head, held_out, scores] =
      recognition::fit_ridge(encoder, series, one_hot, weights, on_progress);

  const Vector held_out_weights = weights(held_out);
  const double scale =
      fit_inverse_temperature(scores, one_hot(held_out, Eigen::indexing::all), held_out_weights);
  head.weights *= scale;
  head.biases *= scale;
  if (series.size() > classes.size()) {
    double correct_weight = 0;
    for (Index row = 0; row < scores.rows(); ++row) {
      const bool is_correct = scores(row, targets[held_out[row]]) == scores.row(row).maxCoeff();
      correct_weight += is_correct ? held_out_weights[row] : 0;
    }
    summary.held_out = scores.rows();
    summary.held_out_accuracy = std::min(1.0, correct_weight / held_out_weights.sum());
  }
  return {{std::move(classes), std::move(encoder), std::move(head)}, summary};
}

TrainedClassifier add_profile(const TrainedClassifier& trained, std::span<const Trajectory> series,
                              std::span<const Index> targets) {
  const auto& [model, summary] = trained;
  // The held-out accuracy, with two pseudo-observations at chance level.
  const auto count = static_cast<double>(summary.held_out);
  const double confidence = (summary.held_out_accuracy.value_or(0) * count +
                             2 / static_cast<double>(model.classes().size())) /
                            (count + 2);
  return {{model.classes(), model.encoder(), model.head(),
           TrainingProfile::fit(model.encoder().preparation(), series, targets, confidence)},
          summary};
}

}  // namespace

std::string_view to_string(Mode mode) {
  return mode_names.at(std::to_underlying(mode));
}

Mode parse_training_mode(std::string_view name) {
  const auto* found = std::ranges::find(mode_names, name);
  require(found != mode_names.end(), "{} must be random, trained or signature, got '{}'",
          OptionReference{"mode"}, name);
  return static_cast<Mode>(found - mode_names.begin());
}

Mode TrainingOptions::resolve_mode() const {
  Mode resolved = mode.value_or(Mode::random);
  std::optional<OptionReference> selector;  // The option that determined `resolved`.
  if (mode) {
    selector = {"mode", to_string(*mode)};
  }
  const auto imply_mode = [&](bool is_given, std::string_view identifier, Mode implied) {
    if (is_given && !selector) {
      selector = {identifier};
      resolved = implied;
    } else if (is_given) {
      require(implied == resolved, "{} requires {}, so it conflicts with {}",
              OptionReference{identifier}, OptionReference{"mode", to_string(implied)}, *selector);
    }
  };
  imply_mode(depth.has_value(), "depth", Mode::signature);
  imply_mode(group.has_value(), "group", Mode::trained);
  imply_mode(matrix_size.has_value(), "matrix_size", Mode::trained);
  imply_mode(learning_rate.has_value(), "learning_rate", Mode::trained);
  imply_mode(held_out_share.has_value(), "held_out_share", Mode::trained);
  imply_mode(patience.has_value(), "patience", Mode::trained);
  imply_mode(max_epochs.has_value(), "max_epochs", Mode::trained);
  if (channels && selector && resolved == Mode::signature) {
    fail("{} applies only to developments, so it conflicts with {}", OptionReference{"channels"},
         *selector);
  }
  return resolved;
}

void TrainingOptions::validate() const {
  const auto require_minimum = [](std::string_view name, std::optional<Index> value, Index min) {
    require(value.value_or(min) >= min, "{} must be >= {}, got {}", OptionReference{name}, min,
            value.value_or(min));
  };
  require_minimum("matrix_size", matrix_size, 2);
  require_minimum("channels", channels, 1);
  require_minimum("patience", patience, 1);
  require_minimum("max_epochs", max_epochs, 1);
  const double rate = learning_rate.value_or(default_learning_rate);
  require(rate > 0 && rate <= 1, "{} must be in (0, 1], got {}", OptionReference{"learning_rate"},
          rate);
  const double fraction = held_out_share.value_or(default_held_out_share);
  require(fraction >= 0 && fraction < 1, "{} must be in [0, 1), got {}",
          OptionReference{"held_out_share"}, fraction);
  static_cast<void>(resolve_mode());
}

TrainedClassifier train_classifier(const LabelledSet& data, const TrainingOptions& options,
                                   const ProgressCallback& on_progress) {
  options.validate();
  require(!data.series.empty(), "there are no series to train on");
  require(!data.labels.empty(), "training requires the class of each series, got no labels");
  require(data.labels.size() == data.series.size(), "there are {} series but {} labels",
          data.series.size(), data.labels.size());
  const std::vector<std::string> labels = unify_labels(data.labels);
  const recognition::WeightedSeries weighted(
      data.series, recognition::compute_training_weights(labels, options));
  std::vector<std::string> classes = collect_classes(labels, weighted.indices());
  std::vector<Index> targets(weighted.indices().size());
  std::ranges::transform(weighted.indices(), targets.begin(), [&](Index index) {
    return std::ranges::lower_bound(classes, labels[index]) - classes.begin();
  });
  const auto train = options.resolve_mode() == Mode::trained ? recognition::train_generators
                                                             : train_ridge_classifier;
  return add_profile(train(
                         weighted.series(), targets, weighted.weights(), std::move(classes),
                         options, on_progress ? on_progress : [](const TrainingProgress&) {}),
                     weighted.series(), targets);
}

Regressor Regressor::fit(std::span<const Trajectory> series, const Matrix& targets,
                         const EncoderOptions& options, const Vector& sample_weight) {
  require(series.size() >= 2, "regression requires at least 2 series, got {}", series.size());
  require(targets.rows() == std::ssize(series) && targets.cols() > 0,
          "there are {} series but {} targets", series.size(), targets.rows());
  for (Index row = 0; row < targets.rows(); ++row) {
    require(targets.row(row).allFinite(), "the target of series {} is not finite", row);
  }
  const recognition::WeightedSeries weighted(
      series, recognition::validate_sample_weights(sample_weight, targets.rows()));
  Encoder encoder = Encoder::fit(weighted.series(), options);
  LinearHead head = recognition::fit_ridge(encoder, weighted.series(),
                                           targets(weighted.indices(), Eigen::indexing::all),
                                           weighted.weights(), [](const auto&) {})
                        .head;
  return {std::move(encoder), std::move(head)};
}

}  // namespace kinema
