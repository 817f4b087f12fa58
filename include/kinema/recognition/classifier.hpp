#pragma once

#include <optional>
#include <span>
#include <string>
#include <vector>

#include "kinema/core/trajectory.hpp"
#include "kinema/recognition/encoder.hpp"
#include "kinema/recognition/linear_head.hpp"
#include "kinema/recognition/training_profile.hpp"

namespace kinema {

struct Classification {
  std::vector<std::string> labels;  ///< The most probable class of each series.
  Matrix probabilities;             ///< (series, class), in the order of `Classifier::classes`.
  /// The distance of each series from the training series of its predicted class. Above 1, its
  /// probabilities are mixed with the uniform distribution. Zero for a model without a profile.
  Vector novelty{};

  /// The fraction of `labels` that equal `true_labels`, where those are not missing.
  [[nodiscard]] double accuracy(std::span<const std::string> true_labels) const;
};

/// A linear classifier on an encoder's features, as returned by `train_classifier`.
class Classifier {
 public:
  /// Throws `InvalidInput` unless `head` has the shape (classes, encoder's features).
  Classifier(std::vector<std::string> classes, Encoder encoder, LinearHead head,
             std::optional<TrainingProfile> profile = {});

  /// The series may differ in length and timing, and have missing values.
  [[nodiscard]] Classification classify(std::span<const Trajectory> series) const;

  /// A warning if the `novelty` values of a classification are significantly more or higher than
  /// expected of series like the training set. It names a series by `source_names`, or by index.
  [[nodiscard]] std::optional<std::string> check_novelty(
      const Vector& novelty, std::span<const std::string> source_names = {}) const;

  /// The permutation importance of each dimension, in [0, 1]: the mean total variation distance by
  /// which the class probabilities change when that dimension is taken from another of `series`.
  /// It requires at least 2 series, which should cover the classes, and no labels.
  [[nodiscard]] Vector compute_dimension_importance(std::span<const Trajectory> series) const;

  [[nodiscard]] const std::vector<std::string>& classes() const { return classes_; }
  [[nodiscard]] const Encoder& encoder() const { return encoder_; }
  [[nodiscard]] const LinearHead& head() const { return head_; }
  /// Empty for a model from a file of format version 3 or earlier.
  [[nodiscard]] const std::optional<TrainingProfile>& profile() const { return profile_; }

 private:
  std::vector<std::string> classes_;
  Encoder encoder_;
  LinearHead head_;
  std::optional<TrainingProfile> profile_;
};

}  // namespace kinema
