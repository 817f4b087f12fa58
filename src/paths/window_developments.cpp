#include <algorithm>
#include <vector>

#include "kernels/development/step_exponentials.hpp"
#include "paths/development_pass.hpp"
#include "paths/window_passes.hpp"

namespace kinema {
namespace {

template <typename Scalar>
class DevelopmentWindowPasses final : public WindowPasses<RealOf<Scalar>> {
 public:
  using Real = RealOf<Scalar>;

  DevelopmentWindowPasses(const PathBatch<Real>& paths, const Generators<Scalar>& generators,
                          const Windows& windows, const WindowCosts& costs)
      : WindowPasses<Real>(paths, {windows, paths.padded_length(), costs},
                           compute_sizes(generators.shape())),
        generators_(generators) {
    require(paths.dimension() == generators.shape().dimension,
            "the paths have {} dimensions, but a channel has {} generators", paths.dimension(),
            generators.shape().dimension);
  }

 private:
  static WindowSizes compute_sizes(const GeneratorShape& shape) {
    const Index size = shape.matrix_size * shape.matrix_size * reals_in<Scalar>;
    const Index operations = shape.channels * (size * shape.matrix_size * reals_in<Scalar> + 100);
    return {shape.channels, size, size, 3e-11 * static_cast<double>(operations)};
  }

  void write_factors(const WindowBlock<Real>& block, std::span<Real> factors) const override {
    if (this->get_layout().has_step_factors()) {
      return write_step_exponentials(block, as_scalars<Scalar>(factors));
    }
    try {
      develop(block.list_segments(), generators_, Output::last, as_scalars<Scalar>(factors));
    } catch (const Overflow&) {  // NOLINT(bugprone-empty-catch)
      // The factors are written all the same, and the windows' check names the path and the
      // samples.
    }
  }

  void write_step_exponentials(const WindowBlock<Real>& block, std::span<Scalar> factors) const {
    const PathBatch<Real> parts(block.get_samples(), generators_.shape().dimension);
    const DevelopmentPass<Scalar> pass{
        .paths = parts,
        .generators = generators_,
        .is_sequence = true,
        .cost = {4, 0},
        .table = kernels::active<kernels::StepExponentialKernels<Real>>()};
    pass.run_forward([&](auto& segment, Index piece, Index channel) {
      const auto [part, first_step, steps] = pass.schedule.pieces[piece];
      const Index row = block.get_parts()[part].first_row + first_step;
      segment.forward.states = as_reals(factors.data() + pass.get_piece_offset(row, channel));
    });
    for (Index index = 0; index < parts.count(); ++index) {
      const auto& part = block.get_parts()[index];
      const Index steps = parts.length(index) - 1;
      set_identities(factors.subspan((part.first_row + steps) * pass.state_stride,
                                     (part.factor_count - steps) * pass.state_stride),
                     pass.shape.matrix_size);
    }
  }

  void multiply_windows(const kernels::WindowRun& run,
                        std::span<const kernels::WindowLane<Real, Real>> lanes) const override {
    multiply_factors(run, lanes);
  }

  void multiply_factors(const kernels::WindowRun& run,
                        std::span<const kernels::WindowLane<Real, Real>> lanes) const override {
    kernels::active<kernels::WindowKernels<kernels::MatrixProducts, Real>>().multiply(
        {generators_.shape().matrix_size, is_complex_v<Scalar>}, run, lanes);
  }

  void backpropagate_factors(const WindowBlock<Real>& block, std::span<const Real> factors,
                             std::span<const Real> factor_gradients,
                             BlockGradients<Real>& gradients) const override {
    const PathBatch<Real> segments = block.list_segments();
    const Index row_size = segments.padded_length() * segments.dimension();
    const bool needs_paths = !gradients.samples.front().empty();
    std::vector<Real> segment_gradients(needs_paths ? segments.count() * row_size : 0);
    develop_backward(segments, generators_, Output::last, as_scalars<const Scalar>(factors),
                     as_scalars<const Scalar>(factor_gradients),
                     {as_scalars<Scalar>(std::span(gradients.parameters)), segment_gradients});
    if (needs_paths) {
      gradients.add_segments(block, segment_gradients, segments.padded_length(),
                             segments.dimension());
    }
  }

  [[nodiscard]] std::string describe_output() const override {
    return format_text("{} development", to_string(generators_.group()));
  }

  const Generators<Scalar>& generators_;
};

}  // namespace

template <typename Scalar>
void develop_windows(const PathBatch<RealOf<Scalar>>& paths, const Generators<Scalar>& generators,
                     const Windows& windows, SpanOf<Scalar> developments) {
  constexpr WindowCosts costs{.step_factor = 2, .segment_setup = 10, .segment_products = 2};
  DevelopmentWindowPasses(paths, generators, windows, costs).forward(as_reals(developments));
}

template <typename Scalar>
void develop_windows_backward(const PathBatch<RealOf<Scalar>>& paths,
                              const Generators<Scalar>& generators, const Windows& windows,
                              SpanOf<const Scalar> cotangents,
                              DevelopmentGradients<Scalar> gradients) {
  require(gradients.group_count == 1, "group_count must be 1 for windows, got {}",
          gradients.group_count);
  if (!gradients.generators.empty()) {
    require_rows(gradients.generators.size(), 1, generators.shape().entries(),
                 "generators' gradient");
  }
  // Each factor's gradient is a `develop_backward` of its own, even that of a single step.
  constexpr WindowCosts costs{.step_factor = 8, .segment_setup = 6, .segment_products = 2};
  DevelopmentWindowPasses(paths, generators, windows, costs)
      .backward(as_reals(cotangents), gradients.paths, as_reals(gradients.generators));
  if (!(all_finite(gradients.generators) && all_finite(gradients.paths)) &&
      all_finite(cotangents) &&
      std::ranges::all_of(paths.all(), [](auto path) { return all_finite(path); })) {
    fail<Overflow>("the gradient of the {} windows overflows {}: scale the paths down",
                   to_string(generators.group()), precision_name<Scalar>);
  }
}

#define KINEMA_INSTANTIATE(Scalar)                                                           \
  template void develop_windows(const PathBatch<RealOf<Scalar>>&, const Generators<Scalar>&, \
                                const Windows&, SpanOf<Scalar>);                             \
  template void develop_windows_backward(const PathBatch<RealOf<Scalar>>&,                   \
                                         const Generators<Scalar>&, const Windows&,          \
                                         SpanOf<const Scalar>, DevelopmentGradients<Scalar>);
KINEMA_FOR_EACH_SCALAR(KINEMA_INSTANTIATE)
#undef KINEMA_INSTANTIATE

}  // namespace kinema
