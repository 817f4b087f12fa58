#include "kernels/development/tile.hpp"
#include "kernels/dispatch.hpp"
#include "kernels/windows/products.hpp"

namespace kinema::kernels {
namespace {

/// Real or complex square matrices under multiplication, as `WindowProducts` takes them.
template <typename Layout>
class MatrixMonoid {
 public:
  using Work = typename Layout::Work;
  using Value = typename Layout::Value;

  explicit MatrixMonoid(const MatrixProducts& products)
      : m_(products.matrix_size), parts_(products.is_complex ? 2 : 1) {}

  void set_identity(Value* matrix) const {
    std::fill_n(matrix, element_size, Value{});
    for (Index row = 0; row < m_; ++row) {
      matrix[row * (m_ + 1) * parts_] += 1;
    }
  }

  void multiply(Value* out, const Value* a, const Value* b) const {
    multiply_views(out, get_view(a), get_view(b));
  }
  void append(Value* out, const Value* a, const Value* b) const { multiply(out, a, b); }
  void prepend(Value* out, const Value* a, const Value* b) const { multiply(out, a, b); }

  void multiply_backward(const Value* a, const Value* b, const Value* cotangent, Value* a_gradient,
                         Value* b_gradient) const {
    multiply_views(a_gradient, get_view(cotangent), get_adjoint(b));
    multiply_views(b_gradient, get_adjoint(a), get_view(cotangent));
  }
  void append_backward(auto... arguments) const { multiply_backward(arguments...); }
  void prepend_backward(auto... arguments) const { multiply_backward(arguments...); }

  static const Value* compute_output(const Value* matrix) { return matrix; }
  static const Value* compute_output_backward(const Value* /*matrix*/, const Value* cotangent) {
    return cotangent;
  }

 private:
  struct View {
    const Value* entries;
    Index row_stride;
    Index column_stride;
    Work imaginary_sign;

    [[nodiscard]] View get_imaginary() const { return {entries + 1, row_stride, column_stride, 0}; }
  };

  View get_view(const Value* a) const { return {a, m_ * parts_, parts_, 1}; }
  View get_adjoint(const Value* a) const { return {a, parts_, m_ * parts_, -1}; }

  KINEMA_INLINE void multiply_views(Value* out, const View& a, const View& b) const {
    if (parts_ == 1 && m_ == 2) {
      return multiply_tile<2, 2>(out, a, b, std::integral_constant<Index, 2>{}, 1, false);
    }
    if (parts_ == 1 && m_ == 3) {
      return multiply_tile<3, 3>(out, a, b, std::integral_constant<Index, 3>{}, 1, false);
    }
    multiply_parts(out, a, b, 1, false);
    if (parts_ == 2) {
      multiply_parts(out, a.get_imaginary(), b.get_imaginary(),
                     -a.imaginary_sign * b.imaginary_sign, true);
      multiply_parts(out + 1, a, b.get_imaginary(), b.imaginary_sign, false);
      multiply_parts(out + 1, a.get_imaginary(), b, a.imaginary_sign, true);
    }
  }

  /// Sets one part of `out` to sign·a·b, or adds that, for the views' first parts.
  KINEMA_APART void multiply_parts(Value* out, const View& a, const View& b, Work sign,
                                   bool accumulates) const {
    if (m_ == 1) {
      return multiply_tile<1, 1>(out, a, b, m_, sign, accumulates);
    }
    // Any size from 2 up is a sum of threes followed by twos.
    const Index border = m_ - 2 * ((3 - m_ % 3) % 3);
    const auto for_each_block = [&](auto visit) KINEMA_INLINE {
      for (Index first = 0; first < border; first += 3) {
        visit(first, std::integral_constant<int, 3>{});
      }
      for (Index first = border; first < m_; first += 2) {
        visit(first, std::integral_constant<int, 2>{});
      }
    };
    for_each_block([&](Index row, auto rows) KINEMA_INLINE {
      for_each_block([&](Index column, auto columns) KINEMA_INLINE {
        View left = a;
        View right = b;
        left.entries += row * a.row_stride;
        right.entries += column * b.column_stride;
        multiply_tile<decltype(rows)::value, decltype(columns)::value>(
            out + (row * m_ + column) * parts_, left, right, m_, sign, accumulates);
      });
    });
  }

  template <int rows, int columns>
  KINEMA_INLINE void multiply_tile(Value* out, View a, View b, auto m, Work sign,
                                   bool accumulates) const {
    using Block = Tile<rows, columns>;
    typename Block::template Values<Value> sums{};
    for (Index k = 0; k < m; ++k, a.entries += a.column_stride, b.entries += b.row_stride) {
      Block::each([&](int r, int c) KINEMA_INLINE {
        sums[r][c] += a.entries[r * a.row_stride] * b.entries[c * b.column_stride];
      });
    }
    const Index parts = parts_;
    Block::each([&](int r, int c) KINEMA_INLINE {
      Value& entry = out[(r * m + c) * parts];
      entry = accumulates ? entry + sign * sums[r][c] : sign * sums[r][c];
    });
  }

  Index m_;
  Index parts_;  ///< Real numbers in an entry.

 public:
  static constexpr bool factors_are_elements = true;
  static constexpr bool is_output_linear = true;
  const Index element_size = m_ * m_ * parts_;
  const Index factor_size = element_size;
  const Index state_size = element_size;
  const Index output_size = element_size;
};

template <typename Real>
void multiply_matrices(const MatrixProducts& products, const WindowRun& run,
                       std::span<const WindowLane<Real, Real>> lanes) {
  const Index entries = products.matrix_size * products.matrix_size;
  dispatch_lanes<Real>(std::ssize(lanes), entries, [&]<typename Layout>(Layout) {
    MatrixMonoid<Layout> monoid(products);
    WindowProducts<Real, Layout, MatrixMonoid<Layout>>(monoid, run).process(lanes);
  });
}

template <typename Real>
using Table = WindowKernels<MatrixProducts, Real>;

template <typename Real>
constexpr Table<Real> matrix_kernels{multiply_matrices<Real>};

}  // namespace

template <>
const Table<float>& kernel_table<Table<float>, compiled_for>() {
  return matrix_kernels<float>;
}

template <>
const Table<double>& kernel_table<Table<double>, compiled_for>() {
  return matrix_kernels<double>;
}

}  // namespace kinema::kernels
