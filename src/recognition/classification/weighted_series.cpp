#include "recognition/classification/weighted_series.hpp"

#include <algorithm>
#include <cmath>
#include <compare>
#include <map>

#include "kinema/core/labels.hpp"
#include "kinema/core/require.hpp"
#include "kinema/core/text.hpp"

namespace kinema::recognition {
namespace {

/// The weight of each class, from `totals`, the sum of its sample weights.
std::vector<double> compute_class_weights(std::span<const std::string> classes,
                                          std::span<const double> totals,
                                          const TrainingOptions& options) {
  const OptionReference option{"class_weight"};
  std::vector<double> weights(classes.size(), 1.0);
  std::vector<bool> is_given(classes.size());
  std::vector<std::string> unknown_labels;
  for (const auto& [label, weight] : options.class_weight) {
    require(std::isfinite(weight) && weight >= 0,
            "{} must be finite and >= 0, got {} for the label \"{}\"", option, weight, label);
    if (const std::optional<Index> index = find_class(classes, label)) {
      weights[*index] = weight;
      is_given[*index] = true;
    } else {
      unknown_labels.push_back(label);
    }
  }
  // A cross-validation fold may lack a class. That is no error if all others have a weight.
  require(unknown_labels.empty() || !std::ranges::contains(is_given, false),
          "{} has the labels {}, which no series has; the classes are {}", option,
          join(unknown_labels), join(classes));
  for (std::size_t index = 0; options.balance_classes && index < weights.size(); ++index) {
    weights[index] = totals[index] > 0 ? weights[index] / totals[index] : 0;
  }
  require(std::ranges::max(weights) > 0, "{} is zero for every class", option);
  return weights;
}

}  // namespace

WeightedSeries::WeightedSeries(std::span<const Trajectory> series, const Vector& weights)
    : all_series_(series) {
  for (Index index = 0; index < weights.size(); ++index) {
    if (weights[index] > 0) {
      indices_.push_back(index);
    }
  }
  if (weights.minCoeff() < weights.maxCoeff()) {
    // Invalid series are reported with the caller's indices.
    static_cast<void>(SeriesPreparation::fit(series));
    // An encoder's random draws depend on the order of the series. Sorting makes a weighted fit a
    // function of the weighted set alone.
    if (weights(indices_).minCoeff() < weights.maxCoeff()) {
      std::ranges::stable_sort(indices_, [&](Index left, Index right) {
        const Matrix& first = series[left].values;
        const Matrix& second = series[right].values;
        return std::is_lt(std::lexicographical_compare_three_way(
            first.data(), first.data() + first.size(), second.data(), second.data() + second.size(),
            std::strong_order));
      });
    }
    for (const Index index : indices_) {
      selection_.push_back(series[index]);
    }
  }
  // The dual ridge problem divides by the weights.
  constexpr double min_weight = 1e-12;
  weights_ = weights(indices_).cwiseMax(min_weight);
  weights_ /= weights_.mean();
}

Vector validate_sample_weights(const Vector& sample_weight, Index series_count) {
  if (sample_weight.size() == 0) {
    return Vector::Ones(series_count);
  }
  const OptionReference option{"sample_weight"};
  require(sample_weight.size() == series_count, "there are {} series but {} has {} values",
          series_count, option, sample_weight.size());
  for (Index index = 0; index < series_count; ++index) {
    require(std::isfinite(sample_weight[index]) && sample_weight[index] >= 0,
            "{} must be finite and >= 0, got {} for series {}", option, sample_weight[index],
            index);
  }
  require(sample_weight.maxCoeff() > 0, "{} is zero for every series", option);
  return sample_weight / sample_weight.maxCoeff();
}

Vector compute_training_weights(std::span<const std::string> labels,
                                const TrainingOptions& options) {
  Vector weights = validate_sample_weights(options.sample_weight, std::ssize(labels));
  std::map<std::string, double> total_by_label;
  for (Index index = 0; index < weights.size(); ++index) {
    total_by_label[labels[index]] += weights[index];
  }
  std::vector<std::string> classes;
  std::vector<double> totals;
  for (const auto& [label, total] : total_by_label) {
    classes.push_back(label);
    totals.push_back(total);
  }
  const std::vector<double> class_weights = compute_class_weights(classes, totals, options);
  for (Index index = 0; index < weights.size(); ++index) {
    weights[index] *=
        class_weights[std::ranges::lower_bound(classes, labels[index]) - classes.begin()];
  }
  return validate_sample_weights(weights, weights.size());
}

}  // namespace kinema::recognition
