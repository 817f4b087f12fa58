#include "development_harness.hpp"

#include <Eigen/LU>
#include <algorithm>
#include <unsupported/Eigen/MatrixFunctions>

#include "backend.hpp"

namespace kinema::test {
namespace {

template <typename Visit>
auto with_scalar(const Layer& layer, Visit visit) {
  if (layer.complex) {
    return layer.single_precision ? visit(std::complex<float>{}) : visit(std::complex<double>{});
  }
  return layer.single_precision ? visit(float{}) : visit(double{});
}

template <typename Scalar>
std::vector<Scalar> flatten(const Squares& squares) {
  std::vector<Scalar> flat;
  for (const Square& square : squares) {
    for (Index at = 0; at < square.size(); ++at) {
      const std::complex<double> entry = square(at / square.cols(), at % square.cols());
      if constexpr (std::is_floating_point_v<Scalar>) {
        flat.push_back(static_cast<Scalar>(entry.real()));
      } else {
        flat.push_back(static_cast<Scalar>(entry));
      }
    }
  }
  return flat;
}

template <typename Values>
Squares unflatten(const Values& flat, Index m) {
  Squares squares(flat.size() / (m * m), Square(m, m));
  for (Index at = 0; at < std::ssize(flat); ++at) {
    squares[at / (m * m)](at / m % m, at % m) = flat[at];
  }
  return squares;
}

Index longest(const Paths& paths) {
  return std::ranges::max(paths, {}, [](const Matrix& path) { return path.rows(); }).rows();
}

template <typename Scalar>
Call<Scalar> call_of(const Layer& layer, const Paths& paths, Output output) {
  Call<Scalar> call{layer.group, layer.shape, flatten<Scalar>(layer.generators), output,
                    longest(paths)};
  // The padding is NaN, to show that it is never read.
  const Index entries = call.length * layer.shape.dimension;
  call.paths.assign(paths.size() * entries, NAN);
  for (const Matrix& path : paths) {
    std::copy_n(path.data(), path.size(), &call.paths[call.lengths.size() * entries]);
    call.lengths.push_back(path.rows());
  }
  return call;
}

}  // namespace

Layer Layer::random(Group group, bool single_precision, GeneratorShape shape, Random& random,
                    bool complex) {
  Layer layer{group, true, complex || is_complex(group), shape, {}};
  layer.generators = with_scalar(layer, [&]<typename Scalar>(Scalar) {
    return unflatten(Generators<Scalar>::random(group, shape, random).values(), shape.matrix_size);
  });
  layer.single_precision = single_precision;
  layer.generators = layer.projected();
  return layer;
}

Squares Layer::projected() const {
  return with_scalar(*this, [&]<typename Scalar>(Scalar) {
    return unflatten(Generators<Scalar>(group, shape, flatten<Scalar>(generators)).values(),
                     shape.matrix_size);
  });
}

Squares Layer::develop(const Paths& paths, Output output) const {
  return with_scalar(*this, [&]<typename Scalar>(Scalar) {
    return unflatten(call_of<Scalar>(*this, paths, output).forward(), shape.matrix_size);
  });
}

Layer::Gradients Layer::gradients(const Paths& paths, Output output,
                                  const Squares& cotangents) const {
  return with_scalar(*this, [&]<typename Scalar>(Scalar) {
    const Call<Scalar> given = call_of<Scalar>(*this, paths, output);
    std::vector<Scalar> of_generators(shape.entries(), NAN);
    auto of_paths = given.paths;
    given.backward(flatten<Scalar>(cotangents), of_generators, of_paths);
    Gradients result{unflatten(of_generators, shape.matrix_size),
                     Paths(paths.size(), Matrix(given.length, shape.dimension))};
    for (auto source = of_paths.begin(); Matrix& path : result.paths) {
      std::copy_n(source, path.size(), path.data());
      source += path.size();
    }
    return result;
  });
}

Squares Layer::oracle(const Paths& paths, Output output) const {
  const Index m = shape.matrix_size;
  const Index padded = longest(paths);
  Squares result;
  for (const Matrix& path : paths) {
    Squares states(shape.channels, Square::Identity(m, m));
    for (Index sample = 0; sample < padded; ++sample) {
      for (Index channel = 0; channel < shape.channels && sample > 0 && sample < path.rows();
           ++channel) {
        Square a = Square::Zero(m, m);
        for (Index j = 0; j < shape.dimension; ++j) {
          a += (path(sample, j) - path(sample - 1, j)) * generators[channel * shape.dimension + j];
        }
        states[channel] = product(states[channel], a.exp());
      }
      if (output == Output::sequence || sample == padded - 1) {
        result.append_range(states);
      }
    }
  }
  return result;
}

Matrix random_path(Index length, Index dimension, double step, Random& random) {
  Matrix path(length, dimension);
  for (Index j = 0; j < dimension; ++j) {
    double position = 0;
    for (Index sample = 0; sample < length; ++sample) {
      position += step / std::sqrt(static_cast<double>(dimension)) * random.normal();
      path(sample, j) = std::round(position * 0x1p16) / 0x1p16;
    }
  }
  return path;
}

Squares random_squares(Index count, Index size, bool complex, Random& random) {
  std::vector<std::complex<float>> flat(count * size * size);
  for (auto& entry : flat) {
    entry = std::complex<double>{random.normal(), complex ? random.normal() : 0.0};
  }
  return unflatten(flat, size);
}

double relative_error(const Squares& actual, const Squares& expected) {
  double worst = actual.size() == expected.size() ? 0 : INFINITY;
  for (std::size_t at = 0; at < std::min(actual.size(), expected.size()); ++at) {
    const double error = (actual[at] - expected[at]).norm() / (expected[at].norm() + 1e-300);
    worst = std::isnan(error) ? INFINITY : std::max(worst, error);
  }
  return worst;
}

Square product(const Square& a, const Square& b) {
  return a * b;
}

double distance_from_group(Group group, const Square& z) {
  const Index m = z.rows();
  const Square identity = Square::Identity(m, m);
  const auto change_of = [](const Square& form, const Square& by) {
    return (product(by.adjoint(), product(form, by)) - form).cwiseAbs().maxCoeff();
  };
  Square form = identity;
  switch (group) {
    case Group::so:
    case Group::su:
      return std::max(change_of(form, z), std::abs(z.determinant() - 1.0));
    case Group::u:
      return change_of(form, z);
    case Group::sp:
      form.setZero();
      for (Index i = 0; i < m / 2; ++i) {
        form(i, m / 2 + i) = 1;
        form(m / 2 + i, i) = -1;
      }
      return change_of(form, z);
    case Group::se:
      return std::max(m > 1 ? distance_from_group(Group::so, z.topLeftCorner(m - 1, m - 1)) : 0,
                      (z.row(m - 1) - identity.row(m - 1)).norm());
    case Group::hyperbolic:
      form(m - 1, m - 1) = -1;
      return change_of(form, z);
    case Group::sl:
      return std::abs(z.determinant() - 1.0);
    case Group::gl:
      break;
  }
  return z.allFinite() && std::abs(z.determinant()) > 0 ? 0 : INFINITY;
}

}  // namespace kinema::test
