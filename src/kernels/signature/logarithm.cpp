#include "kernels/signature/logarithm.hpp"

#include <algorithm>
#include <functional>

#include "kernels/dispatch.hpp"
#include "kernels/lanes.hpp"
#include "kernels/signature/logarithm_series.hpp"
#include "kernels/signature/tensor_algebra.hpp"

namespace kinema::kernels {
namespace {

/// exp(x) − 1 of the Lie element x with given coordinates, by Horner's scheme: R₁ = x/N and
/// Rₖ = (x + Rₖ₋₁ ⊗ x)/(N − k + 1), where Rₖ is needed only up to level k.
template <typename Layout>
class TensorExponential {
 public:
  using Value = typename Layout::Value;

  TensorExponential(const LyndonTables& tables, const Levels& levels)
      : tables_(tables), levels_(levels) {
    for (Index stage = 1; stage < levels.depth(); ++stage) {
      stage_starts_[stage + 1] = stage_starts_[stage] + levels.start(stage + 1);
    }
    stages_ = Layout::allocate(stage_starts_[levels.depth()]);
  }

  void forward(const Value* coordinates, Value* signature) {
    write_lower_stages(coordinates);
    write_stage(levels_.depth(), signature);
  }

  /// Overwrites `cotangent`.
  void backward(const Value* coordinates, Value* cotangent, Value* gradient) {
    write_lower_stages(coordinates);
    const auto x_gradient = Layout::allocate(levels_.size());
    const auto lower_cotangent = Layout::allocate(levels_.start(levels_.depth()));
    std::fill_n(x_gradient.get(), levels_.size(), Value{});
    for (Index stage = levels_.depth(); stage >= 1; --stage) {
      const double scale = get_scale(stage);
      for (Index term = 0; term < levels_.start(stage + 1); ++term) {
        cotangent[term] *= scale;
        x_gradient[term] += cotangent[term];
      }
      std::fill_n(lower_cotangent.get(), levels_.start(stage), Value{});
      add_tensor_gradients<Value>(levels_, stage, get_stage(stage - 1), x_.get(), cotangent,
                                  lower_cotangent.get(), x_gradient.get());
      std::copy_n(lower_cotangent.get(), levels_.start(stage), cotangent);
    }
    std::fill_n(gradient, tables_.lyndon_stems.size(), Value{});
    for (const auto& [bracket, term, count] : tables_.expansions) {
      gradient[bracket] += count * x_gradient[term];
    }
  }

 private:
  Value* get_stage(Index stage) { return stages_.get() + stage_starts_[stage]; }
  [[nodiscard]] double get_scale(Index stage) const {
    return 1 / static_cast<double>(levels_.depth() - stage + 1);
  }

  void write_lower_stages(const Value* coordinates) {
    std::fill_n(x_.get(), levels_.size(), Value{});
    for (const auto& [bracket, term, count] : tables_.expansions) {
      x_[term] += count * coordinates[bracket];
    }
    for (Index stage = 1; stage < levels_.depth(); ++stage) {
      Value* terms = get_stage(stage);
      write_stage(stage, terms);
      std::for_each_n(terms, levels_.start(stage + 1),
                      [scale = get_scale(stage)](Value& term) { term *= scale; });
    }
  }

  /// Rₖ before its division.
  void write_stage(Index stage, Value* terms) {
    std::copy_n(x_.get(), levels_.start(stage + 1), terms);
    add_tensor_product<Value>(levels_, stage, terms, get_stage(stage - 1), x_.get());
  }

  const LyndonTables& tables_;
  const Levels& levels_;
  std::array<Index, max_signature_depth + 1> stage_starts_{};
  typename Layout::Buffer x_ = Layout::allocate(levels_.size());
  typename Layout::Buffer stages_;
};

/// A row-major array, and a buffer for one vector's worth of its rows.
template <typename Layout, typename Stored>
class RowsInLanes {
 public:
  RowsInLanes(Stored* rows, Index row_count, Index row_size)
      : rows_(rows), row_count_(row_count), row_size_(row_size) {}

  auto* get_values() { return values_.get(); }
  auto* load(Index first_row) {
    Layout::load(get_rows(first_row), row_size_, values_.get());
    return values_.get();
  }
  void store(Index first_row) const {
    Layout::store(values_.get(), row_size_, get_rows(first_row));
  }

 private:
  /// Lanes past the end repeat the last row.
  [[nodiscard]] auto get_rows(Index first_row) const {
    typename Layout::template Rows<Stored> rows;
    for (int lane = 0; lane < Layout::count; ++lane) {
      rows[lane] = rows_ + std::min(first_row + lane, row_count_ - 1) * row_size_;
    }
    return rows;
  }

  Stored* rows_;
  Index row_count_;
  Index row_size_;
  typename Layout::Buffer values_ = Layout::allocate(row_size_);
};

template <typename Layout, typename Map, typename Input, typename Output>
void map_rows(Map map, const MappedRows<Input, Output>& rows, Index input_size, Index output_size) {
  RowsInLanes<Layout, const Input> inputs(rows.inputs, rows.count, input_size);
  if (rows.cotangents == nullptr) {
    RowsInLanes<Layout, Output> outputs(rows.outputs, rows.count, output_size);
    for (Index first = 0; first < rows.count; first += Layout::count) {
      map.forward(inputs.load(first), outputs.get_values());
      outputs.store(first);
    }
    return;
  }
  RowsInLanes<Layout, const Output> cotangents(rows.cotangents, rows.count, output_size);
  RowsInLanes<Layout, Input> gradients(rows.gradients, rows.count, input_size);
  for (Index first = 0; first < rows.count; first += Layout::count) {
    map.backward(inputs.load(first), cotangents.load(first), gradients.get_values());
    gradients.store(first);
  }
}

template <typename Real>
void compute_logarithms(const LyndonTables& tables, const MappedRows<double, Real>& rows) {
  dispatch_lanes<double>(rows.count, tables.terms, [&]<typename Layout>(Layout) {
    map_rows<Layout>(Logarithm<double, typename Layout::Value>(tables), rows, tables.terms,
                     std::ssize(tables.lyndon_stems));
  });
}

template <typename Real>
void compute_exponentials(const LyndonTables& tables, const Levels& levels,
                          const MappedRows<Real, Real>& rows) {
  dispatch_lanes<double>(rows.count, tables.terms, [&]<typename Layout>(Layout) {
    map_rows<Layout>(TensorExponential<Layout>(tables, levels), rows,
                     std::ssize(tables.lyndon_stems), tables.terms);
  });
}

template <typename Real>
constexpr LogarithmKernels<Real> logarithm_kernels{Simd<double>::width, compute_logarithms<Real>,
                                                   compute_exponentials<Real>};

}  // namespace

template <>
const LogarithmKernels<float>& kernel_table<LogarithmKernels<float>, compiled_for>() {
  return logarithm_kernels<float>;
}

template <>
const LogarithmKernels<double>& kernel_table<LogarithmKernels<double>, compiled_for>() {
  return logarithm_kernels<double>;
}

}  // namespace kinema::kernels
