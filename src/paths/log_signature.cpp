#include "kinema/paths/log_signature.hpp"

#include <algorithm>
#include <memory>

#include "kernels/dispatch.hpp"
#include "kernels/signature/logarithm.hpp"
#include "kinema/core/interrupt.hpp"
#include "paths/batch.hpp"
#include "paths/converted_samples.hpp"
#include "paths/scalars.hpp"
#include "paths/signature_internal.hpp"

namespace kinema {
namespace {

/// Calls `visit(first, count)` on chunks of the rows, in whole vectors if there are enough rows.
void for_each_row_chunk(Index row_count, Index vector_width, double row_seconds, auto visit) {
  const Index width = std::clamp<Index>(row_count / num_threads(), 1, vector_width);
  parallel_for_chunks(divide_rounding_up(row_count, width),
                      row_seconds * static_cast<double>(row_count), [&](Index first, Index end) {
                        visit(first * width, std::min(end * width, row_count) - first * width);
                      });
}

/// Computes log-signatures or their gradients in double precision, one block of paths at a time, so
/// that their signatures stay in the cache.
template <typename Real>
class LogSignaturePasses {
 public:
  LogSignaturePasses(const PathBatch<Real>& paths, const LyndonBasis& basis)
      : paths_(paths),
        tables_(basis.tables()),
        levels_(make_levels(paths.dimension(), basis)),
        size_(basis.size()) {
    constexpr Index cached_values = 32 * 1024;
    const Index converted_values = is_converted ? paths.padded_length() * paths.dimension() : 0;
    const Index vectors = cached_values / ((levels_.size() + converted_values) * kernels_.width);
    block_size_ =
        std::min(paths.count(), std::max<Index>(vectors, 1) * kernels_.width * num_threads());
    // Beside the block, a thread's logarithm and its gradient take about four signatures.
    signature_size(basis.dimension(), basis.depth(),
                   block_size_ + 4 * std::min<Index>(block_size_, num_threads()));
    signatures_ = std::make_unique_for_overwrite<double[]>(block_size_ * levels_.size());
  }

  void forward(std::span<Real> log_signatures) {
    for_each_block([&](const PathBatch<double>& block, Index first, bool finite) {
      const std::span result = log_signatures.subspan(first * size_, block.count() * size_);
      for_each_chunk(block, [&](Index path, Index count) {
        kernels_.compute_logarithms(tables_, {count, get_signature(path), &result[path * size_]});
      });
      if (!finite || !all_finite(result)) {
        for (Index path = first; path < first + block.count(); ++path) {
          propagate_non_finite(paths_[path], path, log_signatures.subspan(path * size_, size_));
        }
      }
    });
  }

  void backward(std::span<const Real> cotangents, std::span<Real> gradients) {
    const Index stride = paths_.padded_length() * paths_.dimension();
    std::vector<double> converted;
    for_each_block([&](const PathBatch<double>& block, Index first, bool /*finite*/) {
      for_each_chunk(block, [&](Index path, Index count) {
        kernels_.compute_logarithms(tables_, {.count = count,
                                              .inputs = get_signature(path),
                                              .cotangents = &cotangents[(first + path) * size_],
                                              .gradients = get_signature(path)});
      });
      const std::span result = gradients.subspan(first * stride, block.count() * stride);
      if constexpr (is_converted) {
        converted.resize(result.size());
        write_signature_gradients<double>(block, levels_, get_signatures(block), converted);
        std::ranges::copy(converted, result.begin());
      } else {
        write_signature_gradients<double>(block, levels_, get_signatures(block), result);
      }
    });
  }

 private:
  static constexpr bool is_converted = !std::is_same_v<Real, double>;

  double* get_signature(Index path) { return &signatures_[path * levels_.size()]; }
  std::span<double> get_signatures(const PathBatch<double>& block) {
    return {signatures_.get(), static_cast<std::size_t>(block.count() * levels_.size())};
  }

  /// Computes each block's signatures, then calls `visit(block, first path, all are finite)`.
  void for_each_block(auto visit) {
    ConvertedSamples<double> samples;
    for (Index first = 0; first < paths_.count(); first += block_size_) {
      check_interrupt();
      const Index count = std::min(block_size_, paths_.count() - first);
      const PathBatch<double> block(samples.convert(paths_.all().subspan(first, count)),
                                    paths_.dimension(), paths_.padded_length());
      visit(block, first,
            write_signatures(block, levels_, kernels::TopLevel::lyndon, get_signatures(block)));
    }
  }

  void for_each_chunk(const PathBatch<double>& block, auto visit) const {
    for_each_row_chunk(block.count(), kernels_.width, 3e-10 * static_cast<double>(levels_.size()),
                       visit);
  }

  const kernels::LogarithmKernels<Real>& kernels_ =
      kernels::active<kernels::LogarithmKernels<Real>>();
  const PathBatch<Real>& paths_;
  const kernels::LyndonTables& tables_;
  Levels levels_;
  Index size_;
  Index block_size_;
  std::unique_ptr<double[]> signatures_;  ///< Left uninitialised.
};

/// Runs the exponential's kernel on `get_rows(first, count)` for chunks of `row_count` rows.
template <typename Real>
void run_exponentials(const LyndonBasis& basis, Index row_count, auto get_rows) {
  const Levels levels(basis.dimension(), basis.depth());
  const auto& table = kernels::active<kernels::LogarithmKernels<Real>>();
  for_each_row_chunk(row_count, table.width, 4 * estimate_chen_seconds(levels),
                     [&](Index first, Index count) {
                       table.compute_exponentials(basis.tables(), levels, get_rows(first, count));
                     });
}

}  // namespace

Levels make_levels(Index dimension, const LyndonBasis& basis) {
  require(dimension == basis.dimension(), "the paths have {} dimensions but the basis has {}",
          dimension, basis.dimension());
  return {dimension, basis.depth()};
}

template <typename Real>
void log_signature(const PathBatch<Real>& paths, const LyndonBasis& basis,
                   SpanOf<Real> log_signatures) {
  require_rows(log_signatures.size(), paths.count(), basis.size(), "log-signatures");
  LogSignaturePasses(paths, basis).forward(log_signatures);
}

template <typename Real>
void log_signature_backward(const PathBatch<Real>& paths, const LyndonBasis& basis,
                            SpanOf<const Real> cotangents, SpanOf<Real> path_gradients) {
  require_rows(cotangents.size(), paths.count(), basis.size(), "log-signatures' gradients");
  require_rows(path_gradients.size(), paths.count(), paths.padded_length() * paths.dimension(),
               "paths' gradients");
  LogSignaturePasses(paths, basis).backward(cotangents, path_gradients);
  clear_unused_gradients(paths.count(), cotangents, path_gradients);
}

template <typename Real>
void exponentiate_log_signature(std::span<const Real> log_signatures, const LyndonBasis& basis,
                                SpanOf<Real> signatures) {
  const Index size = basis.size();
  const Index terms = basis.tables().terms;
  const Index row_count = std::ssize(log_signatures) / size;
  require_rows(log_signatures.size(), row_count, size, "log-signatures");
  require_rows(signatures.size(), row_count, terms, "signatures");
  run_exponentials<Real>(basis, row_count, [&](Index first, Index count) {
    return kernels::MappedRows<Real, Real>{count, &log_signatures[first * size],
                                           &signatures[first * terms]};
  });
  if (!all_finite(signatures)) {
    for (Index row = 0; row < row_count; ++row) {
      propagate_non_finite(log_signatures.subspan(row * size, size), row,
                           signatures.subspan(row * terms, terms));
    }
  }
}

template <typename Real>
void exponentiate_log_signature_backward(std::span<const Real> log_signatures,
                                         const LyndonBasis& basis, SpanOf<const Real> cotangents,
                                         SpanOf<Real> gradients) {
  const Index size = basis.size();
  const Index terms = basis.tables().terms;
  const Index row_count = std::ssize(log_signatures) / size;
  require_rows(log_signatures.size(), row_count, size, "log-signatures");
  require_rows(cotangents.size(), row_count, terms, "signatures' gradients");
  require_rows(gradients.size(), row_count, size, "log-signatures' gradients");
  run_exponentials<Real>(basis, row_count, [&](Index first, Index count) {
    return kernels::MappedRows<Real, Real>{.count = count,
                                           .inputs = &log_signatures[first * size],
                                           .cotangents = &cotangents[first * terms],
                                           .gradients = &gradients[first * size]};
  });
  clear_unused_gradients(row_count, cotangents, gradients);
}

#define KINEMA_INSTANTIATE(Real)                                                               \
  template void log_signature(const PathBatch<Real>&, const LyndonBasis&, SpanOf<Real>);       \
  template void log_signature_backward(const PathBatch<Real>&, const LyndonBasis&,             \
                                       SpanOf<const Real>, SpanOf<Real>);                      \
  template void exponentiate_log_signature(std::span<const Real>, const LyndonBasis&,          \
                                           SpanOf<Real>);                                      \
  template void exponentiate_log_signature_backward(std::span<const Real>, const LyndonBasis&, \
                                                    SpanOf<const Real>, SpanOf<Real>);
KINEMA_INSTANTIATE(float)
KINEMA_INSTANTIATE(double)
#undef KINEMA_INSTANTIATE

}  // namespace kinema
