#include "kinema/paths/scan.hpp"

#include "kinema/paths/linear_cde.hpp"
#include "path_argument.hpp"

namespace kinema::python {
namespace {

/// A gradient with the shape of `argument`. `needed` says whether Python receives it.
template <typename Real>
struct ArgumentGradient : Result<Real> {
  ArgumentGradient(const Array<Real>& argument, bool needed)
      : Result<Real>(argument.shape()), output(needed ? this->array : Result<Real>({0}).array) {}

  AnyArray output;
};

template <typename Real>
struct ScanCall {
  ScanCall(nb::handle element_source, nb::handle input_source, nb::handle state_source,
           nb::handle length_source)
      : elements(element_source, "elements"),
        inputs(input_source, "inputs"),
        initial_state(state_source, "initial_state") {
    const Index batch_rank = elements.rank() - 4;
    elements.require_shape(
        batch_rank >= 0 && elements.shape(batch_rank + 2) == elements.shape(batch_rank + 3),
        "(..., time, channel, m, m)");
    inputs.require_shape(elements.shape().first(batch_rank + 3),
                         "(..., time, channel, m), as the elements are");
    std::vector<Index> state_shape(std::from_range, inputs.shape());
    state_shape.erase(state_shape.begin() + batch_rank);
    initial_state.require_shape(state_shape, "(..., channel, m), as the elements are");
    const Shape batch_shape = elements.shape().first(batch_rank);
    const Shape core = elements.shape().subspan(batch_rank);
    const Index batch = std::ranges::fold_left(batch_shape, Index{1}, std::multiplies{});
    arguments = {{batch, core[0], core[1], core[2]},
                 elements.values(),
                 inputs.values(),
                 initial_state.values()};
    if (!length_source.is_none()) {
      lengths.emplace(length_source, "lengths");
      lengths->require_shape(
          (batch == 1 && lengths->size() == 1) || std::ranges::equal(lengths->shape(), batch_shape),
          "one number for each sequence");
      arguments.lengths = lengths->values();
    }
  }

  void run(const auto& work) const { without_gil(work, elements.size() > 10'000); }

  Array<Real> elements;
  Array<Real> inputs;
  Array<Real> initial_state;
  std::optional<Array<Index>> lengths;
  ScanArguments<Real> arguments{};
};

/// The elements select the precision.
auto dispatch_scan(nb::handle elements, nb::handle inputs, nb::handle initial_state,
                   nb::handle lengths, auto visit) {
  const UntypedArray matrices(elements);
  return dispatch_real(matrices.is_single, [&]<typename Real>(Real) {
    return visit(ScanCall<Real>(matrices.array, inputs, initial_state, lengths));
  });
}

AnyArray scan_arrays(ArrayLike elements, ArrayLike inputs, ArrayLike initial_state,
                     ArrayLike lengths) {
  const auto visit = []<typename Real>(const ScanCall<Real>& call) {
    const Result<Real> states(call.inputs.shape());
    call.run([&] { scan_exponentials(call.arguments, states.values); });
    return states.array;
  };
  return dispatch_scan(elements, inputs, initial_state, lengths, visit);
}

auto scan_arrays_backward(std::array<bool, 3> needs_gradient, ArrayLike states,
                          ArrayLike cotangents, ArrayLike elements, ArrayLike inputs,
                          ArrayLike initial_state, ArrayLike lengths) {
  const auto visit = [&]<typename Real>(const ScanCall<Real>& call) {
    const Array<Real> state_array(states, "states");
    const Array<Real> cotangent_array(cotangents, "cotangents");
    const ArgumentGradient of_elements(call.elements, needs_gradient[0]);
    const ArgumentGradient of_inputs(call.inputs, needs_gradient[1]);
    const ArgumentGradient of_state(call.initial_state, needs_gradient[2]);
    call.run([&] {
      scan_exponentials_backward(call.arguments, state_array.values(), cotangent_array.values(),
                                 {of_elements.values, of_inputs.values, of_state.values});
    });
    return pack_tuple(of_elements.output, of_inputs.output, of_state.output);
  };
  return dispatch_scan(elements, inputs, initial_state, lengths, visit);
}

template <typename Real>
struct LinearCDECall {
  LinearCDECall(const UntypedPaths& input_source, nb::handle state_source,
                nb::handle generator_source, nb::handle weight_source, nb::handle lengths,
                std::string_view group, bool bias)
      : inputs(input_source, lengths),
        initial_state(state_source, "initial_state"),
        generators(generator_source, "generators"),
        input_weights(weight_source, "input_weights"),
        layer({parse_group(group), get_generator_shape(generators), generators.values()},
              input_weights.values(), bias) {
    input_weights.require_shape(generators.shape().first(3), "(channels, dimension, m)");
    initial_state.require_shape(inputs.shape({generators.shape(0), generators.shape(2)}),
                                "(..., channels, m), with the batch shape of the inputs");
  }

  void run(const auto& work) const {
    without_gil(work, inputs.should_release_gil(generators.size()));
  }

  TypedPaths<Real, PathEncoding::increments> inputs;
  Array<Real> initial_state;
  Array<Real> generators;
  Array<Real> input_weights;
  LinearCDE<Real> layer;
};

/// The inputs select the precision.
auto dispatch_linear_cde(auto visit, nb::handle inputs, const auto&... arguments) {
  const UntypedPaths paths(inputs);
  return dispatch_real(paths.is_single, [&]<typename Real>(Real) {
    return visit(LinearCDECall<Real>(paths, arguments...));
  });
}

AnyArray solve_arrays(ArrayLike inputs, ArrayLike initial_state, ArrayLike generators,
                      ArrayLike input_weights, ArrayLike lengths, std::string_view group,
                      bool bias) {
  const auto visit = []<typename Real>(const LinearCDECall<Real>& call) {
    const auto& batch = call.inputs.batch();
    const Result<Real> states(call.inputs.shape(
        {batch.padded_length(), call.generators.shape(0), call.generators.shape(2)}));
    call.run([&] { call.layer.solve(batch, call.initial_state.values(), states.values); });
    return states.array;
  };
  return dispatch_linear_cde(visit, inputs, initial_state, generators, input_weights, lengths,
                             group, bias);
}

auto solve_arrays_backward(std::array<bool, 4> needs_gradient, ArrayLike states,
                           ArrayLike cotangents, ArrayLike inputs, ArrayLike initial_state,
                           ArrayLike generators, ArrayLike input_weights, ArrayLike lengths,
                           std::string_view group, bool bias) {
  const auto visit = [&]<typename Real>(const LinearCDECall<Real>& call) {
    const auto& batch = call.inputs.batch();
    const Array<Real> state_array(states, "states");
    const Array<Real> cotangent_array(cotangents, "cotangents");
    const Result<Real> of_inputs(needs_gradient[0]
                                     ? call.inputs.shape({batch.padded_length(), batch.dimension()})
                                     : std::vector<Index>{0});
    const ArgumentGradient of_state(call.initial_state, needs_gradient[1]);
    const ArgumentGradient of_generators(call.generators, needs_gradient[2]);
    const ArgumentGradient of_weights(call.input_weights, needs_gradient[3]);
    call.run([&] {
      call.layer.solve_backward(
          batch, call.initial_state.values(), state_array.values(), cotangent_array.values(),
          {of_inputs.values, of_generators.values, of_weights.values, of_state.values});
    });
    return pack_tuple(of_inputs.array, of_state.output, of_generators.output, of_weights.output);
  };
  return dispatch_linear_cde(visit, inputs, initial_state, generators, input_weights, lengths,
                             group, bias);
}

}  // namespace

void bind_scan(nb::module_& module) {
  module.def("scan_exponentials", scan_arrays);
  module.def("scan_exponentials_backward", scan_arrays_backward);
  module.def("solve_linear_cde", solve_arrays);
  module.def("solve_linear_cde_backward", solve_arrays_backward);
}

}  // namespace kinema::python
