#include "kinema/paths/development.hpp"

#include "kinema/paths/development_stream.hpp"
#include "kinema/paths/windows.hpp"
#include "path_argument.hpp"

namespace kinema::python {
namespace {

/// Calls `visit` with a value of the scalar type that the generators take in this group.
template <typename Visit>
auto dispatch_scalar(bool single_precision, bool complex, Group group, Visit visit) {
  return dispatch_real(single_precision, [&]<typename Real>(Real real) {
    return complex || is_complex(group) ? visit(std::complex<Real>{}) : visit(real);
  });
}

template <typename Scalar>
Generators<Scalar> to_generators(nb::handle source, Group group) {
  const Array<Scalar> array(source, "generators");
  return {group, get_generator_shape(array), array.values()};
}

template <typename Scalar>
AnyArray copy_to_numpy(std::span<const Scalar> values, std::initializer_list<Index> shape) {
  const Result<Scalar> result(shape);
  std::copy_n(values.data(), values.size(), result.values.data());
  return result.array;
}

/// The arguments that every development takes.
template <typename Scalar, PathEncoding encoding = PathEncoding::samples>
struct DevelopmentCall {
  /// With an axis of `step_count` after the batch, if that is given.
  [[nodiscard]] std::vector<Index> get_result_shape(std::optional<Index> step_count) const {
    const auto [channels, d, m] = generators.shape();
    return step_count ? paths.shape({*step_count, channels, m, m}) : paths.shape({channels, m, m});
  }

  [[nodiscard]] std::vector<Index> get_development_shape(bool sequence) const {
    const Index state_count =
        paths.batch().padded_length() + (encoding == PathEncoding::increments ? 1 : 0);
    return get_result_shape(sequence ? std::optional(state_count) : std::nullopt);
  }

  template <typename Work>
  void run(const Work& work) const {
    const GeneratorShape& shape = generators.shape();
    without_gil(work, paths.should_release_gil(shape.entries() * shape.matrix_size));
  }

  TypedPaths<RealOf<Scalar>, encoding> paths;
  Generators<Scalar> generators;
};

/// Calls `visit` with the `DevelopmentCall` of the scalar type that the arguments select.
template <PathEncoding encoding = PathEncoding::samples, typename Visit>
auto dispatch_development(nb::handle paths, nb::handle generators, nb::handle lengths,
                          std::string_view group_name, Visit visit) {
  const UntypedPaths inputs(paths);
  const UntypedArray matrices(generators);
  const Group group = parse_group(group_name);
  const auto call = [&]<typename Scalar>(Scalar) {
    return visit(DevelopmentCall<Scalar, encoding>{{inputs, lengths},
                                                   to_generators<Scalar>(matrices.array, group)});
  };
  return dispatch_scalar(inputs.is_single && matrices.is_single, matrices.is_complex, group, call);
}

Output to_output(bool sequence) {
  return sequence ? Output::sequence : Output::last;
}

AnyArray develop_arrays(ArrayLike paths, ArrayLike generators, ArrayLike lengths,
                        std::string_view group, bool sequence, bool increments) {
  const auto visit =
      [&]<typename Scalar, PathEncoding encoding>(const DevelopmentCall<Scalar, encoding>& call) {
        const auto& batch = call.paths.batch();
        const Result<Scalar> result(call.get_development_shape(sequence));
        call.run([&] { develop(batch, call.generators, to_output(sequence), result.values); });
        return result.array;
      };
  return increments ? dispatch_development<PathEncoding::increments>(paths, generators, lengths,
                                                                     group, visit)
                    : dispatch_development(paths, generators, lengths, group, visit);
}

/// `needs_gradient` is for the paths and the generators. A gradient that is not needed is empty.
/// The generators' gradients for `group_count` equal ranges of paths are concatenated.
auto develop_arrays_backward(std::array<bool, 2> needs_gradient, ArrayLike developments,
                             ArrayLike cotangents, ArrayLike paths, ArrayLike generators,
                             ArrayLike lengths, std::string_view group, bool sequence,
                             bool increments, Index group_count) {
  const auto visit =
      [&]<typename Scalar, PathEncoding encoding>(const DevelopmentCall<Scalar, encoding>& call) {
        const Array<Scalar> values(developments, "developments");
        const Array<Scalar> weights(cotangents, "cotangents");
        const std::vector<Index> shape = call.get_development_shape(sequence);
        values.require_shape(shape, "shaped as develop returns them");
        weights.require_shape(shape, "shaped as the developments");

        const auto& batch = call.paths.batch();
        const auto [channels, d, m] = call.generators.shape();
        const std::vector<Index> empty_shape{0};
        const Result<RealOf<Scalar>> path_gradient(
            needs_gradient[0] ? call.paths.shape({batch.padded_length(), batch.dimension()})
                              : empty_shape);
        const Result<Scalar> generator_gradient(
            needs_gradient[1] ? std::vector{group_count * channels, d, m, m} : empty_shape);
        call.run([&] {
          develop_backward(batch, call.generators, to_output(sequence), values.values(),
                           weights.values(),
                           {generator_gradient.values, path_gradient.values, group_count});
        });
        return pack_tuple(path_gradient.array, generator_gradient.array);
      };
  return increments ? dispatch_development<PathEncoding::increments>(paths, generators, lengths,
                                                                     group, visit)
                    : dispatch_development(paths, generators, lengths, group, visit);
}

AnyArray develop_array_windows(ArrayLike paths, ArrayLike generators, ArrayLike lengths,
                               std::string_view group, const Windows& windows) {
  const auto visit = [&]<typename Scalar>(const DevelopmentCall<Scalar>& call) {
    const auto& batch = call.paths.batch();
    const Result<Scalar> result(call.get_result_shape(windows.count(batch.padded_length())));
    call.run([&] { develop_windows(batch, call.generators, windows, result.values); });
    return result.array;
  };
  return dispatch_development(paths, generators, lengths, group, visit);
}

/// As `develop_arrays_backward`.
auto develop_array_windows_backward(std::array<bool, 2> needs_gradient, ArrayLike cotangents,
                                    ArrayLike paths, ArrayLike generators, ArrayLike lengths,
                                    std::string_view group, const Windows& windows) {
  const auto visit = [&]<typename Scalar>(const DevelopmentCall<Scalar>& call) {
    const auto& batch = call.paths.batch();
    const Array<Scalar> weights(cotangents, "cotangents");
    weights.require_shape(call.get_result_shape(windows.count(batch.padded_length())),
                          "shaped as the result");
    const auto [channels, d, m] = call.generators.shape();
    const std::vector<Index> empty_shape{0};
    const Result<RealOf<Scalar>> path_gradient(
        needs_gradient[0] ? call.paths.shape({batch.padded_length(), batch.dimension()})
                          : empty_shape);
    const Result<Scalar> generator_gradient(needs_gradient[1] ? std::vector{channels, d, m, m}
                                                              : empty_shape);
    call.run([&] {
      develop_windows_backward(batch, call.generators, windows, weights.values(),
                               {generator_gradient.values, path_gradient.values});
    });
    return pack_tuple(path_gradient.array, generator_gradient.array);
  };
  return dispatch_development(paths, generators, lengths, group, visit);
}

AnyArray project_array(ArrayLike generators, std::string_view group_name) {
  const UntypedArray input(generators);
  const Group group = parse_group(group_name);
  return dispatch_scalar(input.is_single, input.is_complex, group, [&]<typename Scalar>(Scalar) {
    const Array<Scalar> matrices(input.array, "generators");
    const GeneratorShape shape = get_generator_shape(matrices);
    const Result<Scalar> result(matrices.shape());
    std::copy_n(matrices.data(), matrices.size(), result.values.data());
    project_generators(group, shape, result.values);
    return result.array;
  });
}

AnyArray draw_generators(std::string_view group_name, Index channels, Index dimension,
                         Index matrix_size, double scale, std::uint64_t seed) {
  const Group group = parse_group(group_name);
  Random random(seed);
  return dispatch_scalar(false, false, group, [&]<typename Scalar>(Scalar) {
    const auto generators =
        Generators<Scalar>::random(group, {channels, dimension, matrix_size}, random, scale);
    return copy_to_numpy(generators.values(), {channels, dimension, matrix_size, matrix_size});
  });
}

template <typename Scalar>
void bind_stream(nb::module_& module, const char* name) {
  using Stream = DevelopmentStream<Scalar>;
  nb::class_<Stream>(module, name)
      .def("push",
           [](Stream& stream, ArrayLike sample) {
             const Array<double> values(sample, "the sample");
             values.require_shape(values.rank() <= 1, "(dimension,)");
             stream.push(values.values());
           })
      .def("reset", &Stream::reset)
      .def("samples", &Stream::samples)
      .def("state", [](const Stream& stream) {
        const auto [channels, d, m] = stream.generators().shape();
        return copy_to_numpy(stream.state(), {channels, m, m});
      });
}

Object<"RealStream | ComplexStream"> create_stream(ArrayLike generators,
                                                   std::string_view group_name) {
  const UntypedArray matrices(generators);
  const Group group = parse_group(group_name);
  const auto create = [&]<typename Scalar>(Scalar) {
    return nb::cast(DevelopmentStream(to_generators<Scalar>(matrices.array, group)));
  };
  return matrices.is_complex || is_complex(group) ? create(std::complex<double>{}) : create(0.0);
}

}  // namespace

void bind_development(nb::module_& module) {
  module.def("call_with_outputs", call_with_outputs,
             nb::sig("def call_with_outputs(outputs: list[typing.Any], "
                     "function: collections.abc.Callable[[], typing.Any], /) -> typing.Any"));
  module.def("develop", develop_arrays);
  module.def("develop_backward", develop_arrays_backward);
  nb::class_<Windows>(module, "Windows")
      .def_static("sliding", &Windows::sliding)
      .def_static("dyadic", &Windows::dyadic)
      .def_static("prefixes", &Windows::prefixes)
      .def("count", &Windows::count);
  module.def("develop_windows", develop_array_windows);
  module.def("develop_windows_backward", develop_array_windows_backward);
  module.def("project_generators", project_array);
  module.def("random_generators", draw_generators);
  bind_stream<double>(module, "RealStream");
  bind_stream<std::complex<double>>(module, "ComplexStream");
  module.def("create_stream", create_stream);
}

}  // namespace kinema::python
