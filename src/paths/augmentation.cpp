#include "kinema/paths/augmentation.hpp"

#include <algorithm>
#include <cmath>
#include <vector>

#include "kernels/dispatch.hpp"
#include "kernels/samples.hpp"
#include "paths/batch.hpp"

namespace kinema {
namespace {

/// Augments row-major paths of one dimension, one after another.
template <typename Real>
class Augmenter {
 public:
  Augmenter(const Augmentation& augmentation, Index dimension)
      : augmentation_(augmentation), d_(dimension), columns_(augmentation.dimension(dimension)) {}

  /// Times from 0 to 1, valid until the next call.
  const Real* get_uniform_times(Index samples) {
    if (std::ssize(times_) != samples) {
      times_.resize(samples);
      const auto steps = static_cast<double>(std::max<Index>(samples - 1, 1));
      for (Index sample = 0; sample < samples; ++sample) {
        times_[sample] = static_cast<Real>(static_cast<double>(sample) / steps);
      }
    }
    return times_.data();
  }

  /// Fills `rows`, whose padding repeats the last sample.
  void forward(const Real* times, const Real* values, Index samples, std::span<Real> rows) {
    if (augmentation_.running_sum) {
      values = integrate(times, values, samples);
    }
    std::fill_n(rows.begin(), get_first_offset(), Real{0});
    kernels_.spread(get_layout(samples), times, values, rows.data() + get_first_offset());
    for (Index offset = augmentation_.length(samples) * columns_; offset < std::ssize(rows);
         ++offset) {
      rows[offset] = rows[offset - columns_];
    }
  }

  /// Fills `gradient`, with zeros in its padding.
  void backward(const Real* times, Index samples, std::span<const Real> rows,
                std::span<Real> gradient) {
    kernels_.collect(get_layout(samples), &rows[get_first_offset()], gradient.data());
    std::ranges::fill(gradient.subspan(samples * d_), Real{0});
    const std::span last = gradient.subspan((samples - 1) * d_, d_);
    scratch_.resize(d_);
    for (Index offset = augmentation_.length(samples) * columns_; offset < std::ssize(rows);
         offset += columns_) {
      kernels_.collect(get_layout(1), &rows[offset], scratch_.data());
      std::ranges::transform(last, scratch_, last.begin(), std::plus{});
    }
    if (augmentation_.running_sum) {
      integrate_backward(times, gradient.data(), samples);
    }
  }

 private:
  [[nodiscard]] Index get_first_offset() const { return augmentation_.base_point ? columns_ : 0; }
  [[nodiscard]] kernels::SampleRows get_layout(Index samples) const {
    return {samples, d_, augmentation_.time, augmentation_.lead_lag};
  }

  static double get_half_step(const Real* times, Index sample) {
    return (double{times[sample]} - times[sample - 1]) / 2;
  }

  /// The trapezoid rule, summed in double precision.
  const Real* integrate(const Real* times, const Real* values, Index samples) {
    scratch_.resize(samples * d_);
    for (Index column = 0; column < d_; ++column) {
      double sum = 0;
      scratch_[column] = 0;
      for (Index sample = 1, offset = d_ + column; sample < samples; ++sample, offset += d_) {
        sum += get_half_step(times, sample) * (double{values[offset - d_]} + values[offset]);
        scratch_[offset] = static_cast<Real>(sum);
      }
    }
    return scratch_.data();
  }

  void integrate_backward(const Real* times, Real* gradient, Index samples) const {
    for (Index column = 0; column < d_; ++column) {
      double cotangent_sum = 0;  // Over the running sums that include this step's area.
      double from_next_step = 0;
      for (Index sample = samples - 1; sample > 0; --sample) {
        Real& entry = gradient[sample * d_ + column];
        cotangent_sum += entry;
        const double from_this_step = get_half_step(times, sample) * cotangent_sum;
        entry = static_cast<Real>(from_this_step + from_next_step);
        from_next_step = from_this_step;
      }
      gradient[column] = static_cast<Real>(from_next_step);
    }
  }

  const kernels::SampleKernels<Real>& kernels_ = kernels::active<kernels::SampleKernels<Real>>();
  Augmentation augmentation_;
  Index d_;
  Index columns_;
  std::vector<Real> times_;
  std::vector<Real> scratch_;
};

/// Calls `visit(augmenter, path, its part of augmented)`.
template <typename Real, typename Element>
void for_each_augmented(const PathBatch<Real>& paths, const Augmentation& augmentation,
                        std::span<Element> augmented, auto visit) {
  const Index rows = augmentation.length(paths.padded_length());
  const Index columns = augmentation.dimension(paths.dimension());
  require_rows(augmented.size(), paths.count(), rows * columns, "augmented paths");
  parallel_for_chunks(
      paths.count(), 2e-10 * static_cast<double>(augmented.size()), [&](Index first, Index last) {
        Augmenter<Real> augmenter(augmentation, paths.dimension());
        for (Index path = first; path < last; ++path) {
          visit(augmenter, path, augmented.subspan(path * rows * columns, rows * columns));
        }
      });
}

}  // namespace

Matrix augment(const VectorView& times, const MatrixView& path, const Augmentation& augmentation) {
  require(path.rows() > 0, "a path needs at least one sample");
  if (augmentation.time || augmentation.running_sum) {
    require(times.size() == path.rows(), "the path has {} samples but {} times", path.rows(),
            times.size());
  }
  const Matrix packed = path.outerStride() == path.cols() ? Matrix() : Matrix(path);
  Matrix result(augmentation.length(path.rows()), augmentation.dimension(path.cols()));
  Augmenter<double>(augmentation, path.cols())
      .forward(times.data(), packed.size() > 0 ? packed.data() : path.data(), path.rows(),
               {result.data(), result.data() + result.size()});
  return result;
}

Matrix augment(const Trajectory& trajectory, const Augmentation& augmentation) {
  const Vector& times = trajectory.times;
  return augment(times.array() - (times.size() > 0 ? times[0] : 0.0), trajectory.values,
                 augmentation);
}

template <typename Real>
void augment(const PathBatch<Real>& paths, const Augmentation& augmentation,
             SpanOf<Real> augmented) {
  for_each_augmented(paths, augmentation, augmented, [&](auto& augmenter, Index path, auto rows) {
    const Index samples = paths.length(path);
    augmenter.forward(augmenter.get_uniform_times(samples), paths[path].data(), samples, rows);
  });
}

template <typename Real>
void augment_backward(const PathBatch<Real>& paths, const Augmentation& augmentation,
                      SpanOf<const Real> cotangents, SpanOf<Real> path_gradients) {
  const Index stride = paths.padded_length() * paths.dimension();
  require_rows(path_gradients.size(), paths.count(), stride, "paths' gradients");
  for_each_augmented(paths, augmentation, cotangents, [&](auto& augmenter, Index path, auto rows) {
    const Index samples = paths.length(path);
    augmenter.backward(augmenter.get_uniform_times(samples), samples, rows,
                       path_gradients.subspan(path * stride, stride));
  });
}

template void augment(const PathBatch<float>&, const Augmentation&, SpanOf<float>);
template void augment(const PathBatch<double>&, const Augmentation&, SpanOf<double>);
template void augment_backward(const PathBatch<float>&, const Augmentation&, SpanOf<const float>,
                               SpanOf<float>);
template void augment_backward(const PathBatch<double>&, const Augmentation&, SpanOf<const double>,
                               SpanOf<double>);

}  // namespace kinema
