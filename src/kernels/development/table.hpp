#pragma once

#include <memory_resource>
#include <span>

#include "kernels/portable.hpp"
#include "kinema/core/index.hpp"

namespace kinema::kernels {

constexpr Index max_lanes = 16;

/// How matrices lie in vector registers.
enum class Layout {
  lanes,  ///< One matrix in each lane: a call takes as many segments as a vector has lanes.
  rows,   ///< One matrix, its rows in vectors: a call takes one segment.
};

/// What is known of a result. Where a layout gains by it, only the upper half is computed.
enum class Symmetry { none, symmetric, skew };

/// One channel of a development.
///
/// The kernels are real. A complex matrix stands for the real one of twice its size in which each
/// a + ib is the block [[a, b], [−b, a]]. The even rows of that are the complex matrix as it lies
/// in memory, and they are all that a `Segment`'s matrices hold.
template <typename Real>
struct Channel {
  Layout layout;
  Index size;           ///< n, of the real matrices.
  Index dimension;      ///< d
  Index rotation_size;  ///< The leading block that stays orthogonal: n, n − 1 for se, or 0.
  bool complex;
  const Real* generators;         ///< (d, n, n)
  Real tolerance;                 ///< The truncation error allowed in one step.
  Index time_stride;              ///< From one matrix of a sequence to the next.
  bool reads_increments = false;  ///< Whether a segment's `samples` are its increments, (steps, d).

  [[nodiscard]] KINEMA_PORTABLE bool skew() const { return rotation_size == size; }
};

/// Consecutive steps of one path. A sequence's matrix i belongs to the end of step i.
/// The segments of one call leave the same sequences, and the same outputs, null.
template <typename Real>
struct Segment {
  const Real* samples = nullptr;  ///< (steps + 1, d)
  Index steps = 0;
  const Real* start = nullptr;       ///< z before the first step; null for the identity.
  const Real* cotangents = nullptr;  ///< A sequence of ∂L/∂z.

  struct Forward {
    Index steps_before = 0;  ///< Those behind `start`, where a caller goes on a few at a time.
    Real* end = nullptr;
    Real* states = nullptr;       ///< A sequence of z.
    Real* pulled_back = nullptr;  ///< Σ cotangent·zᵀ: the sequence's part of ∂L/∂start.
  } forward{};

  struct Backward {
    const Real* end = nullptr;
    const Real* states = nullptr;          ///< Given with `cotangents`.
    const Real* end_cotangent = nullptr;   ///< What reaches the last z from beyond the segment.
    Real* increment_gradient = nullptr;    ///< (steps, d), added to.
    double* generator_gradient = nullptr;  ///< (d, n, n), added to. Segments may share it.
  } backward{};
};

/// Enough scratch for one forward step in rows, in double precision, with any instruction set.
constexpr Index one_step_scratch_bytes(Index size, Index dimension) {
  constexpr Index working_matrices = 10;
  constexpr Index widest_vector = 64;
  const Index row_bytes = size * 8 + widest_vector;
  return (dimension + working_matrices) * (size + 8) * row_bytes;
}

template <typename Real>
struct DevelopmentKernels {
  using Segments = std::span<const Segment<Real>>;

  Index lanes;
  /// Nothing taken from `scratch` is given back to it.
  void (*forward)(const Channel<Real>&, Segments, std::pmr::memory_resource& scratch);
  void (*backward)(const Channel<Real>&, Segments, std::pmr::memory_resource& scratch);
};

}  // namespace kinema::kernels
