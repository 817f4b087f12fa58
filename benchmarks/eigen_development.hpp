#pragma once

#include <span>
#include <vector>

#include "kinema/paths/development.hpp"

/// The generators' gradient by the loop that one would first write with Eigen: `exp()` for each
/// step, and the block-matrix form for its derivative. One channel of size 3, 8 or 16, for which
/// Eigen gets matrices of fixed size.
std::vector<float> eigen_gradient(const kinema::PathBatch<float>& paths,
                                  const kinema::Generators<float>& generators,
                                  std::span<const float> cotangents);
