#include "notation.hpp"

#include <algorithm>
#include <vector>

#include "fuzz/targets.hpp"
#include "kinema/io/csv_writer.hpp"

namespace kinema::fuzz {
namespace {

ProMP fit_arcs() {
  std::vector<Trajectory> arcs;
  for (const double radius : {1.0, 1.2, 1.5}) {
    const Vector angles = Vector::LinSpaced(20, 0, radius);
    Matrix values(angles.size(), 2);
    values.col(0) = radius * angles.array().cos();
    values.col(1) = radius * angles.array().sin();
    arcs.push_back(Trajectory::evenly_spaced(values, 2));
    arcs.back().names = {"x", "arm:y"};
  }
  return ProMP::fit(arcs);
}

void check_finite(const ProMP& promp) {
  const Vector times = Vector::LinSpaced(4, 0, promp.duration());
  check_invariant(promp.mean(times).allFinite() && promp.std(times).allFinite(),
                  "the motion is finite");
}

}  // namespace

// The input is an option of the command line, a space and its text.
void fuzz_via_point(std::string_view input) {
  static const ProMP arcs = fit_arcs();
  const std::string_view option = input.substr(0, input.find(' '));
  const std::string_view text = input.substr(std::min(option.size() + 1, input.size()));
  if (option == "phase") {
    check_finite(arcs.with_phase(cli::parse_phase(text)));
  } else if (option == "duration") {
    check_finite(arcs.with_duration(cli::parse_duration(text)));
  } else if (option == "activation") {
    cli::parse_activation(text, arcs.duration());
  } else if (option == "context") {
    cli::parse_context(text);
  } else {
    const ViaPoint via = cli::parse_via_point(
        text, option == "velocity" ? Derivative::velocity : Derivative::position, arcs.duration(),
        make_column_names(arcs.names(), arcs.dimension()));
    check_finite(arcs.condition(via));
  }
}

}  // namespace kinema::fuzz
