#include <algorithm>
#include <vector>

#include "kernels/dispatch.hpp"
#include "paths/batch.hpp"
#include "paths/signature_internal.hpp"
#include "paths/window_passes.hpp"

namespace kinema {
namespace {

/// The outputs are log-signatures if there is a basis.
template <typename Real, typename Work>
class SignatureWindowPasses final : public WindowPasses<Real, Work> {
 public:
  SignatureWindowPasses(const PathBatch<Real>& paths, const Levels& levels, const Windows& windows,
                        const LyndonBasis* basis = nullptr)
      : SignatureWindowPasses(paths, WindowLayout(windows, paths.padded_length(), costs), levels,
                              basis) {}

 private:
  static constexpr WindowCosts costs{
      .step_factor = 4.5, .segment_setup = 1, .segment_products = 36};

  SignatureWindowPasses(const PathBatch<Real>& paths, const WindowLayout& layout,
                        const Levels& levels, const LyndonBasis* basis)
      : WindowPasses<Real, Work>(
            paths, layout,
            {1, layout.has_step_factors() ? levels.dimension() : levels.size(),
             basis == nullptr ? levels.size() : basis->size(), estimate_chen_seconds(levels)}),
        products_{levels, layout.has_step_factors(),
                  basis == nullptr ? nullptr : &basis->tables()} {
    // A block holds its factors or a run's suffix products, and a few temporaries.
    const Index count = layout.get_level_count() > 1
                            ? layout.get_window_count()
                            : std::min(layout.get_run().window_count, layout.get_run().pivot);
    signature_size(levels.dimension(), levels.depth(), count + 8, sizeof(Work));
  }

  void write_factors(const WindowBlock<Work>& block, std::span<Work> factors) const override {
    if (!products_.factors_are_increments) {
      // A product's top-level term depends on no other top-level terms of its factors.
      const auto top =
          products_.basis == nullptr ? kernels::TopLevel::whole : kernels::TopLevel::lyndon;
      write_signatures(block.list_segments(), products_.levels, top, factors);
      return;
    }
    const Index d = products_.levels.dimension();
    for (std::size_t index = 0; index < block.get_parts().size(); ++index) {
      const auto& part = block.get_parts()[index];
      const std::span<const Work> samples = block.get_samples()[index];
      const std::span increments = factors.subspan(part.first_row * d, part.factor_count * d);
      std::fill(std::transform(samples.begin() + d, samples.end(), samples.begin(),
                               increments.begin(), std::minus{}),
                increments.end(), 0);
    }
  }

  void multiply_windows(const kernels::WindowRun& run,
                        std::span<const kernels::WindowLane<Real, Work>> lanes) const override {
    kernels::active<kernels::WindowKernels<kernels::SignatureProducts, Real, Work>>().multiply(
        products_, run, lanes);
  }

  void multiply_factors(const kernels::WindowRun& run,
                        std::span<const kernels::WindowLane<Work, Work>> lanes) const override {
    kernels::active<kernels::WindowKernels<kernels::SignatureProducts, Work>>().multiply(
        {products_.levels, false, nullptr}, run, lanes);
  }

  void backpropagate_factors(const WindowBlock<Work>& block, std::span<const Work> /*factors*/,
                             std::span<const Work> factor_gradients,
                             BlockGradients<Work>& gradients) const override {
    const Index d = products_.levels.dimension();
    if (!products_.factors_are_increments) {
      const PathBatch<Work> segments = block.list_segments();
      std::vector<Work> segment_gradients(segments.count() * segments.padded_length() * d);
      write_signature_gradients<Work>(segments, products_.levels, factor_gradients,
                                      segment_gradients);
      return gradients.add_segments(block, segment_gradients, segments.padded_length(), d);
    }
    for (std::size_t index = 0; index < block.get_parts().size(); ++index) {
      const std::span increments = factor_gradients.subspan(block.get_parts()[index].first_row * d);
      std::vector<Work>& samples = gradients.samples[index];
      for (Index entry = 0; entry + d < std::ssize(samples); ++entry) {
        samples[entry] -= increments[entry];
        samples[entry + d] += increments[entry];
      }
    }
  }

  [[nodiscard]] std::string describe_output() const override {
    return products_.basis == nullptr ? "signature" : "log-signature";
  }

  kernels::SignatureProducts products_;
};

template <typename Real>
SignatureWindowPasses<Real, Real> make_window_passes(const PathBatch<Real>& paths, Index depth,
                                                     const Windows& windows) {
  return {paths, make_levels(paths.dimension(), depth), windows};
}

template <typename Real>
SignatureWindowPasses<Real, double> make_window_passes(const PathBatch<Real>& paths,
                                                       const LyndonBasis& basis,
                                                       const Windows& windows) {
  return {paths, make_levels(paths.dimension(), basis), windows, &basis};
}

}  // namespace

template <typename Real>
void signature_windows(const PathBatch<Real>& paths, Index depth, const Windows& windows,
                       SpanOf<Real> signatures) {
  make_window_passes(paths, depth, windows).forward(signatures);
}

template <typename Real>
void signature_windows_backward(const PathBatch<Real>& paths, Index depth, const Windows& windows,
                                SpanOf<const Real> cotangents, SpanOf<Real> path_gradients) {
  make_window_passes(paths, depth, windows).backward(cotangents, path_gradients);
}

template <typename Real>
void log_signature_windows(const PathBatch<Real>& paths, const LyndonBasis& basis,
                           const Windows& windows, SpanOf<Real> log_signatures) {
  make_window_passes(paths, basis, windows).forward(log_signatures);
}

template <typename Real>
void log_signature_windows_backward(const PathBatch<Real>& paths, const LyndonBasis& basis,
                                    const Windows& windows, SpanOf<const Real> cotangents,
                                    SpanOf<Real> path_gradients) {
  make_window_passes(paths, basis, windows).backward(cotangents, path_gradients);
}

#define KINEMA_INSTANTIATE(Real)                                                                  \
  template void signature_windows(const PathBatch<Real>&, Index, const Windows&, SpanOf<Real>);   \
  template void signature_windows_backward(const PathBatch<Real>&, Index, const Windows&,         \
                                           SpanOf<const Real>, SpanOf<Real>);                     \
  template void log_signature_windows(const PathBatch<Real>&, const LyndonBasis&, const Windows&, \
                                      SpanOf<Real>);                                              \
  template void log_signature_windows_backward(const PathBatch<Real>&, const LyndonBasis&,        \
                                               const Windows&, SpanOf<const Real>, SpanOf<Real>);
KINEMA_INSTANTIATE(float)
KINEMA_INSTANTIATE(double)
#undef KINEMA_INSTANTIATE

}  // namespace kinema
