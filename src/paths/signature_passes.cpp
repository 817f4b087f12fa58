#include <algorithm>
#include <atomic>
#include <vector>

#include "kernels/dispatch.hpp"
#include "kernels/signature/chen.hpp"
#include "kernels/signature/short_paths.hpp"
#include "paths/batch.hpp"
#include "paths/scalars.hpp"
#include "paths/signature_internal.hpp"

namespace kinema {
namespace {

/// Calls `write(first, end)` on chunks of `count` items. Returns whether every call returned true.
bool write_chunks(Index count, double seconds, auto write) {
  std::atomic<bool> all = true;
  parallel_for_chunks(count, seconds, [&](Index first, Index end) {
    if (!write(first, end)) {
      all = false;
    }
  });
  return all;
}

/// The forward and backward passes of a `SignaturePlan`.
template <typename Real>
class SignatureLanes {
 public:
  SignatureLanes(const PathBatch<Real>& paths, const Levels& levels, kernels::TopLevel top)
      : paths_(paths),
        levels_(levels),
        size_(levels.size()),
        plan_(levels, paths.steps(), kernels_.width),
        piece_terms_(plan_.slots * size_) {
    plan_.shape.top = top;
  }

  [[nodiscard]] double get_seconds() const { return plan_.seconds; }

  /// Returns false if a signature may not be finite.
  bool forward(std::span<Real> signatures) {
    std::atomic<bool> finite =
        run_forward(make_lanes(plan_.pieces, [&](const auto& piece, Lane& lane) {
          lane.signature =
              piece.slot < 0 ? &signatures[piece.path * size_] : get_slot_terms(piece.slot);
        }));
    for_each_split_path([&](const SplitPath& split) {
      const std::span result = signatures.subspan(split.path * size_, size_);
      std::copy_n(compute_prefix_products(split).end() - size_, size_, result.begin());
      if (!all_finite(result)) {
        finite = false;
      }
    });
    return finite;
  }

  void backward(std::span<const Real> cotangents, std::span<Real> gradients) {
    const Index d = paths_.dimension();
    const Index stride = paths_.padded_length() * d;
    compute_piece_cotangents(cotangents);

    // Each increment's gradient goes to the row of the sample that ends it.
    std::ranges::fill(gradients, Real{0});
    std::vector<Lane> lanes = make_lanes(plan_.pieces, [&](const auto& piece, Lane& lane) {
      lane.cotangent =
          piece.slot < 0 ? &cotangents[piece.path * size_] : get_slot_terms(piece.slot);
      lane.increment_gradient = gradients.data() + piece.path * stride + (piece.first_step + 1) * d;
    });
    run_backward(lanes);

    for (Index path = 0; path < paths_.count(); ++path) {
      const std::span gradient = gradients.subspan(path * stride, paths_[path].size());
      for (Index entry = 0; entry + d < std::ssize(gradient); ++entry) {
        gradient[entry] -= gradient[entry + d];
      }
    }
  }

 private:
  using Lane = kernels::SignatureLane<Real>;

  Real* get_slot_terms(Index slot) { return &piece_terms_[slot * size_]; }

  std::vector<Lane> make_lanes(std::span<const SignaturePiece> pieces, auto bind) const {
    std::vector<Lane> lanes(pieces.size() * plan_.prefixes);
    Lane* lane = lanes.data();
    for (const SignaturePiece& piece : pieces) {
      for (Index prefix = 0; prefix < plan_.prefixes; ++prefix, ++lane) {
        lane->samples = &paths_[piece.path][piece.first_step * paths_.dimension()];
        lane->steps = piece.steps;
        lane->prefix = prefix;
        bind(piece, *lane);
      }
    }
    return lanes;
  }

  /// Whole vectors of lanes, in enough tasks to keep the threads evenly busy.
  [[nodiscard]] std::vector<std::span<Lane>> partition_lanes(std::span<Lane> lanes,
                                                             double seconds) const {
    const Index groups = divide_rounding_up(std::ssize(lanes), kernels_.width);
    const Index threads = choose_thread_count(seconds);
    const Index count = std::min(groups, threads == 1 ? 1 : 8 * threads);
    const auto get_begin = [&](Index task) {
      return lanes.begin() + std::min(groups * task / count * kernels_.width, std::ssize(lanes));
    };
    std::vector<std::span<Lane>> tasks;
    tasks.reserve(count);
    for (Index task = 0; task < count; ++task) {
      tasks.emplace_back(get_begin(task), get_begin(task + 1));
    }
    return tasks;
  }

  bool run_forward(std::vector<Lane> lanes) const {
    const auto tasks = partition_lanes(lanes, plan_.seconds);
    std::atomic<bool> finite = true;
    parallel_for(std::ssize(tasks), plan_.seconds, [&](Index task) {
      if (!kernels_.forward(plan_.shape, tasks[task])) {
        finite = false;
      }
    });
    return finite;
  }

  /// A task that begins in the middle of a piece's prefixes sums that piece's gradient separately,
  /// since the previous task writes there too.
  void run_backward(std::span<Lane> lanes) const {
    const double seconds = 4 * plan_.seconds;  // The cost of about four forward passes.
    const auto tasks = partition_lanes(lanes, seconds);
    std::vector<std::pair<Real*, std::vector<Real>>> partial_sums;
    for (const std::span<Lane> task : tasks) {
      if (const Lane first = task.front(); first.prefix > 0) {
        auto& [target, sum] =
            partial_sums.emplace_back(first.increment_gradient, first.steps * paths_.dimension());
        for (Lane& lane : task.first(std::min(plan_.prefixes - first.prefix, std::ssize(task)))) {
          lane.increment_gradient = sum.data();
        }
      }
    }
    parallel_for(std::ssize(tasks), seconds,
                 [&](Index task) { kernels_.backward(plan_.shape, tasks[task]); });
    for (const auto& [target, sum] : partial_sums) {
      std::transform(sum.begin(), sum.end(), target, target, std::plus{});
    }
  }

  void for_each_split_path(auto visit) const {
    parallel_for(std::ssize(plan_.split_paths),
                 static_cast<double>(plan_.slots) * estimate_chen_seconds(levels_),
                 [&](Index split) { visit(plan_.split_paths[split]); });
  }

  /// The path's signature up to the end of each piece.
  std::vector<Real> compute_prefix_products(const SplitPath& split) {
    std::vector<Real> products(split.pieces * size_);
    std::copy_n(get_slot_terms(split.first_slot), size_, products.begin());
    chen_.multiply(levels_, split.pieces - 1, products.data(), get_slot_terms(split.first_slot + 1),
                   &products[size_]);
    return products;
  }

  /// Writes to each slot the loss's gradient with respect to that piece's signature.
  void compute_piece_cotangents(std::span<const Real> cotangents) {
    std::vector<SignaturePiece> split_pieces;
    std::ranges::copy_if(plan_.pieces, std::back_inserter(split_pieces),
                         [](const SignaturePiece& piece) { return piece.slot >= 0; });
    run_forward(make_lanes(split_pieces, [&](const auto& piece, Lane& lane) {
      lane.signature = get_slot_terms(piece.slot);
    }));

    for_each_split_path([&](const SplitPath& split) {
      const std::vector<Real> products = compute_prefix_products(split);
      const std::span final_cotangent = cotangents.subspan(split.path * size_, size_);
      std::vector<Real> cotangent(final_cotangent.begin(), final_cotangent.end());
      std::vector<Real> prefix_cotangent(size_);
      std::vector<Real> piece_cotangent(size_);
      for (Index piece = split.pieces - 1; piece > 0; --piece) {
        Real* terms = get_slot_terms(split.first_slot + piece);
        chen_.backward(levels_, 1, &products[(piece - 1) * size_], terms, cotangent.data(),
                       prefix_cotangent.data(), piece_cotangent.data());
        std::ranges::copy(piece_cotangent, terms);
        cotangent.swap(prefix_cotangent);
      }
      std::ranges::copy(cotangent, get_slot_terms(split.first_slot));
    });
  }

  const kernels::SignatureKernels<Real>& kernels_ =
      kernels::active<kernels::SignatureKernels<Real>>();
  const kernels::ChenKernels<Real>& chen_ = kernels::active<kernels::ChenKernels<Real>>();
  const PathBatch<Real>& paths_;
  const Levels& levels_;
  Index size_;
  SignaturePlan plan_;
  std::vector<Real> piece_terms_;  ///< (slots, size)
};

/// Level 1 needs only a path's ends. The interior samples are only checked to be finite.
template <typename Real>
bool write_displacements(const PathBatch<Real>& paths, std::span<Real> signatures) {
  const Index d = paths.dimension();
  const double seconds = 1e-11 * sizeof(Real) * static_cast<double>(signatures.size()) *
                         static_cast<double>(paths.padded_length());
  return write_chunks(paths.count(), seconds, [&](Index first, Index end) {
    bool finite = true;
    for (Index path = first; path < end; ++path) {
      const std::span samples = paths[path];
      std::ranges::transform(samples.last(d), samples, &signatures[path * d], std::minus{});
      finite = finite && all_finite(samples);
    }
    return finite && all_finite(signatures.subspan(first * d, (end - first) * d));
  });
}

template <typename Real>
bool write_deeper_signatures(const PathBatch<Real>& paths, const Levels& levels,
                             kernels::TopLevel top, std::span<Real> signatures) {
  SignatureLanes lanes(paths, levels, top);
  // The short-path kernel stores its sums for every step, so it is limited to short paths.
  constexpr Index max_short_length = 17;
  if (paths.padded_length() <= max_short_length) {
    const double seconds = estimate_short_path_seconds(
        levels, paths.count(), paths.count() * (paths.padded_length() - 1),
        kernels::active<kernels::SignatureKernels<Real>>().width);
    if (seconds < lanes.get_seconds()) {
      const auto forward = kernels::active<kernels::ShortPathKernels<Real>>().forward;
      return write_chunks(paths.count(), seconds, [&](Index first, Index end) {
        return forward(levels, paths.all().subspan(first, end - first),
                       &signatures[first * levels.size()]);
      });
    }
  }
  return lanes.forward(signatures);
}

}  // namespace

template <typename Real>
bool write_signatures(const PathBatch<Real>& paths, const Levels& levels, kernels::TopLevel top,
                      std::span<Real> signatures) {
  if (levels.depth() == 1) {
    return write_displacements(paths, signatures);
  }
  // A single sample is in no step, so its signature does not show whether it is finite.
  return write_deeper_signatures(paths, levels, top, signatures) &&
         std::ranges::all_of(paths.all(), [&](std::span<const Real> path) {
           return std::ssize(path) > paths.dimension() || all_finite(path);
         });
}

template <typename Real>
void write_signature_gradients(const PathBatch<Real>& paths, const Levels& levels,
                               std::span<const Real> cotangents, std::span<Real> gradients) {
  SignatureLanes(paths, levels, kernels::TopLevel::whole).backward(cotangents, gradients);
}

template bool write_signatures(const PathBatch<float>&, const Levels&, kernels::TopLevel,
                               std::span<float>);
template bool write_signatures(const PathBatch<double>&, const Levels&, kernels::TopLevel,
                               std::span<double>);
template void write_signature_gradients(const PathBatch<float>&, const Levels&,
                                        std::span<const float>, std::span<float>);
template void write_signature_gradients(const PathBatch<double>&, const Levels&,
                                        std::span<const double>, std::span<double>);

}  // namespace kinema
