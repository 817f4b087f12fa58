#include "kinema/core/format.hpp"
#include "kinema/paths/augmentation.hpp"
#include "kinema/paths/log_signature.hpp"
#include "kinema/paths/windows.hpp"
#include "path_argument.hpp"

namespace kinema::python {
namespace {

/// A basis from a least-recently-used cache, which the GIL protects.
LyndonBasis get_lyndon_basis(Index dimension, Index depth) {
  constexpr std::size_t capacity = 8;
  static std::vector<LyndonBasis> cache;
  const auto cached = std::ranges::find_if(cache, [&](const LyndonBasis& basis) {
    return basis.dimension() == dimension && basis.depth() == depth;
  });
  if (cached != cache.end()) {
    std::rotate(cached, cached + 1, cache.end());
    return cache.back();
  }
  LyndonBasis basis = without_gil([&] { return LyndonBasis(dimension, depth); });
  if (cache.size() == capacity) {
    cache.erase(cache.begin());
  }
  return cache.emplace_back(std::move(basis));
}

// The transforms that map each path to an array of `shape`, in about `operations` per sample.

template <typename Real>
struct SignatureTransform {
  const PathBatch<Real>& paths;
  Index depth;
  Index operations = signature_size(paths.dimension(), depth, paths.count(), sizeof(Real));
  std::vector<Index> shape{operations};

  void forward(auto result) const { signature(paths, depth, result); }
  void backward(auto cotangents, auto gradients) const {
    signature_backward(paths, depth, cotangents, gradients);
  }
};

template <typename Real>
struct LogSignatureTransform {
  const PathBatch<Real>& paths;
  Index depth;
  LyndonBasis basis = get_lyndon_basis(paths.dimension(), depth);
  Index operations = signature_size(paths.dimension(), depth);
  std::vector<Index> shape{basis.size()};

  void forward(auto result) const { log_signature(paths, basis, result); }
  void backward(auto cotangents, auto gradients) const {
    log_signature_backward(paths, basis, cotangents, gradients);
  }
};

template <typename Real>
struct SignatureWindowsTransform {
  const PathBatch<Real>& paths;
  Index depth;
  Windows windows;
  Index window_count = windows.count(paths.padded_length());
  Index terms =
      signature_size(paths.dimension(), depth, paths.count() * window_count, sizeof(Real));
  Index operations = terms * (1 + window_count / paths.padded_length());
  std::vector<Index> shape{window_count, terms};

  void forward(auto result) const { signature_windows(paths, depth, windows, result); }
  void backward(auto cotangents, auto gradients) const {
    signature_windows_backward(paths, depth, windows, cotangents, gradients);
  }
};

template <typename Real>
struct LogSignatureWindowsTransform {
  const PathBatch<Real>& paths;
  Index depth;
  Windows windows;
  LyndonBasis basis = get_lyndon_basis(paths.dimension(), depth);
  std::vector<Index> shape{windows.count(paths.padded_length()), basis.size()};
  Index operations =
      signature_size(paths.dimension(), depth) * (1 + shape[0] / paths.padded_length());

  void forward(auto result) const { log_signature_windows(paths, basis, windows, result); }
  void backward(auto cotangents, auto gradients) const {
    log_signature_windows_backward(paths, basis, windows, cotangents, gradients);
  }
};

template <typename Real>
struct AugmentationTransform {
  const PathBatch<Real>& paths;
  bool running_sum, lead_lag, time, base_point;
  Augmentation steps{running_sum, lead_lag, time, base_point};
  Index operations = steps.dimension(paths.dimension());
  std::vector<Index> shape{steps.length(paths.padded_length()), operations};

  void forward(auto result) const { augment(paths, steps, result); }
  void backward(auto cotangents, auto gradients) const {
    augment_backward(paths, steps, cotangents, gradients);
  }
};

/// `settings` initialise the `Transform`.
template <template <typename> typename Transform, typename... Settings>
AnyArray transform_paths(ArrayLike source, ArrayLike lengths, Settings... settings) {
  const UntypedPaths input(source);
  return dispatch_real(input.is_single, [&]<typename Real>(Real) {
    const TypedPaths<Real> paths(input, lengths);
    const Transform<Real> transform{paths.batch(), settings...};
    const Result<Real> result(paths.shape(transform.shape));
    without_gil([&] { transform.forward(result.values); },
                paths.should_release_gil(transform.operations));
    return result.array;
  });
}

template <template <typename> typename Transform, typename... Settings>
AnyArray transform_paths_backward(ArrayLike cotangents, ArrayLike source, ArrayLike lengths,
                                  Settings... settings) {
  const UntypedPaths input(source);
  return dispatch_real(input.is_single, [&]<typename Real>(Real) {
    const TypedPaths<Real> paths(input, lengths);
    const PathBatch<Real>& batch = paths.batch();
    const Transform<Real> transform{batch, settings...};
    const Array<Real> weights(cotangents, "cotangents");
    weights.require_shape(paths.shape(transform.shape), "shaped as the result");
    const Result<Real> result(paths.shape({batch.padded_length(), batch.dimension()}));
    without_gil([&] { transform.backward(weights.values(), result.values); },
                paths.should_release_gil(4 * transform.operations));
    return result.array;
  });
}

/// Calls `visit` with the factors of a Chen product, their shape, and whether to release the GIL.
template <typename Visit>
auto dispatch_factors(nb::handle first_source, nb::handle second_source, Index dimension,
                      Index depth, Visit visit) {
  const UntypedArray first_input(first_source);
  const UntypedArray second_input(second_source);
  return dispatch_real(first_input.is_single && second_input.is_single, [&]<typename Real>(Real) {
    const Array<Real> first(first_input.array, "first");
    const Array<Real> second(second_input.array, "second");
    const Index terms = signature_size(dimension, depth);
    if (first.rank() == 0 || first.shape().back() != terms) {
      first.require_shape(
          false, format_text("(..., {}) at depth {} in {} dimensions", terms, depth, dimension));
    }
    second.require_shape(first.shape(), "shaped as first");
    return visit(SignaturePairs<Real>{first.values(), second.values(), dimension, depth},
                 first.shape(), first.size() > 10'000);
  });
}

AnyArray multiply_signatures(ArrayLike first, ArrayLike second, Index dimension, Index depth) {
  const auto visit = []<typename Real>(SignaturePairs<Real> factors, Shape shape, bool release) {
    const Result<Real> products(shape);
    without_gil([&] { chen_product(factors, products.values); }, release);
    return products.array;
  };
  return dispatch_factors(first, second, dimension, depth, visit);
}

auto multiply_signatures_backward(ArrayLike cotangents, ArrayLike first, ArrayLike second,
                                  Index dimension, Index depth) {
  const auto visit = [&]<typename Real>(SignaturePairs<Real> factors, Shape shape, bool release) {
    const Array<Real> weights(cotangents, "cotangents");
    weights.require_shape(shape, "shaped as first");
    const Result<Real> left(shape);
    const Result<Real> right(shape);
    without_gil(
        [&] { chen_product_backward(factors, weights.values(), left.values, right.values); },
        release);
    return pack_tuple(left.array, right.array);
  };
  return dispatch_factors(first, second, dimension, depth, visit);
}

/// Calls `visit` with the log-signatures, their basis, the signatures' shape, and whether to
/// release the GIL.
template <typename Visit>
AnyArray dispatch_log_signatures(nb::handle source, Index dimension, Index depth, Visit visit) {
  const UntypedArray input(source);
  const LyndonBasis basis = get_lyndon_basis(dimension, depth);
  return dispatch_real(input.is_single, [&]<typename Real>(Real) {
    const Array<Real> logarithms(input.array, "log_signatures");
    if (logarithms.rank() == 0 || logarithms.shape().back() != basis.size()) {
      logarithms.require_shape(false, format_text("(..., {}) at depth {} in {} dimensions",
                                                  basis.size(), depth, dimension));
    }
    std::vector<Index> shape(logarithms.shape().begin(), logarithms.shape().end());
    shape.back() = signature_size(dimension, depth, logarithms.size() / basis.size(), sizeof(Real));
    return visit(logarithms, basis, shape, logarithms.size() > 1000);
  });
}

AnyArray exponentiate_array(ArrayLike source, Index dimension, Index depth) {
  const auto visit = []<typename Real>(const Array<Real>& logarithms, const LyndonBasis& basis,
                                       Shape shape, bool release) {
    const Result<Real> result(shape);
    without_gil([&] { exponentiate_log_signature(logarithms.values(), basis, result.values); },
                release);
    return result.array;
  };
  return dispatch_log_signatures(source, dimension, depth, visit);
}

AnyArray exponentiate_array_backward(ArrayLike cotangents, ArrayLike source, Index dimension,
                                     Index depth) {
  const auto visit = [&]<typename Real>(const Array<Real>& logarithms, const LyndonBasis& basis,
                                        Shape shape, bool release) {
    const Array<Real> weights(cotangents, "cotangents");
    weights.require_shape(shape, "shaped as the result");
    const Result<Real> result(logarithms.shape());
    const auto work = [&] {
      exponentiate_log_signature_backward(logarithms.values(), basis, weights.values(),
                                          result.values);
    };
    without_gil(work, release);
    return result.array;
  };
  return dispatch_log_signatures(source, dimension, depth, visit);
}

template <auto compute_entries>
auto list_basis_entries(Index dimension, Index depth) {
  return to_list((get_lyndon_basis(dimension, depth).*compute_entries)(), [](const auto& entry) {
    return pack_tuple(entry.coordinate, entry.term, entry.weight);
  });
}

template <Words words>
auto list_words(Index dimension, Index depth) {
  nb::typed<nb::list, Tuple<Index, nb::ellipsis>> tuples;
  for_each_word(dimension, depth, words, [&](std::span<const Index> word) {
    const nb::object tuple = to_tuple(word);
    PyObject_GC_UnTrack(tuple.ptr());  // It holds only numbers, so the collector need not visit it.
    tuples.append(tuple);
  });
  return tuples;
}

}  // namespace

void bind_signatures(nb::module_& module) {
  module.def("signature", transform_paths<SignatureTransform, Index>);
  module.def("signature_backward", transform_paths_backward<SignatureTransform, Index>);
  module.def("log_signature", transform_paths<LogSignatureTransform, Index>);
  module.def("log_signature_backward", transform_paths_backward<LogSignatureTransform, Index>);
  module.def("signature_windows", transform_paths<SignatureWindowsTransform, Index, Windows>);
  module.def("signature_windows_backward",
             transform_paths_backward<SignatureWindowsTransform, Index, Windows>);
  module.def("log_signature_windows",
             transform_paths<LogSignatureWindowsTransform, Index, Windows>);
  module.def("log_signature_windows_backward",
             transform_paths_backward<LogSignatureWindowsTransform, Index, Windows>);
  module.def("exponentiate_log_signature", exponentiate_array);
  module.def("exponentiate_log_signature_backward", exponentiate_array_backward);
  module.def("augment", transform_paths<AugmentationTransform, bool, bool, bool, bool>);
  module.def("augment_backward",
             transform_paths_backward<AugmentationTransform, bool, bool, bool, bool>);
  module.def("chen_product", multiply_signatures);
  module.def("chen_product_backward", multiply_signatures_backward);
  module.def("signature_size", signature_size);
  module.def("log_signature_size", log_signature_size);
  module.def("signature_words", list_words<Words::all>);
  module.def("lyndon_words", list_words<Words::lyndon>);
  module.def("compute_lyndon_projection", list_basis_entries<&LyndonBasis::compute_projection>);
  module.def("compute_lyndon_expansion", list_basis_entries<&LyndonBasis::compute_expansion>);
}

}  // namespace kinema::python
