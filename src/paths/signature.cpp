#include "kinema/paths/signature.hpp"

#include <unistd.h>

#include <algorithm>
#include <limits>

#include "kernels/dispatch.hpp"
#include "kernels/signature/chen.hpp"
#include "paths/batch.hpp"
#include "paths/scalars.hpp"
#include "paths/signature_internal.hpp"

namespace kinema {
namespace {

// Calls `visit(levels, offset, pair count)` on chunks of the pairs, after checking that
// `other_sizes` equal the factors' size.
template <typename Real>
void for_each_pair_chunk(const SignaturePairs<Real>& factors,
                         std::initializer_list<std::size_t> other_sizes, auto visit) {
  const Levels levels = make_levels(factors.dimension, factors.depth);
  const Index count = std::ssize(factors.first) / levels.size();
  require_rows(factors.first.size(), count, levels.size(), "first signatures");
  require_rows(factors.second.size(), count, levels.size(), "second signatures");
  for (const std::size_t size : other_sizes) {
    require_rows(size, count, levels.size(), "products and gradients");
  }
  parallel_for_chunks(
      count, static_cast<double>(count) * estimate_chen_seconds(levels),
      [&](Index first, Index end) { visit(levels, first * levels.size(), end - first); });
}

}  // namespace

void require_memory(double bytes, std::string_view name, Index dimension, Index depth) {
  static const double memory =
      static_cast<double>(sysconf(_SC_PHYS_PAGES)) * static_cast<double>(sysconf(_SC_PAGESIZE));
  require(bytes <= memory,
          "at depth {} in {} dimensions, {} would take {:.3g} GB, and this machine has {:.3g} GB",
          depth, dimension, name, bytes / 1e9, memory / 1e9);
}

template <typename Real>
void propagate_non_finite(std::span<const Real> path, Index path_index, std::span<Real> result) {
  if (!all_finite(path)) {
    std::ranges::fill(result, std::numeric_limits<Real>::quiet_NaN());
  } else if (!all_finite(result)) {
    fail<Overflow>("the signature of path {} is too large for {}; scale the path down", path_index,
                   precision_name<Real>);
  }
}

Index signature_size(Index dimension, Index depth, Index count, Index term_bytes) {
  require(dimension > 0, "a path needs at least one dimension");
  require(depth >= 1 && depth <= kernels::max_signature_depth,
          "the depth must be at least 1 and at most {}, got {}", kernels::max_signature_depth,
          depth);
  double terms = 0;
  for (Index level = 0; level < depth; ++level) {
    terms = (terms + 1) * static_cast<double>(dimension);
  }
  require_memory(
      terms * static_cast<double>(std::max<Index>(count, 1)) * static_cast<double>(term_bytes),
      count > 1 ? "the signatures" : "one signature", dimension, depth);
  return static_cast<Index>(terms);
}

Levels make_levels(Index dimension, Index depth) {
  signature_size(dimension, depth, 1, sizeof(float));
  return {dimension, depth};
}

template <typename Real>
void signature(const PathBatch<Real>& paths, Index depth, SpanOf<Real> signatures) {
  const Levels levels = make_levels(paths.dimension(), depth);
  const Index size = levels.size();
  require_rows(signatures.size(), paths.count(), size, "signatures");
  if (!write_signatures(paths, levels, kernels::TopLevel::whole, signatures)) {
    for (Index path = 0; path < paths.count(); ++path) {
      propagate_non_finite(paths[path], path, signatures.subspan(path * size, size));
    }
  }
}

template <typename Real>
void signature_backward(const PathBatch<Real>& paths, Index depth, SpanOf<const Real> cotangents,
                        SpanOf<Real> path_gradients) {
  const Levels levels = make_levels(paths.dimension(), depth);
  require_rows(cotangents.size(), paths.count(), levels.size(), "signatures' gradients");
  require_rows(path_gradients.size(), paths.count(), paths.padded_length() * paths.dimension(),
               "paths' gradients");
  write_signature_gradients(paths, levels, cotangents, path_gradients);
  clear_unused_gradients(paths.count(), cotangents, path_gradients);
}

template <typename Real>
void chen_product(const SignaturePairs<Real>& factors, SpanOf<Real> products) {
  const auto multiply = kernels::active<kernels::ChenKernels<Real>>().multiply;
  for_each_pair_chunk(
      factors, {products.size()}, [&](const Levels& levels, Index offset, Index pairs) {
        if (multiply(levels, pairs, &factors.first[offset], &factors.second[offset],
                     &products[offset])) {
          return;
        }
        const Index size = levels.size();
        for (Index entry = offset; entry < offset + pairs * size; entry += size) {
          if (!all_finite(&products[entry], size) && all_finite(&factors.first[entry], size) &&
              all_finite(&factors.second[entry], size)) {
            fail<Overflow>("product {} is too large for {}", entry / size, precision_name<Real>);
          }
        }
      });
}

template <typename Real>
void chen_product_backward(const SignaturePairs<Real>& factors, SpanOf<const Real> cotangents,
                           SpanOf<Real> first_gradients, SpanOf<Real> second_gradients) {
  const auto backward = kernels::active<kernels::ChenKernels<Real>>().backward;
  for_each_pair_chunk(
      factors, {cotangents.size(), first_gradients.size(), second_gradients.size()},
      [&](const Levels& levels, Index offset, Index pairs) {
        backward(levels, pairs, &factors.first[offset], &factors.second[offset],
                 &cotangents[offset], &first_gradients[offset], &second_gradients[offset]);
        const Index size = pairs * levels.size();
        for (const std::span<Real> gradients : {first_gradients, second_gradients}) {
          clear_unused_gradients(pairs, cotangents.subspan(offset, size),
                                 gradients.subspan(offset, size));
        }
      });
}

#define KINEMA_INSTANTIATE(Real)                                                       \
  template void propagate_non_finite(std::span<const Real>, Index, std::span<Real>);   \
  template void signature(const PathBatch<Real>&, Index, SpanOf<Real>);                \
  template void signature_backward(const PathBatch<Real>&, Index, SpanOf<const Real>,  \
                                   SpanOf<Real>);                                      \
  template void chen_product(const SignaturePairs<Real>&, SpanOf<Real>);               \
  template void chen_product_backward(const SignaturePairs<Real>&, SpanOf<const Real>, \
                                      SpanOf<Real>, SpanOf<Real>);
KINEMA_INSTANTIATE(float)
KINEMA_INSTANTIATE(double)
#undef KINEMA_INSTANTIATE

}  // namespace kinema
