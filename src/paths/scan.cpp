#include "kinema/paths/scan.hpp"

#include <algorithm>

#include "paths/batch.hpp"
#include "paths/scalars.hpp"
#include "paths/scan_pass.hpp"

namespace kinema {
namespace internal {

// Arrays of Aₜ and bₜ, or of their gradients, that cover the whole batch.
template <typename Real, typename Number>
struct ScanArrays {
  ScanArrays(const ScanPass<Real>& pass, const ScanShape& shape, std::span<Number> element_array,
             std::span<Number> input_array)
      : elements(pass.make_view(element_array.data(), shape.block_size * shape.block_size)),
        inputs(pass.make_view(input_array.data(), shape.block_size)) {
    require_rows(element_array.size(), shape.batch, elements.sequence_stride, "elements");
    require_rows(input_array.size(), shape.batch, inputs.sequence_stride, "inputs");
  }

  ScanCoefficients<Number> operator()(const ScanTileRange& tile) const {
    return {elements.slice(tile.first_sequence, tile.first_step),
            inputs.slice(tile.first_sequence, tile.first_step)};
  }

  kernels::ScanView<Number> elements;
  kernels::ScanView<Number> inputs;
};

}  // namespace internal

using internal::ScanArrays;
using internal::ScanPass;
using internal::ScanTileRange;

template <typename Real>
void scan_exponentials(const ScanArguments<Real>& arguments, SpanOf<Real> states) {
  const ScanPass<Real> pass(arguments.shape, arguments.lengths, arguments.initial_state, false, 0);
  const ScanArrays arrays(pass, arguments.shape, arguments.elements, arguments.inputs);
  pass.run_forward(states, arrays, [&](Index sequence, Index step) {
    return all_finite(arrays.elements.at(sequence, step), arrays.elements.step_stride) &&
           all_finite(arrays.inputs.at(sequence, step), arrays.inputs.step_stride);
  });
}

template <typename Real>
void scan_exponentials_backward(const ScanArguments<Real>& arguments, SpanOf<const Real> states,
                                SpanOf<const Real> cotangents,
                                const ScanGradients<Real>& gradients) {
  const ScanShape& shape = arguments.shape;
  const ScanPass<Real> pass(shape, arguments.lengths, arguments.initial_state, false, 0);
  const ScanArrays arrays(pass, shape, arguments.elements, arguments.inputs);
  const ScanArrays targets(pass, shape, gradients.elements, gradients.inputs);
  const std::vector<Index> lengths = pass.run_backward(
      states, cotangents, gradients.initial_state, arrays, targets, [](const ScanTileRange&) {});
  for (Index sequence = 0; sequence < shape.batch; ++sequence) {
    for (const auto& view : {targets.elements, targets.inputs}) {
      std::fill(view.at(sequence, lengths[sequence]), view.at(sequence, shape.length), Real{0});
    }
  }
}

#define KINEMA_INSTANTIATE(Real)                                                           \
  template void scan_exponentials(const ScanArguments<Real>&, SpanOf<Real>);               \
  template void scan_exponentials_backward(const ScanArguments<Real>&, SpanOf<const Real>, \
                                           SpanOf<const Real>, const ScanGradients<Real>&);
KINEMA_INSTANTIATE(float)
KINEMA_INSTANTIATE(double)
#undef KINEMA_INSTANTIATE

}  // namespace kinema
