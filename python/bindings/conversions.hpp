#pragma once

#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "arrays.hpp"
#include "kinema/core/trajectory.hpp"
#include "kinema/geometry/rigid_transform.hpp"
#include "kinema/preprocessing/pipeline.hpp"
#include "kinema/primitives/constraint.hpp"
#include "kinema/primitives/limits.hpp"
#include "kinema/primitives/obstacle.hpp"

// Conversions of the library's value types that the bindings of several layers use.

namespace kinema::python {

// Text from files need not be UTF-8. As in Python's own file names, other bytes pass through as
// surrogates.

inline Object<"str"> to_text(std::string_view bytes) {
  PyObject* text = PyUnicode_DecodeUTF8(bytes.data(), std::ssize(bytes), "surrogateescape");
  if (text == nullptr) {
    nb::raise_python_error();
  }
  return nb::steal(text);
}

inline auto to_texts(std::span<const std::string> texts) {
  return to_tuple(texts, to_text);
}

/// Objects that are converted by `str`.
using TextsArgument = Iterable<nb::object>;
using OptionalText = std::optional<nb::handle>;

/// `str` of the item.
inline std::string from_text(nb::handle item) {
  PyObject* encoded = PyUnicode_AsEncodedString(nb::str(item).ptr(), "utf-8", "surrogateescape");
  if (encoded == nullptr) {
    nb::raise_python_error();
  }
  const auto bytes = nb::steal<nb::bytes>(encoded);
  return {bytes.c_str(), bytes.size()};
}

inline std::vector<std::string> from_texts(nb::handle items) {
  std::vector<std::string> result;
  for (const nb::handle item : items) {
    result.push_back(from_text(item));
  }
  return result;
}

// A motion crosses the boundary as the tuple (times, values, names, is_timed). In an argument, the
// times of an untimed motion may be None, and the values may be 1-D.
using MotionArgument = nb::typed<nb::handle, Tuple<ArrayLike, ArrayLike, TextsArgument, bool>>;
using MotionsArgument = nb::typed<nb::handle, nb::typed<nb::sequence, MotionArgument>>;
using MotionTuple = Tuple<Floats, Floats, Tuple<nb::str, nb::ellipsis>, bool>;

/// Errors call the motion `name`.
Trajectory to_trajectory(nb::handle motion, std::string_view name);
/// Errors call each motion `name` and its index.
std::vector<Trajectory> to_trajectories(nb::handle motions, std::string_view name);
/// The same for a fit. Refuses an array without times or names that looks like (dimension, time).
std::vector<Trajectory> to_demonstrations(nb::handle motions);

MotionTuple from_trajectory(Trajectory trajectory);

/// The fields of each `ViaPoint`.
using ViaPointsArgument = Iterable<Tuple<double, ArrayLike, ArrayLike, ArrayLike, ArrayLike>>;

std::vector<ViaPoint> to_via_points(ViaPointsArgument via_points);

/// From an array (frame, 4, 4) or (frame, 3, 3), or one such matrix. None gives no frames.
ObjectFrames to_object_frames(ArrayLike source);

/// The result of `kinema.limits.unpack_limits`.
using LimitsArgument = Tuple<nb::object, nb::ellipsis>;

Limits to_limits(const LimitsArgument& fields);

/// Pairs of a centre and a radius.
using ObstaclesArgument = Iterable<Tuple<ArrayLike, double>>;

std::vector<Obstacle> to_obstacles(ObstaclesArgument pairs);

/// A tuple of each glitch's fields.
inline auto from_glitches(std::span<const Glitch> glitches) {
  return to_list(glitches, [](const Glitch& glitch) {
    return pack_tuple(glitch.demonstration, glitch.row, glitch.column, glitch.value);
  });
}

/// The model that `fit` returns without the GIL, and the glitches that it excluded.
template <typename Fit>
auto fit_with_glitches(const Fit& fit) {
  std::vector<Glitch> glitches;
  auto model = without_gil([&] { return fit(&glitches); });
  return pack_tuple(std::move(model), from_glitches(glitches));
}

}  // namespace kinema::python
