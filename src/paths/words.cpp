#include "kinema/paths/words.hpp"

#include "kernels/signature/stems.hpp"
#include "paths/signature_internal.hpp"

namespace kinema {
namespace {

/// Advances to the next word of the same length. Returns false after the last.
bool advance_word(std::span<Index> word, Index dimension) {
  for (Index index = std::ssize(word) - 1; index >= 0; --index) {
    if (++word[index] < dimension) {
      return true;
    }
    word[index] = 0;
  }
  return false;
}

std::vector<std::vector<Index>> list_words(Index dimension, Index depth, Words words) {
  std::vector<std::vector<Index>> list;
  for_each_word(dimension, depth, words,
                [&](std::span<const Index> word) { list.emplace_back(word.begin(), word.end()); });
  return list;
}

}  // namespace

void for_each_word(Index dimension, Index depth, Words words,
                   const std::function<void(std::span<const Index>)>& visit) {
  const Index count = words == Words::lyndon ? log_signature_size(dimension, depth)
                                             : make_levels(dimension, depth).size();
  // Doubled, for the copy that a caller makes of it.
  require_memory(2 * static_cast<double>(count) * static_cast<double>(8 * depth + 40),
                 "the list of words", dimension, depth);
  kernels::Letters letters{};
  for (Index length = 1; length <= depth; ++length) {
    const std::span word(letters.data(), length);
    if (words == Words::lyndon) {
      kernels::for_each_stem(dimension, length, letters, [&](kernels::Stem stem) {
        if (stem.is_lyndon()) {
          visit(word);
        }
      });
    } else {
      for (bool more = true; more; more = advance_word(word, dimension)) {
        visit(word);
      }
    }
  }
}

std::vector<std::vector<Index>> signature_words(Index dimension, Index depth) {
  return list_words(dimension, depth, Words::all);
}

std::vector<std::vector<Index>> lyndon_words(Index dimension, Index depth) {
  return list_words(dimension, depth, Words::lyndon);
}

Index log_signature_size(Index dimension, Index depth) {
  const Levels levels = make_levels(dimension, depth);
  // Each word is a power of a rotation of one Lyndon word.
  std::array<Index, kernels::max_signature_depth + 1> counts{};
  Index size = 0;
  for (Index length = 1; length <= depth; ++length) {
    Index primitive = levels.words(length);
    for (Index period = 1; period < length; ++period) {
      primitive -= length % period == 0 ? period * counts[period] : 0;
    }
    counts[length] = primitive / length;
    size += counts[length];
  }
  return size;
}

}  // namespace kinema
