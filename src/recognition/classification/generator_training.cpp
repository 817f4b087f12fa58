#include "recognition/classification/generator_training.hpp"

#include <algorithm>
#include <cmath>
#include <limits>
#include <utility>

#include "kernels/algebra.hpp"
#include "kinema/core/interrupt.hpp"
#include "kinema/core/require.hpp"

namespace kinema::recognition {
namespace {

struct Example {
  std::span<const float> path;
  Index target;
  double weight;
};

/// Calls `action(paths, targets, weights)` on mini-batches whose sizes differ by at most 1.
template <typename Action>
void for_each_batch(std::span<const Example> examples, const Network& network,
                    const Action& action) {
  constexpr Index max_batch_size = 32;
  const Index total = std::ssize(examples);
  const Index batch_count = (total + max_batch_size - 1) / max_batch_size;
  for (Index batch = 0, index = 0; batch < batch_count; ++batch) {
    check_interrupt();
    std::vector<std::span<const float>> paths;
    std::vector<Index> targets;
    Vector weights((batch + 1) * total / batch_count - index);
    for (double& weight : weights) {
      paths.push_back(examples[index].path);
      targets.push_back(examples[index].target);
      weight = examples[index++].weight;
    }
    action(PathBatch<float>(std::move(paths), network.features.shape.dimension), targets, weights);
  }
}

struct Metrics {
  double loss = 0;
  double accuracy = 0;
};

Metrics evaluate_network(const Network& network, std::span<const Example> examples) {
  Metrics sum;
  double weight_sum = 0;
  for_each_batch(
      examples, network, [&](const auto& paths, const auto& targets, const Vector& weights) {
        const Matrix log_probabilities =
            log_softmax(network.head.compute_scores(network.features.compute_features(paths)));
        for (Index row = 0; row < paths.count(); ++row) {
          Index predicted = 0;
          log_probabilities.row(row).maxCoeff(&predicted);
          sum.loss -= weights[row] * log_probabilities(row, targets[row]);
          sum.accuracy += predicted == targets[row] ? weights[row] : 0;
          weight_sum += weights[row];
        }
      });
  return {sum.loss / weight_sum, sum.accuracy / weight_sum};
}

/// A network with its optimiser state. A copy is a checkpoint.
struct TrainingState {
  Network network;
  Adam generator_optimiser{};
  Adam weight_optimiser{};
  Adam bias_optimiser{};

  /// One pass over the shuffled examples. Returns their mean loss.
  double run_epoch(std::span<Example> examples, double learning_rate, Random& random) {
    random.shuffle(examples);
    double loss = 0;
    for_each_batch(
        examples, network, [&](const auto& paths, const auto& targets, const Vector& weights) {
          const NetworkGradient gradient = network.compute_gradient(paths, targets, weights);
          LinearHead& head = network.head;
          generator_optimiser.step(network.features.generators, gradient.generators, learning_rate);
          weight_optimiser.step(Vector::Map(head.weights.data(), head.weights.size()),
                                kernels::flat(gradient.head.weights), learning_rate);
          bias_optimiser.step(head.biases, gradient.head.biases, learning_rate);
          loss += gradient.loss * static_cast<double>(targets.size());
        });
    return loss / static_cast<double>(examples.size());
  }
};

struct Split {
  std::vector<Example> training;
  std::vector<Example> held_out;
};

Split split_stratified(std::vector<Example> examples, Index class_count, double fraction,
                       Random& random) {
  random.shuffle(std::span(examples));
  std::vector<Index> class_sizes(class_count);
  Split split;
  for (const Example& example : examples) {
    const auto count = static_cast<double>(++class_sizes[example.target]);
    const bool is_held_out = std::floor(fraction * count) > std::floor(fraction * (count - 1));
    (is_held_out ? split.held_out : split.training).push_back(example);
  }
  return split;
}

Network initialise_network(Group group, GeneratorShape shape, Index class_count, Random& random) {
  constexpr double max_parameters = 5e7;
  const double parameter_count = static_cast<double>(shape.dimension + class_count) *
                                 shape.channels * shape.matrix_size * shape.matrix_size;
  require(parameter_count <= max_parameters,
          "{} and {} give {:.3g} parameters on these data, and the limit is {:.3g}",
          OptionReference{"channels", std::to_string(shape.channels)},
          OptionReference{"matrix_size", std::to_string(shape.matrix_size)}, parameter_count,
          max_parameters);
  auto features = DevelopmentFeatures::random(group, shape, random);
  LinearHead head{Matrix::Zero(class_count, features.feature_count()), Vector::Zero(class_count)};
  return {std::move(features), std::move(head)};
}

Index count_fine_tuning_epochs(Index best_epoch) {
  return 4 + best_epoch / 2;
}

/// Leaves `checkpoint` at the epoch with the lowest held-out loss.
TrainingSummary train_with_early_stopping(TrainingState& checkpoint, Split split,
                                          double learning_rate, const TrainingOptions& options,
                                          Random& random, const ProgressCallback& on_progress) {
  constexpr double min_improvement = 1e-3;
  const Index patience = options.patience.value_or(TrainingOptions::default_patience);
  const Index max_epochs = options.max_epochs.value_or(TrainingOptions::default_max_epochs);
  const std::vector<Example>& monitored = split.held_out.empty() ? split.training : split.held_out;
  TrainingState state = checkpoint;
  Metrics best{std::numeric_limits<double>::infinity()};
  Index best_epoch = 0;
  Index epoch = 0;
  for (Index last_epoch = max_epochs; epoch < last_epoch;) {
    ++epoch;
    const double loss = state.run_epoch(split.training, learning_rate, random);
    if (const Metrics metrics = evaluate_network(state.network, monitored);
        metrics.loss < best.loss - min_improvement) {
      best = metrics;
      best_epoch = epoch;
      checkpoint = state;
      last_epoch = epoch + std::min(patience, max_epochs - epoch);
    }
    on_progress({epoch, last_epoch + count_fine_tuning_epochs(best_epoch), loss});
  }
  return {Mode::trained,
          epoch,
          best_epoch,
          epoch - best_epoch == patience,
          std::ssize(split.held_out),
          split.held_out.empty() ? std::nullopt : std::optional(best.accuracy)};
}

}  // namespace

NetworkGradient Network::compute_gradient(const PathBatch<float>& paths,
                                          std::span<const Index> targets,
                                          const Vector& weights) const {
  const Matrix inputs = features.compute_features(paths);
  const Matrix log_probabilities = log_softmax(head.compute_scores(inputs));

  // The gradient with respect to the scores is the probabilities minus the one-hot targets.
  Matrix errors = log_probabilities.array().exp();
  double loss = 0;
  for (Index row = 0; row < paths.count(); ++row) {
    errors(row, targets[row]) -= 1;
    errors.row(row) *= weights[row];
    loss -= weights[row] * log_probabilities(row, targets[row]);
  }
  const auto count = static_cast<double>(paths.count());
  errors /= count;

  NetworkGradient result{
      loss / count,
      features.compute_gradient(paths, inputs, kernels::product(errors, head.weights)),
      {kernels::transposed_product(errors, inputs), errors.colwise().sum().transpose()}};
  if (!result.generators.allFinite()) {
    fail<Overflow>("the gradient overflows");
  }
  return result;
}

TrainedClassifier train_generators(std::span<const Trajectory> series,
                                   std::span<const Index> targets, const Vector& weights,
                                   std::vector<std::string> classes, const TrainingOptions& options,
                                   const ProgressCallback& on_progress) {
  SeriesPreparation preparation = SeriesPreparation::fit(series);
  const Group group = options.group.value_or(TrainingOptions::default_group);
  const GeneratorShape shape{options.channels.value_or(TrainingOptions::default_trained_channels),
                             preparation.path_dimension(),
                             options.matrix_size.value_or(TrainingOptions::default_matrix_size)};
  const double rate = options.learning_rate.value_or(TrainingOptions::default_learning_rate);
  Random random(options.seed);
  TrainingState state{initialise_network(group, shape, std::ssize(classes), random)};

  std::vector<std::vector<float>> paths(series.size());
  std::vector<Example> examples(paths.size());
  for (Index index = 0; index < std::ssize(paths); ++index) {
    paths[index] = preparation.make_path(series[index], index);
    examples[index] = {paths[index], targets[index], weights[index]};
  }
  Split split = split_stratified(
      examples, std::ssize(classes),
      options.held_out_share.value_or(TrainingOptions::default_held_out_share), random);

  try {
    TrainingSummary summary =
        train_with_early_stopping(state, std::move(split), rate, options, random, on_progress);
    const Index epoch_count = count_fine_tuning_epochs(summary.best_epoch);
    for (Index remaining = epoch_count; remaining > 0; --remaining) {
      const double decay = static_cast<double>(remaining) / static_cast<double>(epoch_count);
      const double loss = state.run_epoch(examples, decay * rate, random);
      ++summary.epochs;
      on_progress({summary.epochs, summary.epochs + remaining - 1, loss});
    }
    const auto& [features, head] = state.network;
    return {{std::move(classes), {std::move(preparation), features}, head}, summary};
  } catch (const Overflow&) {
    fail<Overflow>(
        "the developments in {}({}) overflow during training; reduce {}, or set {} to a compact "
        "group (so, u or su), which cannot overflow",
        to_string(group), shape.matrix_size, OptionReference{"learning_rate"},
        OptionReference{"group"});
  }
}

}  // namespace kinema::recognition
