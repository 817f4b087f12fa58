#pragma once

#include <algorithm>
#include <memory>
#include <numeric>
#include <span>

#include "kernels/portable.hpp"
#include "kernels/signature/logarithm.hpp"

namespace kinema::kernels {
// Each instruction set has its own copy of this.
namespace {

/// log(1 + x) by Horner's scheme: R₁ = ±x/N and Rₖ = ±x/(N − k + 1) + Rₖ₋₁ ⊗ x, where Rₖ is needed
/// only for the stems of up to k letters. The last is the logarithm.
/// A `Value` is a number, or a vector with a signature in each lane.
template <typename Real, typename Value>
class Logarithm {
 public:
  explicit Logarithm(const LyndonTables& tables)
      : tables_(tables),
        depth_(std::ssize(tables.stems_up_to) - 1),
        stages_size_(std::reduce(tables.stems_up_to.begin(), tables.stems_up_to.end())),
        stages_(new Value[stages_size_]) {}

  void forward(const Value* x, Value* coordinates) {
    const Value* logarithm = find_stages(x, depth_);
    for (Index word = 0; word < std::ssize(tables_.lyndon_stems); ++word) {
      coordinates[word] = logarithm[tables_.lyndon_stems[word]];
    }
    for (const auto& [bracket, word, count] : tables_.overlaps) {
      coordinates[word] -= static_cast<Real>(count) * coordinates[bracket];
    }
  }

  /// Overwrites `cotangents`, and reads only the levels of x below the top. Each stage is replaced
  /// by its gradient once it has been used.
  void backward(const Value* x, Value* cotangents, Value* gradient) {
    for (Index overlap = std::ssize(tables_.overlaps) - 1; overlap >= 0; --overlap) {
      const auto& [bracket, word, count] = tables_.overlaps[overlap];
      cotangents[bracket] -= static_cast<Real>(count) * cotangents[word];
    }
    find_stages(x, depth_ - 1);
    Value* stage = stages_.get() + stages_size_ - tables_.stems_up_to[depth_];
    std::fill_n(stage, tables_.stems_up_to[depth_], Value{});
    for (Index word = 0; word < std::ssize(tables_.lyndon_stems); ++word) {
      stage[tables_.lyndon_stems[word]] = cotangents[word];
    }
    std::fill_n(gradient, tables_.terms, Value{});
    for (Index top = depth_; top >= 1; --top) {
      Value* earlier = stage - tables_.stems_up_to[top - 1];
      for_each_stem(top, [&, factor = coefficient(top)](Index stem, Cuts cuts) KINEMA_INLINE {
        const Value cotangent = stage[stem];
        gradient[tables_.stem_terms[stem]] += factor * cotangent;
        for (const auto [head, tail] : cuts) {
          gradient[tail] += cotangent * earlier[head];
        }
      });
      std::fill(earlier, stage, Value{});
      for_each_stem(top, [&](Index stem, Cuts cuts) KINEMA_INLINE {
        const Value cotangent = stage[stem];
        for (const auto [head, tail] : cuts) {
          earlier[head] += cotangent * x[tail];
        }
      });
      stage = earlier;
    }
  }

 private:
  using Cuts = std::span<const LyndonTables::Cut>;

  [[nodiscard]] Real coefficient(Index top) const {
    const Index power = depth_ - top + 1;
    return (power % 2 == 1 ? 1 : -1) / static_cast<Real>(power);
  }

  template <typename Visit>
  KINEMA_INLINE void for_each_stem(Index top, Visit visit) const {
    const LyndonTables::Cut* cuts = tables_.cuts.data();
    for (Index length = 1, stem = 0; length <= top; ++length) {
      for (const Index end = tables_.stems_up_to[length]; stem < end; ++stem, cuts += length - 1) {
        visit(stem, Cuts(cuts, length - 1));
      }
    }
  }

  /// Finds R₁ to R of `last`, and returns that.
  const Value* find_stages(const Value* x, Index last) {
    Value* stage = stages_.get();
    for (Index top = 1; top <= last; ++top) {
      const Value* earlier = stage;
      stage += tables_.stems_up_to[top - 1];
      for_each_stem(top, [&, factor = coefficient(top)](Index stem, Cuts cuts) KINEMA_INLINE {
        Value sum = factor * x[tables_.stem_terms[stem]];
        for (const auto [head, tail] : cuts) {
          sum += earlier[head] * x[tail];
        }
        stage[stem] = sum;
      });
    }
    return stage;
  }

  const LyndonTables& tables_;
  Index depth_;
  Index stages_size_;
  std::unique_ptr<Value[]> stages_;  // NOLINT(*-avoid-c-arrays): left uninitialised.
};

}  // namespace
}  // namespace kinema::kernels
