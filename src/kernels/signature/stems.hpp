#pragma once

#include <array>

#include "kernels/signature/levels.hpp"

namespace kinema::kernels {

/// A word with which a Lyndon word can begin, as it grows letter by letter. Such a word repeats a
/// Lyndon word, the last time perhaps in part (Duval 1983), and that word's length is its period.
struct Stem {
  Index length = 0;
  Index period = 1;

  /// The least letter with which it stays a stem. `letters` are its own.
  [[nodiscard]] Index least_next(const Index* letters) const {
    return length == 0 ? 0 : letters[length - period];
  }
  [[nodiscard]] Stem followed_by(Index letter, const Index* letters) const {
    return {length + 1, letter > least_next(letters) ? length + 1 : period};
  }
  [[nodiscard]] bool is_lyndon() const { return period == length; }
};

using Letters = std::array<Index, max_signature_depth>;

/// Calls `visit(stem)` for those of `length` letters in dictionary order, each written to
/// `letters`.
template <typename Visit>
void for_each_stem(Index dimension, Index length, Letters& letters, const Visit& visit,
                   Stem stem = {}) {
  for (Index letter = stem.least_next(letters.data()); letter < dimension; ++letter) {
    letters[stem.length] = letter;
    const Stem longer = stem.followed_by(letter, letters.data());
    if (longer.length == length) {
      visit(longer);
    } else {
      for_each_stem(dimension, length, letters, visit, longer);
    }
  }
}

}  // namespace kinema::kernels
