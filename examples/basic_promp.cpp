// Learns a ProMP from demonstrations, and adapts it to a new goal.
//
//     example_basic_promp examples/data/reach

#include <exception>
#include <filesystem>
#include <iostream>
#include <kinema/io/read.hpp>
#include <kinema/primitives/adaptation.hpp>
#include <vector>

int main(int argument_count, char** arguments) {
  try {
    const std::vector<std::filesystem::path> inputs(arguments + 1, arguments + argument_count);
    const auto model = kinema::ProMP::fit(kinema::read_demonstrations(inputs));

    const kinema::ViaPoint goal{.time = model.duration(),
                                .position = kinema::Vector{{0.55, 0.15, 0.12}}};
    const auto reach = kinema::adapt(model, {&goal, 1});

    const kinema::Vector times = kinema::Vector::LinSpaced(5, 0.0, reach.duration());
    const kinema::Matrix mean = reach.mean(times);  // (time, dimension)
    std::cout << "mean:\n" << mean << "\nstandard deviation:\n" << reach.std(times) << '\n';
    return (mean.bottomRows(1).transpose() - goal.position).norm() < 1e-8 ? 0 : 1;
  } catch (const std::exception& error) {
    std::cerr << error.what() << '\n';
    return 1;
  }
}
