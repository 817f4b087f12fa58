#pragma once

#include <cstdint>
#include <vector>

#include "kernels/signature/levels.hpp"

namespace kinema::kernels {

/// What takes a signature to the coordinates of its logarithm in the Lyndon basis. Those follow
/// from the logarithm's terms for the Lyndon words, which need partial sums only for the stems: the
/// words with which a Lyndon word can begin.
struct LyndonTables {
  using Place = std::int32_t;

  /// A stem as a shorter stem followed by some word.
  struct Cut {
    Place stem;
    Place term;
  };
  /// A bracket holds its own word once, and otherwise only later words. This is one of those.
  struct Overlap {
    Place bracket;
    Place word;
    double count;
  };
  /// A term of a bracket, multiplied out.
  struct Expansion {
    Place bracket;
    Place term;
    double count;
  };

  Index terms = 0;                  ///< Of a signature.
  std::vector<Index> stems_up_to;   ///< How many have at most 0, 1, ..., N letters.
  std::vector<Place> stem_terms;    ///< Where each stem lies in a signature.
  std::vector<Cut> cuts;            ///< k − 1 for each stem of k letters.
  std::vector<Place> lyndon_stems;  ///< For each coordinate.
  std::vector<Overlap> overlaps;    ///< In the order of their brackets.
  std::vector<Expansion> expansions;
};

/// The arrays of a function that maps each of `count` rows to a row. A forward pass sets `outputs`,
/// and a backward pass the two after it.
template <typename Input, typename Output>
struct MappedRows {
  Index count;
  const Input* inputs;
  Output* outputs = nullptr;
  const Output* cotangents = nullptr;
  Input* gradients = nullptr;  ///< They may replace the inputs.
};

/// Maps between signatures (count, terms) and coordinates (count, Lyndon words). Both directions
/// cancel many digits, so they work in double precision.
template <typename Real>
struct LogarithmKernels {
  Index width;
  /// Of the signatures' top level, only the Lyndon words' terms matter.
  void (*compute_logarithms)(const LyndonTables&, const MappedRows<double, Real>&);
  void (*compute_exponentials)(const LyndonTables&, const Levels&, const MappedRows<Real, Real>&);
};

}  // namespace kinema::kernels
