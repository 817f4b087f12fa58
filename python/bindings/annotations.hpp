#pragma once

// Every translation unit must see the same type casters.
#include <nanobind/nanobind.h>
#include <nanobind/stl/array.h>
#include <nanobind/stl/filesystem.h>
#include <nanobind/stl/optional.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/string_view.h>
#include <nanobind/stl/variant.h>
#include <nanobind/stl/vector.h>

#include <algorithm>
#include <filesystem>
#include <functional>
#include <utility>

// Python objects whose C++ type states their annotation in the generated stub `_kinema.pyi`. The
// annotations cost nothing at run time. A bare `nb::tuple`, `nb::list` or `nb::dict` in a signature
// fails `mypy --strict`.

namespace kinema::python {

namespace nb = nanobind;

template <std::size_t size>
struct StringLiteral {
  // NOLINTBEGIN(*-avoid-c-arrays, *-explicit-constructor): nanobind takes a built-in array.
  constexpr StringLiteral(const char (&source)[size]) { std::copy_n(source, size, text); }
  char text[size]{};
  // NOLINTEND(*-avoid-c-arrays, *-explicit-constructor)
};

template <StringLiteral annotation>
struct Annotation {};

/// An argument that the function itself validates, so that errors name it.
template <StringLiteral annotation>
using Argument = nb::typed<nb::handle, Annotation<annotation>>;
template <StringLiteral annotation>
using Object = nb::typed<nb::object, Annotation<annotation>>;

template <typename Item>
using Iterable = nb::typed<nb::handle, nb::typed<nb::iterable, Item>>;
template <typename... Items>
using Tuple = nb::typed<nb::tuple, Items...>;

/// As a parameter it accepts None, which `to_vector` reads as empty and `Array` refuses by name.
using ArrayLike = Argument<
    "numpy.typing.ArrayLike | collections.abc.Sequence[numpy.typing.ArrayLike | None] | None">;
/// A path as a parameter. nanobind's own annotation omits the type argument of `os.PathLike`.
using FilePath = nb::typed<std::filesystem::path>;
using AnyArray = Object<"numpy.typing.NDArray[typing.Any]">;
using Floats = Object<"numpy.typing.NDArray[numpy.float64]">;

/// `nb::make_tuple` with the item types in its annotation.
template <typename... Items>
Tuple<std::decay_t<Items>...> pack_tuple(Items&&... items) {
  return nb::make_tuple(std::forward<Items>(items)...);
}

/// A list of `convert(item)`. The items of an rvalue container are moved.
template <typename Range, typename Convert = std::identity>
auto to_list(Range&& items, const Convert& convert = {}) {
  using Item = std::decay_t<decltype(*items.begin())>;
  nb::typed<nb::list, std::decay_t<std::invoke_result_t<const Convert&, Item>>> list;
  for (auto&& item : items) {
    list.append(convert(std::forward_like<Range>(item)));
  }
  return list;
}

/// A tuple of `convert(item)`.
template <typename Range, typename Convert = std::identity>
auto to_tuple(const Range& items, const Convert& convert = {}) {
  nb::tuple_builder tuple(std::size(items));
  for (const auto& item : items) {
    tuple.put(convert(item));
  }
  return Tuple<std::decay_t<decltype(convert(*items.begin()))>, nb::ellipsis>(tuple.commit());
}

}  // namespace kinema::python

namespace nanobind::detail {

template <kinema::python::StringLiteral annotation>
struct type_caster<kinema::python::Annotation<annotation>> {
  static constexpr auto Name = const_name(annotation.text);  // NOLINT(*-identifier-naming)
};

template <>
struct typed_name<std::filesystem::path>
    : type_caster<kinema::python::Annotation<"str | os.PathLike[str]">> {};

template <>
struct has_arg_defaults<kinema::python::ArrayLike> : std::true_type {};

}  // namespace nanobind::detail
