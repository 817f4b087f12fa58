// Develops two paths in SO(3), and computes a gradient with respect to the generators.
//
// The paths have equal endpoints but opposite orders of steps, so their developments differ.

#include <Eigen/Core>
#include <exception>
#include <iostream>
#include <kinema/paths/development.hpp>
#include <vector>

int main() {
  try {
    const std::vector<double> samples{0, 0, 1, 0, 1, 1, 0, 0, 0, 1, 1, 1};
    const kinema::PathBatch<double> paths(samples, 2, 3, 2);  // (batch, time, dimension)
    kinema::Random random(0);
    const auto generators = kinema::Generators<double>::random(
        kinema::Group::so, {.channels = 1, .dimension = 2, .matrix_size = 3}, random);

    const auto developments = kinema::develop(paths, generators);  // (batch, channel, 3, 3)
    const auto columns = Eigen::MatrixXd::Map(developments.data(), 9, 2);
    const double distance = (columns.col(0) - columns.col(1)).norm();
    std::cout << "distance between the developments: " << distance << '\n';

    // The loss is the sum of all entries, so its gradient with respect to each entry is 1.
    const std::vector<double> cotangents(developments.size(), 1);
    std::vector<double> gradient(generators.values().size());
    kinema::develop_backward(paths, generators, kinema::Output::last, developments, cotangents,
                             {.generators = gradient});
    const double gradient_norm = Eigen::VectorXd::Map(gradient.data(), std::ssize(gradient)).norm();
    std::cout << "norm of the generators' gradient: " << gradient_norm << '\n';
    return distance > 1e-6 && gradient_norm > 1e-6 ? 0 : 1;
  } catch (const std::exception& error) {
    std::cerr << error.what() << '\n';
    return 1;
  }
}
