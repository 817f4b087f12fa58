#pragma once

#include <algorithm>
#include <deque>
#include <functional>
#include <optional>
#include <vector>

#include "arrays.hpp"
#include "kinema/core/require.hpp"
#include "kinema/paths/generators.hpp"
#include "kinema/paths/path_batch.hpp"

namespace kinema::python {

/// Paths before their scalar type is chosen: a padded array (..., time, d), or a list of arrays
/// (time, d).
struct UntypedPaths {
  explicit UntypedPaths(nb::handle source) {
    const bool is_sequence = nb::isinstance<nb::list>(source) || nb::isinstance<nb::tuple>(source);
    const auto convert = [this](nb::handle item) {
      const UntypedArray untyped(item);
      is_single = is_single && untyped.is_single;
      return untyped.array;
    };
    const bool is_list =
        is_sequence &&
        (nb::len(source) == 0 || nb::cast<Index>(UntypedArray(source[0]).array.attr("ndim")) == 2);
    arrays = is_list ? to_list(source, convert) : convert(source);
  }

  nb::object arrays;
  bool is_single = true;
};

/// Paths as a `PathBatch`, and the arrays that it refers to. `lengths` may be None.
template <typename Real, PathEncoding encoding = PathEncoding::samples>
class TypedPaths {
 public:
  TypedPaths(const UntypedPaths& paths, nb::handle lengths)
      : batch_(nb::isinstance<nb::list>(paths.arrays) ? from_list(paths.arrays, lengths)
                                                      : from_array(paths.arrays, lengths)) {}

  [[nodiscard]] const PathBatch<Real, encoding>& batch() const { return batch_; }

  /// A result's shape: the caller's batch axes, then `rest`.
  [[nodiscard]] std::vector<Index> shape(std::vector<Index> rest) const {
    rest.insert(rest.begin(), batch_shape_.begin(), batch_shape_.end());
    return rest;
  }

  /// Whether `operations` per sample take long enough to release the GIL.
  [[nodiscard]] bool should_release_gil(Index operations) const {
    return static_cast<double>(batch_.count() * batch_.padded_length()) * operations > 1e5;
  }

 private:
  PathBatch<Real, encoding> from_array(nb::handle paths, nb::handle lengths) {
    const Array<Real>& array = arrays_.emplace_back(paths, "paths");
    array.require_shape(array.rank() >= 2, "(..., time, dimension)");
    batch_shape_.assign(array.shape().begin(), array.shape().end() - 2);
    const Index count = std::ranges::fold_left(batch_shape_, Index{1}, std::multiplies{});
    std::optional<Array<Index>> length_array;
    if (!lengths.is_none()) {
      length_array.emplace(lengths, "lengths");
      const bool is_single_length = count == 1 && length_array->size() == 1;
      length_array->require_shape(
          is_single_length || std::ranges::equal(length_array->shape(), batch_shape_),
          "one number for each path");
    }
    return {array.values(), count, array.shape(array.rank() - 2), array.shape(array.rank() - 1),
            length_array ? length_array->values() : std::span<const Index>{}};
  }

  PathBatch<Real, encoding> from_list(nb::handle paths, nb::handle lengths) {
    require(lengths.is_none(), "lengths go with a padded array, not with a list of paths");
    std::vector<std::span<const Real>> spans;
    for (const nb::handle path : paths) {
      const Array<Real>& array = arrays_.emplace_back(path, "each path");
      array.require_shape(array.rank() == 2, "(time, dimension)");
      require(array.shape(1) == arrays_.front().shape(1),
              "path {} has {} dimensions, but path 0 has {}", spans.size(), array.shape(1),
              arrays_.front().shape(1));
      spans.push_back(array.values());
    }
    require(!spans.empty(), "the list of paths is empty");
    batch_shape_ = {std::ssize(spans)};
    return {std::move(spans), arrays_.front().shape(1)};
  }

  std::deque<Array<Real>> arrays_;
  std::vector<Index> batch_shape_;
  PathBatch<Real, encoding> batch_;
};

template <typename Scalar>
GeneratorShape get_generator_shape(const Array<Scalar>& array) {
  array.require_shape(array.rank() == 4 && array.shape(2) == array.shape(3),
                      "(channels, dimension, m, m)");
  return {array.shape(0), array.shape(1), array.shape(2)};
}

/// Calls `visit` with a value of the real type that `single_precision` names.
template <typename Visit>
auto dispatch_real(bool single_precision, Visit visit) {
  return single_precision ? visit(float{}) : visit(double{});
}

}  // namespace kinema::python
