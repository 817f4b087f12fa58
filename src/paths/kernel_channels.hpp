#pragma once

#include <cmath>
#include <limits>
#include <vector>

#include "kernels/development/table.hpp"
#include "paths/scalars.hpp"

namespace kinema {

/// What the kernels need to know of every channel, for paths of up to so many steps.
template <typename Real>
kernels::Channel<Real> describe_channel(Group group, const GeneratorShape& shape, bool complex,
                                        Index steps) {
  const Index n = shape.matrix_size * (complex ? 2 : 1);
  // Rounding errors add up as √steps and truncation errors as steps, so the latter must shrink.
  const double allowance = std::min(2.0, 30 / std::sqrt(static_cast<double>(steps) + 1));
  return {.layout = kernels::Layout::rows,
          .size = n,
          .dimension = shape.dimension,
          .rotation_size = is_compact(group) ? n : (group == Group::se ? n - 1 : 0),
          .complex = complex,
          .generators = nullptr,
          .tolerance = static_cast<Real>(allowance * std::numeric_limits<Real>::epsilon()),
          .time_stride = shape.channels * shape.matrix_size * n};
}

/// Generators in the real form that the kernels take.
template <typename Scalar>
class KernelChannels {
 public:
  using Real = RealOf<Scalar>;

  /// `generators` must outlive this. `steps` is the length of the longest path to be developed.
  KernelChannels(const Generators<Scalar>& generators, Index steps)
      : generators_(&generators),
        common_(describe_channel<Real>(generators.group(), generators.shape(), is_complex_v<Scalar>,
                                       steps)) {
    if constexpr (is_complex_v<Scalar>) {
      const Index m = generators.shape().matrix_size;
      const std::span<const Scalar> values = generators.values();
      embedded_.reserve(4 * values.size());
      for (Index first = 0; first < std::ssize(values); first += m) {
        for (const Scalar unit : {Scalar(1, 0), Scalar(0, 1)}) {
          for (const Scalar value : values.subspan(first, m)) {
            embedded_.insert(embedded_.end(), {(unit * value).real(), (unit * value).imag()});
          }
        }
      }
    }
  }

  /// Of the real matrices.
  [[nodiscard]] Index size() const { return common_.size; }

  [[nodiscard]] kernels::Channel<Real> channel(Index index, kernels::Layout layout) const {
    const Real* values =
        is_complex_v<Scalar> ? embedded_.data() : as_reals(generators_->values().data());
    kernels::Channel<Real> result = common_;
    result.layout = layout;
    result.generators = values + index * common_.dimension * size() * size();
    return result;
  }

 private:
  const Generators<Scalar>* generators_;
  kernels::Channel<Real> common_;
  std::vector<Real> embedded_;
};

}  // namespace kinema
