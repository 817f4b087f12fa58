#include "arrays.hpp"

#include <algorithm>
#include <array>
#include <cstdint>
#include <memory>
#include <string>

#include "kinema/core/require.hpp"

namespace kinema::python {
namespace {

// Each scalar's code in the buffer protocol, and its name in NumPy.
struct ScalarType {
  std::string_view format;
  const char* dtype;
};

template <typename Scalar>
constexpr ScalarType scalar_type{};
template <>
constexpr ScalarType scalar_type<float>{"f", "float32"};
template <>
constexpr ScalarType scalar_type<double>{"d", "float64"};
template <>
constexpr ScalarType scalar_type<std::complex<float>>{"Zf", "complex64"};
template <>
constexpr ScalarType scalar_type<std::complex<double>>{"Zd", "complex128"};
template <>
constexpr ScalarType scalar_type<Index>{"l", "long"};

// The reference is leaked, since a static would release it after the interpreter has finalized.
nb::handle import_attribute(const char* module, const char* name) {
  return nb::object(nb::module_::import_(module).attr(name)).release();
}

nb::handle ndarray_type;
nb::handle numpy_empty;
nb::handle numpy_asanyarray;
nb::handle numpy_dtype;
nb::handle as_array;

// The arrays of the running `call_with_outputs` that no `Result` has taken yet, or null.
thread_local nb::list* unused_outputs = nullptr;

nb::object allocate_result(const nb::object& shape, nb::handle dtype) {
  for (std::size_t index = 0; unused_outputs != nullptr && index < unused_outputs->size();
       ++index) {
    const nb::object output = (*unused_outputs)[index];
    if (shape.equal(output.attr("shape")) && dtype.equal(output.attr("dtype")) &&
        nb::cast<bool>(output.attr("flags").attr("carray"))) {
      return unused_outputs->attr("pop")(index);
    }
  }
  return numpy_empty(shape, dtype);
}

}  // namespace

nb::object call_with_outputs(nb::list outputs, const nb::callable& function) {
  const auto restore = [previous = unused_outputs](nb::list*) { unused_outputs = previous; };
  const std::unique_ptr<nb::list, decltype(restore)> guard(&outputs, restore);
  unused_outputs = &outputs;
  return function();
}

void import_array_functions() {
  ndarray_type = import_attribute("numpy", "ndarray");
  numpy_empty = import_attribute("numpy", "empty");
  numpy_asanyarray = import_attribute("numpy", "asanyarray");
  numpy_dtype = import_attribute("numpy", "dtype");
  as_array = import_attribute("kinema._arrays", "as_array");
}

template <typename Scalar>
Array<Scalar>::Array(nb::handle source, std::string_view name) : name_(name) {
  // A subclass may have state outside its buffer, such as the mask of a masked array.
  if (source.type().is(ndarray_type) && acquire_buffer(source)) {
    return;
  }
  const bool acquired = acquire_buffer(as_array(source, scalar_type<Scalar>.dtype, name));
  require(acquired, "{} cannot be read as an array of {}", name, scalar_type<Scalar>.dtype);
}

template <typename Scalar>
bool Array<Scalar>::acquire_buffer(nb::handle source) {
  if (PyObject_GetBuffer(source.ptr(), &buffer_, PyBUF_RECORDS_RO) != 0) {
    PyErr_Clear();
    return false;
  }
  if (buffer_.format == scalar_type<Scalar>.format && PyBuffer_IsContiguous(&buffer_, 'C') != 0 &&
      reinterpret_cast<std::uintptr_t>(buffer_.buf) % alignof(Scalar) == 0) {
    return true;
  }
  PyBuffer_Release(&buffer_);
  return false;
}

template <typename Scalar>
void Array<Scalar>::require_shape(bool condition, std::string_view expected) const {
  if (!condition) {
    const nb::str shape = nb::repr(nb::getattr(buffer_.obj, "shape"));
    fail("{} must be {}, but has shape {}", name_, expected, shape.c_str());
  }
}

template <typename Scalar>
Result<Scalar>::Result(Shape shape) {
  static const nb::handle dtype = numpy_dtype(scalar_type<Scalar>.dtype).release();
  array = allocate_result(to_tuple(shape), dtype);
  Py_buffer memory;
  if (PyObject_GetBuffer(array.ptr(), &memory, PyBUF_WRITABLE) != 0) {
    throw nb::python_error();
  }
  values = {static_cast<Scalar*>(memory.buf), memory.len / sizeof(Scalar)};
  PyBuffer_Release(&memory);
}

UntypedArray::UntypedArray(nb::handle source)
    : array(source.type().is(ndarray_type) ? nb::borrow(source) : numpy_asanyarray(source)) {
  const char code = nb::cast<char>(array.attr("dtype").attr("char"));
  is_single = std::string_view("efF").contains(code);
  is_complex = std::string_view("FDG").contains(code);
}

Eigen::Map<const Vector> as_vector(const Array<double>& array) {
  array.require_shape(array.rank() <= 1, "a number or a 1-D array");
  return {array.data(), array.size()};
}

Vector to_vector(nb::handle source, std::string_view name) {
  if (source.is_none()) {
    return {};
  }
  if (PyFloat_Check(source.ptr())) {
    return Vector::Constant(1, PyFloat_AsDouble(source.ptr()));
  }
  if (PyList_Check(source.ptr()) || PyTuple_Check(source.ptr())) {
    Vector values(nb::len(source));
    Index count = 0;
    for (; count < values.size(); ++count) {
      PyObject* item = PyList_Check(source.ptr()) ? PyList_GetItem(source.ptr(), count)
                                                  : PyTuple_GetItem(source.ptr(), count);
      if (item == nullptr || !PyFloat_Check(item)) {
        PyErr_Clear();
        break;
      }
      values[count] = PyFloat_AsDouble(item);
    }
    if (count == values.size()) {
      return values;
    }
  }
  return as_vector(Array<double>(source, name));
}

Floats to_numpy(Matrix values) {
  const std::array shape{values.rows(), values.cols()};
  return to_numpy(std::move(values), shape);
}

Floats to_numpy(Vector values) {
  const std::array shape{values.size()};
  return to_numpy(std::move(values), shape);
}

template class Array<float>;
template class Array<double>;
template class Array<std::complex<float>>;
template class Array<std::complex<double>>;
template class Array<Index>;
template struct Result<float>;
template struct Result<double>;
template struct Result<std::complex<float>>;
template struct Result<std::complex<double>>;

}  // namespace kinema::python
