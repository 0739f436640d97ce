// TF-IDF over runs of words and of characters.
//
// Texts come as code points: each ends in a newline, and spaces part its words. An n-gram is known
// by a 64-bit hash, whose top bit says whether it is of characters.
#pragma once

#include <vector>

#include "../core/validation.h"

namespace manyclass {

using Texts = View<const uint32_t>;

class Ngrams {
 public:
  // Runs of up to `words` words, and of `shortest` to `longest` characters within a word.
  Ngrams(int words, int shortest, int longest);

  // Writes each text's distinct hashes, and returns their number.
  int64_t distinct(Texts, View<uint64_t> out) const;
  // Appends the hashes of the text that starts here, and returns where the next one does.
  const uint32_t* hash(const uint32_t* text, std::vector<uint64_t>& out) const;

 private:
  int words_, shortest_, longest_;
};

class Vocabulary {
 public:
  // The hashes are sorted, so that words' come first.
  Vocabulary(const Ngrams&, View<const uint64_t> hashes, View<const float> idf);

  // Writes a CSR matrix. A row has unit length, which words and characters share equally.
  void encode(Texts, View<float> values, View<int32_t> indices, View<int64_t> starts) const;

 private:
  struct Slot {
    uint64_t hash;
    int32_t feature = -1;
    float idf;
  };

  Ngrams ngrams_;
  std::vector<Slot> slots_;
  int n_word_features_;
};

}  // namespace manyclass
