#include <cmath>
#include <iostream>
#include <kinema/io/classifier_file.hpp>
#include <kinema/primitives/promp.hpp>
#include <kinema/recognition/training.hpp>

// Matrices cross the library's boundary in both directions, and are freed on the other side.
int main() {
  using namespace kinema;
  LabelledSet ramps;
  for (const double height : {1.0, -1.0, 1.2, -1.2, 0.8, -0.8}) {
    ramps.series.push_back(Trajectory::evenly_spaced(Vector::LinSpaced(40, 0, height)));
    ramps.labels.emplace_back(height > 0 ? "up" : "down");
  }

  const ProMP adapted = ProMP::fit(ramps.series).condition({.time = 1, .position = Vector{{0.5}}});
  const double end = adapted.mean(Vector::LinSpaced(33, 0, 1))(32, 0);

  const auto classifier = from_json<Classifier>(to_json(train_classifier(ramps).classifier));
  const double accuracy = classifier.classify(ramps.series).accuracy(ramps.labels);

  std::cout << "the motion ends at " << end << ", and the accuracy is " << accuracy << '\n';
  return std::abs(end - 0.5) < 1e-6 && accuracy == 1 ? 0 : 1;
}
