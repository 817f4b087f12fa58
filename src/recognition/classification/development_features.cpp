#include <algorithm>
#include <cmath>
#include <complex>
#include <vector>

#include "kinema/core/require.hpp"
#include "kinema/paths/development.hpp"
#include "kinema/recognition/encoder.hpp"
#include "paths/scalars.hpp"

namespace kinema {
namespace {

/// Calls `action` with a value of the scalar type that the group is computed in.
template <typename Action>
auto dispatch_scalar_type(Group group, const Action& action) {
  return is_complex(group) ? action(std::complex<float>{}) : action(float{});
}

template <typename Scalar, typename Reals>
std::vector<Scalar> to_scalars(const Reals& reals) {
  std::vector<Scalar> scalars(reals.size() / reals_in<Scalar>);
  std::copy_n(reals.data(), reals.size(), as_reals(scalars.data()));
  return scalars;
}

template <typename Scalar, typename Reals>
Reals to_reals(std::span<const Scalar> scalars, Reals reals) {
  std::copy_n(as_reals(scalars.data()), reals.size(), reals.data());
  return reals;
}

template <typename Scalar>
Generators<Scalar> project_generators(const DevelopmentFeatures& features) {
  return {features.group, features.shape, to_scalars<Scalar>(features.generators)};
}

}  // namespace

DevelopmentFeatures DevelopmentFeatures::random(Group group, GeneratorShape shape, Random& random) {
  Vector generators = dispatch_scalar_type(group, [&]<typename Scalar>(Scalar) {
    const auto sampled = Generators<Scalar>::random(group, shape, random);
    return to_reals(sampled.values(), Vector(shape.entries() * reals_in<Scalar>));
  });
  // A non-compact development grows exponentially with the scale.
  const double max_scale = is_compact(group) ? 1.0 : 0.3;
  constexpr double octaves = 3;
  const Index size = generators.size() / shape.channels;
  for (Index channel = 0; channel < shape.channels; ++channel) {
    const double fraction =
        (static_cast<double>(channel) + 0.5) / static_cast<double>(shape.channels);
    generators.segment(channel * size, size) *= max_scale * std::exp2(-octaves * fraction);
  }
  return {group, shape, std::move(generators)};
}

Index DevelopmentFeatures::feature_count() const {
  return shape.channels * shape.matrix_size * shape.matrix_size * (is_complex(group) ? 2 : 1);
}

void DevelopmentFeatures::validate() const {
  // Computed in floating point, since the sizes in a corrupt file could overflow an integer.
  const double expected_size = (is_complex(group) ? 2.0 : 1.0) * shape.channels * shape.dimension *
                               shape.matrix_size * shape.matrix_size;
  require(expected_size == static_cast<double>(generators.size()),
          "{} channels of {} generators in {}({}) require {} values, got {}", shape.channels,
          shape.dimension, to_string(group), shape.matrix_size, expected_size, generators.size());
  require(generators.cast<float>().allFinite(), "the generators must be finite");
  // The constructor of `Generators` validates the matrix size for the group.
  dispatch_scalar_type(group, [&]<typename Scalar>(Scalar) { project_generators<Scalar>(*this); });
}

Matrix DevelopmentFeatures::compute_features(const PathBatch<float>& paths) const {
  return dispatch_scalar_type(group, [&]<typename Scalar>(Scalar) {
    return to_reals<Scalar>(develop(paths, project_generators<Scalar>(*this)),
                            Matrix(paths.count(), feature_count()));
  });
}

Vector DevelopmentFeatures::compute_gradient(const PathBatch<float>& paths, const Matrix& features,
                                             const Matrix& cotangents) const {
  return dispatch_scalar_type(group, [&]<typename Scalar>(Scalar) {
    std::vector<Scalar> result(shape.entries());
    develop_backward(paths, project_generators<Scalar>(*this), Output::last,
                     to_scalars<Scalar>(features), to_scalars<Scalar>(cotangents),
                     {.generators = result});
    return to_reals<Scalar>(result, Vector(generators.size()));
  });
}

}  // namespace kinema
