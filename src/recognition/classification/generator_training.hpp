#pragma once

#include <cmath>
#include "kinema/recognition/training.hpp"

namespace kinema::recognition {

/// The optimiser of Kingma and Ba (2015), for one array of parameters.
class Adam {
 public:
  void step(Eigen::Ref<Vector> parameters, const VectorView& gradient, double learning_rate) {
    constexpr double beta1 = 0.9;
    constexpr double beta2 = 0.999;
    constexpr double epsilon = 1e-8;
    if (step_count_++ == 0) {
      first_moment_ = second_moment_ = Vector::Zero(parameters.size());
    }
    first_moment_ = beta1 * first_moment_ + (1 - beta1) * gradient;
    second_moment_ = beta2 * second_moment_ + (1 - beta2) * gradient.cwiseAbs2();
    // Bias correction for the zero initialisation.
    const double correction1 = 1 / (1 - std::pow(beta1, step_count_));
    const double correction2 = 1 / (1 - std::pow(beta2, step_count_));
    parameters.array() -= learning_rate * correction1 * first_moment_.array() /
                          ((correction2 * second_moment_.array()).sqrt() + epsilon);
  }

 private:
  Vector first_moment_;
  Vector second_moment_;
  double step_count_ = 0;
};

/// A loss and its gradient with respect to each of a network's parameter arrays.
struct NetworkGradient {
  double loss;
  Vector generators;
  LinearHead head;
};

/// The trainable parameters of a classifier in `Mode::trained`.
struct Network {
  DevelopmentFeatures features;
  LinearHead head;

  /// Differentiates the mean over `paths` of weight × cross-entropy. `targets` are class indices.
  [[nodiscard]] NetworkGradient compute_gradient(const PathBatch<float>& paths,
                                                 std::span<const Index> targets,
                                                 const Vector& weights) const;
};

/// Implements `Mode::trained`. `targets` has an index into `classes` for each series, and
/// `weights` have a mean of 1.
TrainedClassifier train_generators(std::span<const Trajectory> series,
                                   std::span<const Index> targets, const Vector& weights,
                                   std::vector<std::string> classes, const TrainingOptions& options,
                                   const ProgressCallback& on_progress);

}  // namespace kinema::recognition
