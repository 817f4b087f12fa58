#include <algorithm>
#include <cmath>
#include <limits>
#include <map>
#include <utility>

#include "kernels/signature/logarithm.hpp"
#include "kernels/signature/stems.hpp"
#include "kinema/core/interrupt.hpp"
#include "kinema/core/require.hpp"
#include "kinema/paths/log_signature.hpp"
#include "paths/signature_internal.hpp"

// A word of a known length is held as the number whose digits in base d are its letters.

namespace kinema {
namespace {

/// A sum of words of one length with their coefficients, in the order of the words.
using Polynomial = std::vector<std::pair<Index, double>>;

/// uv − vu. `u_words` and `v_words` count all the words of the factors' lengths.
Polynomial compute_commutator(const Polynomial& u, Index u_words, const Polynomial& v,
                              Index v_words) {
  Polynomial terms;
  terms.reserve(2 * u.size() * v.size());
  const auto append = [&](const Polynomial& left, const Polynomial& right, Index shift,
                          double sign) {
    for (const auto& [head, head_count] : left) {
      for (const auto& [tail, tail_count] : right) {
        terms.emplace_back(head * shift + tail, sign * head_count * tail_count);
      }
    }
  };
  append(u, v, v_words, 1);
  append(v, u, u_words, -1);
  std::inplace_merge(terms.begin(), terms.begin() + std::ssize(terms) / 2, terms.end());
  for (std::size_t term = 1; term < terms.size(); ++term) {
    if (terms[term].first == terms[term - 1].first) {
      terms[term].second += std::exchange(terms[term - 1].second, 0);
    }
  }
  std::erase_if(terms, [](const auto& term) { return term.second == 0; });
  return terms;
}

/// Fills in the tables, a level at a time.
class LyndonTableBuilder {
 public:
  explicit LyndonTableBuilder(const Levels& levels)
      : levels_(levels),
        term_brackets_(levels.size(), -1),
        term_stems_(levels.start(levels.depth())) {
    tables_.terms = levels.size();
    tables_.stems_up_to.push_back(0);
    for (Index length = 1; length <= levels.depth(); ++length) {
      const Index first_bracket = std::ssize(tables_.lyndon_stems);
      add_stems(length);
      for (Index bracket = first_bracket; bracket < std::ssize(tables_.lyndon_stems); ++bracket) {
        check_interrupt();
        add_overlaps(static_cast<TableIndex>(bracket), length);
      }
    }
  }

  kernels::LyndonTables take() && { return std::move(tables_); }

 private:
  using TableIndex = kernels::LyndonTables::Place;

  void add_stems(Index length) {
    kernels::Letters letters{};
    kernels::for_each_stem(levels_.dimension(), length, letters, [&](kernels::Stem stem) {
      if (stem.is_lyndon() || length < levels_.depth()) {
        add_stem({letters.data(), static_cast<std::size_t>(length)}, stem.is_lyndon());
      }
    });
    tables_.stems_up_to.push_back(std::ssize(tables_.stem_terms));
  }

  void add_stem(std::span<const Index> letters, bool lyndon) {
    const auto stem = static_cast<TableIndex>(tables_.stem_terms.size());
    const TableIndex term = get_term(letters);
    tables_.stem_terms.push_back(term);
    for (std::size_t head = 1; head < letters.size(); ++head) {
      tables_.cuts.push_back(
          {term_stems_[get_term(letters.first(head))], get_term(letters.subspan(head))});
    }
    if (term < std::ssize(term_stems_)) {
      term_stems_[term] = stem;
    }
    if (lyndon) {
      term_brackets_[term] = static_cast<TableIndex>(tables_.lyndon_stems.size());
      tables_.lyndon_stems.push_back(stem);
    }
  }

  [[nodiscard]] TableIndex get_term(std::span<const Index> letters) const {
    Index word = 0;
    for (const Index letter : letters) {
      word = word * levels_.dimension() + letter;
    }
    return static_cast<TableIndex>(levels_.start(std::ssize(letters)) + word);
  }

  void add_overlaps(TableIndex bracket, Index length) {
    const Index start = levels_.start(length);
    Polynomial expansion =
        expand(tables_.stem_terms[tables_.lyndon_stems[bracket]] - start, length);
    for (const auto& [word, count] : expansion) {
      tables_.expansions.push_back({bracket, static_cast<TableIndex>(start + word), count});
      if (term_brackets_[start + word] > bracket) {
        tables_.overlaps.push_back({bracket, term_brackets_[start + word], count});
      }
    }
    if (length < levels_.depth()) {
      expansions_.push_back(std::move(expansion));
    }
  }

  /// The standard bracketing of a Lyndon word, multiplied out.
  [[nodiscard]] Polynomial expand(Index word, Index length) const {
    for (Index tail = length - 1; tail > 0; --tail) {
      const Index tails = levels_.words(tail);
      if (const Index v = term_brackets_[levels_.start(tail) + word % tails]; v >= 0) {
        const Index u = term_brackets_[levels_.start(length - tail) + word / tails];
        return compute_commutator(expansions_[u], levels_.words(length - tail), expansions_[v],
                                  tails);
      }
    }
    return {{word, 1}};
  }

  const Levels& levels_;
  kernels::LyndonTables tables_;
  std::vector<TableIndex>
      term_brackets_;                   ///< For each term of a signature; negative if it has none.
  std::vector<TableIndex> term_stems_;  ///< For each term below the top level that is a stem.
  std::vector<Polynomial> expansions_;  ///< Of the brackets below the top level.
};

}  // namespace

LyndonBasis::LyndonBasis(Index dimension, Index depth) : dimension_(dimension), depth_(depth) {
  const Levels levels = make_levels(dimension, depth);
  // A bracket of k letters expands to at most 2ᵏ⁻¹ words.
  const auto brackets = static_cast<double>(log_signature_size(dimension, depth));
  require_memory(
      std::ldexp(brackets * sizeof(Polynomial::value_type), static_cast<int>(depth) - 1) +
          static_cast<double>(levels.size()) * 4 * sizeof(kernels::LyndonTables::Cut),
      "the Lyndon basis", dimension, depth);
  constexpr Index max_terms = std::numeric_limits<kernels::LyndonTables::Place>::max();
  require(levels.size() <= max_terms,
          "a log-signature's signature can have at most {} terms, got {}", max_terms,
          levels.size());
  tables_ = std::make_shared<const kernels::LyndonTables>(LyndonTableBuilder(levels).take());
}

Index LyndonBasis::size() const {
  return std::ssize(tables_->lyndon_stems);
}

std::vector<LyndonBasis::ProjectionEntry> LyndonBasis::compute_projection() const {
  std::vector<std::map<Index, double>> rows;
  for (const auto stem : tables_->lyndon_stems) {
    rows.push_back({{tables_->stem_terms[stem], 1.0}});
  }
  // Forward substitution: the brackets' coefficients on the Lyndon words are unit triangular.
  for (const auto& [bracket, word, count] : tables_->overlaps) {
    for (const auto& [term, weight] : rows[bracket]) {
      rows[word][term] -= count * weight;
    }
  }
  std::vector<ProjectionEntry> entries;
  for (Index coordinate = 0; coordinate < size(); ++coordinate) {
    for (const auto& [term, weight] : rows[coordinate]) {
      entries.push_back({coordinate, term, weight});
    }
  }
  return entries;
}

std::vector<LyndonBasis::ProjectionEntry> LyndonBasis::compute_expansion() const {
  std::vector<ProjectionEntry> entries;
  entries.reserve(tables_->expansions.size());
  for (const auto& [bracket, term, count] : tables_->expansions) {
    entries.push_back({bracket, term, count});
  }
  return entries;
}

}  // namespace kinema
