#pragma once

#include <functional>
#include <span>
#include <vector>

#include "kinema/core/index.hpp"

// The words that name the terms of signatures and log-signatures. Their letters are a path's
// coordinates, from 0. Shorter words come first, and those of one length in dictionary order.

namespace kinema {

enum class Words {
  all,     ///< One for each term of a signature.
  lyndon,  ///< Those that come before all their rotations: one for each term of a log-signature.
};

/// Calls `visit` with each word of 1 to `depth` letters. Throws `InvalidInput`, with the size, if a
/// list of them would not fit in memory.
void for_each_word(Index dimension, Index depth, Words words,
                   const std::function<void(std::span<const Index>)>& visit);

std::vector<std::vector<Index>> signature_words(Index dimension, Index depth);
std::vector<std::vector<Index>> lyndon_words(Index dimension, Index depth);

/// The number of Lyndon words of 1 to `depth` letters, by Witt's formula.
Index log_signature_size(Index dimension, Index depth);

}  // namespace kinema
