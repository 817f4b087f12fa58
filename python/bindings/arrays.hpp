#pragma once

#include <nanobind/ndarray.h>

#include <algorithm>
#include <complex>
#include <span>
#include <string_view>
#include <vector>

#include "kinema/core/matrix.hpp"
#include "modules.hpp"

namespace kinema::python {

using Shape = std::span<const Index>;

/// Imports the Python functions that this file calls. Call it once, as the module loads.
void import_array_functions();

/// An argument as a read-only, row-major array. A NumPy array that is one already is not copied;
/// anything else goes through `kinema._arrays.as_array`. Construct and destroy it with the GIL
/// held. `Scalar` is float, double, a complex number of either, or `Index`.
template <typename Scalar>
class Array {
 public:
  /// Errors call the argument `name`, which must outlive the array.
  Array(nb::handle source, std::string_view name);
  Array(const Array&) = delete;
  Array& operator=(const Array&) = delete;
  ~Array() { PyBuffer_Release(&buffer_); }

  [[nodiscard]] Index rank() const { return buffer_.ndim; }
  [[nodiscard]] Index shape(Index axis) const { return buffer_.shape[axis]; }
  [[nodiscard]] Shape shape() const { return {buffer_.shape, buffer_.shape + buffer_.ndim}; }
  [[nodiscard]] Index size() const { return buffer_.len / buffer_.itemsize; }
  [[nodiscard]] const Scalar* data() const { return static_cast<const Scalar*>(buffer_.buf); }
  [[nodiscard]] std::span<const Scalar> values() const { return {data(), data() + size()}; }

  /// Unless `condition` holds, throws `InvalidInput`: "NAME must be EXPECTED, but has shape (...)".
  void require_shape(bool condition, std::string_view expected) const;
  void require_shape(Shape shape, std::string_view expected) const {
    require_shape(std::ranges::equal(this->shape(), shape), expected);
  }

 private:
  bool acquire_buffer(nb::handle source);

  Py_buffer buffer_{};
  std::string_view name_;
};

/// `numpy.asanyarray` of an argument whose dtype selects the scalar type of a computation.
struct UntypedArray {
  explicit UntypedArray(nb::handle source);

  nb::object array;
  bool is_single;  ///< float16, float32 or complex64. All else is computed in double precision.
  bool is_complex;
};

/// A view of a number or a 1-D array.
Eigen::Map<const Vector> as_vector(const Array<double>& array);

/// A view of a 2-D array, or of a 1-D array as one column.
inline Eigen::Map<const Matrix> as_matrix(const Array<double>& array) {
  return {array.data(), array.shape(0), array.rank() == 1 ? 1 : array.shape(1)};
}

/// A copy of a number or a 1-D array, and empty for None. It has a fast path for floats and lists
/// of them.
Vector to_vector(nb::handle source, std::string_view name);

/// Moves a std::vector or an Eigen matrix into a NumPy array, without a copy.
template <typename Container>
AnyArray to_numpy(Container values, Shape shape) {
  auto* storage = new Container(std::move(values));
  const nb::capsule owner(storage,
                          [](void* pointer) noexcept { delete static_cast<Container*>(pointer); });
  const auto* sizes = reinterpret_cast<const std::size_t*>(shape.data());
  using Scalar = Container::value_type;
  return nb::ndarray<nb::numpy, Scalar>(storage->data(), shape.size(), sizes, owner)
      .cast(nb::rv_policy::reference);
}
Floats to_numpy(Matrix values);
Floats to_numpy(Vector values);

/// A new NumPy array for the library to fill. NumPy allocates it, so that a large one gets huge
/// pages and one that is too large raises MemoryError.
template <typename Scalar>
struct Result {
  explicit Result(Shape shape);
  Result(std::initializer_list<Index> shape) : Result(Shape(shape.begin(), shape.size())) {}

  AnyArray array;
  std::span<Scalar> values;
};

/// Calls `function`. Meanwhile, a `Result` on this thread removes from `outputs` the first array of
/// its shape and type, and uses that instead of a new one. So the library fills JAX's own buffers.
nb::object call_with_outputs(nb::list outputs, const nb::callable& function);

/// Runs `work`, which must not touch Python objects, with the GIL released. Reacquiring it can cost
/// milliseconds under contention, so short work passes false for `release`.
template <typename Work>
auto without_gil(const Work& work, bool release = true) {
  if (!release) {
    return work();
  }
  const nb::gil_scoped_release released;
  return work();
}

}  // namespace kinema::python
