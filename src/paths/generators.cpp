#include "kinema/paths/generators.hpp"

#include <algorithm>
#include <array>
#include <cmath>

#include "kinema/core/require.hpp"
#include "kinema/core/text.hpp"
#include "paths/projection.hpp"

namespace kinema {
namespace {

constexpr std::array<std::string_view, 8> group_names{"so", "u",          "su", "sp",
                                                      "se", "hyperbolic", "sl", "gl"};

}  // namespace

std::string_view to_string(Group group) {
  return group_names.at(static_cast<std::size_t>(group));
}

Group parse_group(std::string_view name) {
  const auto* found = std::ranges::find(group_names, std::string_view(to_lower_case(name)));
  require(found != group_names.end(),
          "there is no group '{}': choose so, u, su, sp, se, hyperbolic, sl or gl", name);
  return static_cast<Group>(found - group_names.begin());
}

void GeneratorShape::validate(Group group, bool complex) const {
  const Index m = matrix_size;
  require(channels > 0 && dimension > 0 && m > 0,
          "generators need at least one channel, dimension and row, got shape ({}, {}, {}, {})",
          channels, dimension, m, m);
  require(m <= max_matrix_size, "the matrix size {} exceeds the limit of {}", m, max_matrix_size);
  require(channels <= max_entries / (m * m) / dimension,
          "generators of shape ({}, {}, {}, {}) exceed the limit of {} entries", channels,
          dimension, m, m, max_entries);
  require(group != Group::sp || m % 2 == 0, "the group sp needs an even matrix size, got {}", m);
  require(!complex || is_complex(group) || group == Group::sl || group == Group::gl,
          "the group {} needs real generators, got complex ones", to_string(group));
  require(complex || !is_complex(group), "the group {} needs complex generators, got real ones",
          to_string(group));
}

template <typename Scalar>
void project_generators(Group group, GeneratorShape shape, std::span<Scalar> values) {
  shape.validate(group, is_complex_v<Scalar>);
  const auto [channels, dimension, m] = shape;
  require(std::ssize(values) == shape.entries(),
          "generators of shape ({}, {}, {}, {}) cannot be made of {} values", channels, dimension,
          m, m, values.size());
  if (!all_finite(values)) {
    for (Index matrix = 0; matrix < channels * dimension; ++matrix) {
      require(all_finite(values.subspan(matrix * m * m, m * m)),
              "generator {} of channel {} has an entry that is not finite", matrix % dimension,
              matrix / dimension);
    }
  }
  project_onto_algebra(group, m, values);
}

template <typename Scalar>
Generators<Scalar>::Generators(Group group, GeneratorShape shape, std::span<const Scalar> values)
    : group_(group), shape_(shape), values_(values.begin(), values.end()) {
  project_generators(group, shape, std::span(values_));
}

template <typename Scalar>
Generators<Scalar> Generators<Scalar>::random(Group group, GeneratorShape shape, Random& random,
                                              double scale) {
  shape.validate(group, is_complex_v<Scalar>);
  // A row of m entries, each of variance 1/m, has unit length. Tying entries in pairs halves their
  // variance, and a complex entry has two parts.
  const bool tied = group != Group::sl && group != Group::gl;
  const Index parts = reals_in<Scalar>;
  const double deviation =
      scale * std::sqrt((tied ? 2.0 : 1.0) / static_cast<double>(parts * shape.matrix_size));
  std::vector<Scalar> values(shape.entries());
  std::generate_n(as_reals(values.data()), parts * shape.entries(),
                  [&] { return static_cast<RealOf<Scalar>>(deviation * random.normal()); });
  return {group, shape, values};
}

#define KINEMA_INSTANTIATE(Scalar)                                            \
  template void project_generators(Group, GeneratorShape, std::span<Scalar>); \
  template class Generators<Scalar>;
KINEMA_FOR_EACH_SCALAR(KINEMA_INSTANTIATE)
#undef KINEMA_INSTANTIATE

}  // namespace kinema
