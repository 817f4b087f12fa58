#include <algorithm>
#include <cmath>
#include <functional>
#include <utility>

#include "kernels/algebra.hpp"
#include "kinema/core/labels.hpp"
#include "kinema/core/require.hpp"
#include "kinema/recognition/classifier.hpp"
#include "kinema/recognition/regressor.hpp"
#include "recognition/parallel_blocks.hpp"

namespace kinema {
namespace {

/// The weight of the head's probabilities against the uniform distribution. It stays positive, so
/// that the order of the classes is preserved.
double compute_familiarity(double novelty) {
  constexpr double transition_width = 0.1;
  return std::clamp(1 - (novelty - 1) / transition_width, 1e-3, 1.0);
}

/// The Chernoff bound on the binomial probability of `count` or more events in `trial_count`.
double bound_binomial_tail(double count, double trial_count, double probability) {
  const double fraction = count / trial_count;
  return fraction <= probability
             ? 1
             : std::pow(probability / fraction, count) *
                   std::pow((1 - probability) / (1 - fraction), trial_count - count);
}

/// Whether, at some level above 1, significantly many series have that novelty or more.
bool has_excess_novelty(Vector novelty, const TrainingProfile& profile) {
  double exemplar_count = 0;
  for (const auto& [exemplars, scales] : profile.classes) {
    exemplar_count += static_cast<double>(exemplars.rows());
  }
  // An upper estimate of the fraction of ordinary series above 1, since few exemplars calibrate the
  // scales poorly. The tail beyond 1 is modelled as Pareto with index 4.
  const double false_alarm_rate = 0.05 + 4 / (exemplar_count + 4);
  constexpr double significance_level = 0.01;
  std::ranges::sort(novelty, std::greater{});
  for (Index rank = 0; rank < novelty.size() && novelty[rank] > 1; ++rank) {
    if (bound_binomial_tail(static_cast<double>(rank + 1), static_cast<double>(novelty.size()),
                            false_alarm_rate / std::pow(novelty[rank], 4)) < significance_level) {
      return true;
    }
  }
  return false;
}

}  // namespace

void LinearHead::validate(Index output_count, Index feature_count) const {
  require(output_count > 0 && weights.rows() == output_count && weights.cols() == feature_count &&
              biases.size() == output_count,
          "the head has {} × {} weights and {} biases, but there are {} outputs and {} features",
          weights.rows(), weights.cols(), biases.size(), output_count, feature_count);
  require(weights.allFinite() && biases.allFinite(), "the head's parameters must be finite");
}

Matrix LinearHead::compute_scores(const Matrix& features) const {
  Matrix scores = kernels::product_transposed(features, weights);
  scores.rowwise() += biases.transpose();
  return scores;
}

Matrix LinearHead::compute_scores(const Encoder& encoder,
                                  std::span<const Trajectory> series) const {
  constexpr Index block_size = 32;  // One block's features fit in the cache.
  Matrix scores(series.size(), biases.size());
  const double seconds = 5e-9 * static_cast<double>(scores.rows() * weights.cols());
  recognition::parallel_for_blocks(
      scores.rows(), block_size, seconds, [&](Index first, Index rows) {
        scores.middleRows(first, rows) =
            compute_scores(encoder.encode(series.subspan(first, rows), first));
      });
  for (Index index = 0; index < scores.rows(); ++index) {
    if (!scores.row(index).allFinite()) {
      fail<Overflow>("the scores of series {} overflow", index);
    }
  }
  return scores;
}

Matrix log_softmax(Matrix scores) {
  for (auto row : scores.rowwise()) {
    row.array() -= row.maxCoeff();
    row.array() -= std::log(row.array().exp().sum());
  }
  return scores;
}

double Classification::accuracy(std::span<const std::string> true_labels) const {
  require(!true_labels.empty() && true_labels.size() == labels.size(),
          "there are {} classified series but {} true labels", labels.size(), true_labels.size());
  double correct_count = 0;
  double labelled_count = 0;
  for (Index index = 0; index < std::ssize(labels); ++index) {
    if (const std::string label = normalize_label(true_labels[index]); !label.empty()) {
      correct_count += normalize_label(labels[index]) == label ? 1 : 0;
      ++labelled_count;
    }
  }
  require(labelled_count > 0, "all {} true labels are missing", true_labels.size());
  return correct_count / labelled_count;
}

Classifier::Classifier(std::vector<std::string> classes, Encoder encoder, LinearHead head,
                       std::optional<TrainingProfile> profile)
    : classes_(std::move(classes)),
      encoder_(std::move(encoder)),
      head_(std::move(head)),
      profile_(std::move(profile)) {
  require(classes_.size() >= 2, "a classifier requires two classes or more, got {}",
          classes_.size());
  head_.validate(std::ssize(classes_), encoder_.feature_count());
  if (profile_) {
    profile_->validate(encoder_.preparation(), std::ssize(classes_));
  }
}

Classification Classifier::classify(std::span<const Trajectory> series) const {
  Classification result{std::vector<std::string>(series.size()),
                        log_softmax(head_.compute_scores(encoder_, series)).array().exp()};
  result.novelty.setZero(std::ssize(series));
  const Matrix novelty =
      profile_ ? profile_->compute_novelty(encoder_.preparation(), series) : Matrix();
  for (Index index = 0; index < std::ssize(series); ++index) {
    Index predicted = 0;
    result.probabilities.row(index).maxCoeff(&predicted);
    result.labels[index] = classes_[predicted];
    if (profile_) {
      result.novelty[index] = novelty(index, predicted);
      const double weight = compute_familiarity(result.novelty[index]);
      auto row = result.probabilities.row(index).array();
      row = weight * row + (1 - weight) / static_cast<double>(row.size());
    }
  }
  return result;
}

std::optional<std::string> Classifier::check_novelty(
    const Vector& novelty, std::span<const std::string> source_names) const {
  require(source_names.empty() || std::ssize(source_names) == novelty.size(),
          "there are {} novelty values but {} source_names", novelty.size(), source_names.size());
  require(!novelty.hasNaN(), "novelty must not contain NaN");
  if (!profile_ || !has_excess_novelty(novelty, *profile_)) {
    return std::nullopt;
  }
  Index index = 0;
  const double max_novelty = novelty.maxCoeff(&index);
  return format_text(
      "{} of {} series are unlike the training series of their predicted class, so their labels "
      "are unreliable; {} has the highest novelty, {:.3g}: check the units and the sensors",
      (novelty.array() > 1).count(), novelty.size(),
      source_names.empty() ? format_text("series {}", index) : source_names[index], max_novelty);
}

Regressor::Regressor(Encoder encoder, LinearHead head)
    : encoder_(std::move(encoder)), head_(std::move(head)) {
  head_.validate(head_.biases.size(), encoder_.feature_count());
}

Matrix Regressor::predict(std::span<const Trajectory> series) const {
  return head_.compute_scores(encoder_, series);
}

}  // namespace kinema
