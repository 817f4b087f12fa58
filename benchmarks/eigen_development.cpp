#include "eigen_development.hpp"

#include <Eigen/Core>
#include <unsupported/Eigen/MatrixFunctions>

namespace {

using kinema::Index;

template <int m>
std::vector<float> gradient_of_size(const kinema::PathBatch<float>& paths,
                                    std::span<const float> generators,
                                    std::span<const float> cotangents) {
  using Square = Eigen::Matrix<float, m, m, Eigen::RowMajor>;
  using Block = Eigen::Matrix<float, 2 * m, 2 * m>;
  const Index d = paths.dimension();
  std::vector<float> gradient(generators.size());
  std::vector<Square> states(paths.padded_length());

  for (Index path = 0; path < paths.count(); ++path) {
    const auto increment = [&](Index step, Index j) {
      return paths[path][(step + 1) * d + j] - paths[path][step * d + j];
    };
    const auto generated = [&](Index step) {
      Square a = Square::Zero();
      for (Index j = 0; j < d; ++j) {
        a += increment(step, j) * Square::Map(&generators[j * m * m]);
      }
      return a;
    };
    const Index steps = paths.length(path) - 1;
    states[0].setIdentity();
    for (Index step = 0; step < steps; ++step) {
      states[step + 1] = states[step] * Square(generated(step).exp());
    }
    Square cotangent = Square::Map(&cotangents[path * m * m]);
    for (Index step = steps - 1; step >= 0; --step) {
      // exp([[Aᵀ, U], [0, Aᵀ]]) = [[exp(A)ᵀ, ∂L/∂A], [0, exp(A)ᵀ]], with U = ∂L/∂exp(A).
      const Square transposed = generated(step).transpose();
      Block block;
      block << transposed, states[step].transpose() * cotangent, Square::Zero(), transposed;
      const Block exponential = block.exp();
      const Square of_step = exponential.template topRightCorner<m, m>();
      for (Index j = 0; j < d; ++j) {
        Square::Map(&gradient[j * m * m]) +=
            increment(step, j) / 2 * (of_step - of_step.transpose());
      }
      cotangent = cotangent * exponential.template topLeftCorner<m, m>();
    }
  }
  return gradient;
}

}  // namespace

std::vector<float> eigen_gradient(const kinema::PathBatch<float>& paths,
                                  const kinema::Generators<float>& generators,
                                  std::span<const float> cotangents) {
  const Index m = generators.shape().matrix_size;
  const auto loop = m == 3   ? gradient_of_size<3>
                    : m == 8 ? gradient_of_size<8>
                             : gradient_of_size<16>;
  return loop(paths, generators.values(), cotangents);
}
