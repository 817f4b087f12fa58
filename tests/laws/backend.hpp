#pragma once

#include <string>
#include <vector>

#include "kinema/paths/development.hpp"

// What runs a development under test. Each test program defines these for its own kernels.

namespace kinema::test {

/// The last is the one in use outside the laws.
std::vector<std::string> backends();
void use_backend(const std::string& name);
Index largest_size(bool complex);
Index long_path_length();

template <typename Scalar>
struct Call {
  using Real = RealOf<Scalar>;

  Group group;
  GeneratorShape shape;
  std::vector<Scalar> generators;
  Output output;
  Index length;
  std::vector<Real> paths{};
  std::vector<Index> lengths{};

  [[nodiscard]] std::vector<Scalar> forward() const;
  void backward(const std::vector<Scalar>& cotangents, std::vector<Scalar>& of_generators,
                std::vector<Real>& of_paths) const;
};

}  // namespace kinema::test
