#include "ngrams.h"

#include <cmath>
#include <functional>

#include "../core/memory.h"

namespace manyclass {
namespace {

constexpr int kMaxLength = 8;
constexpr uint64_t kOfCharacters = uint64_t(1) << 63;
constexpr uint32_t kSpace = ' ', kEnd = '\n';

// These two are part of the model format.
uint64_t extended(uint64_t state, uint64_t item) {
  state = (state ^ item) * 0x9e3779b97f4a7c15u;
  return state ^ state >> 29;
}

uint64_t finished(uint64_t state, uint64_t kind) {
  return (extended(state, 1) & ~kOfCharacters) | kind;
}

const uint32_t* end_of(Texts texts) {
  require(texts.size() && texts.data[texts.size() - 1] == kEnd, "The last text does not end.");
  return texts.data + texts.size();
}

}  // namespace

Ngrams::Ngrams(int words, int shortest, int longest)
    : words_(words), shortest_(shortest), longest_(longest) {
  require(words >= 0 && words <= kMaxLength && shortest >= 0 && shortest <= longest &&
              longest <= kMaxLength,
          "An n-gram has at most 8 words or characters.");
}

const uint32_t* Ngrams::hash(const uint32_t* text, std::vector<uint64_t>& out) const {
  // runs[n] is of the last n + 1 words. A text's two ends count as words, but never alone.
  uint64_t runs[kMaxLength] = {extended(0, kEnd)};
  int n_words = 1;
  const auto add_word = [&](uint64_t word, int fewest) {
    for (int n = std::min(++n_words, words_) - 1; n >= fewest; --n) {
      out.push_back(finished(runs[n] = extended(n ? runs[n - 1] : 0, word), 0));
    }
  };
  for (; *text != kEnd; ++text) {
    if (*text == kSpace) continue;
    const uint32_t* word = text;
    uint64_t state = 0;
    for (; *text != kSpace && *text != kEnd; ++text) state = extended(state, *text);
    add_word(state, 0);

    const int64_t length = text-- - word;  // and a space stands on each side
    for (int64_t first = -1; first < length; ++first) {
      state = 0;
      for (int64_t at = first; at < first + longest_ && at <= length; ++at) {
        state = extended(state, at < 0 || at == length ? kSpace : word[at]);
        if (at - first + 1 >= shortest_) out.push_back(finished(state, kOfCharacters));
      }
    }
  }
  if (n_words > 1) add_word(kEnd, 1);
  return text + 1;
}

int64_t Ngrams::distinct(Texts texts, View<uint64_t> out) const {
  std::vector<uint64_t> hashes;
  int64_t n = 0;
  for (const uint32_t *text = texts.data, *end = end_of(texts); text < end; hashes.clear()) {
    text = hash(text, hashes);
    std::sort(hashes.begin(), hashes.end());
    require(n + int64_t(hashes.size()) <= out.size(), "The output is too short.");
    n = std::unique_copy(hashes.begin(), hashes.end(), out.data + n) - out.data;
  }
  return n;
}

Vocabulary::Vocabulary(const Ngrams& ngrams, View<const uint64_t> hashes, View<const float> idf)
    : ngrams_(ngrams) {
  const int n = hashes.side(0);
  const float* weights = idf.shaped(n);
  const uint64_t *first = hashes.data, *last = first + n;
  require(std::adjacent_find(first, last, std::greater_equal<>()) == last,
          "The vocabulary is not sorted.");
  n_word_features_ = std::lower_bound(first, last, kOfCharacters) - first;
  std::size_t size = 2;
  while (size < n * 1.5 + 1) size *= 2;
  slots_.resize(size);
  for (int feature = 0; feature < n; ++feature) {
    std::size_t at = first[feature] & (size - 1);
    while (slots_[at].feature >= 0) at = (at + 1) & (size - 1);
    slots_[at] = {first[feature], feature, weights[feature]};
  }
}

void Vocabulary::encode(Texts texts, View<float> values, View<int32_t> indices,
                        View<int64_t> starts) const {
  const std::size_t mask = slots_.size() - 1;
  std::vector<uint64_t> hashes, found;  // each found one is a feature, and then its slot
  indices.shaped(values.size());
  const uint32_t *text = texts.data, *end = end_of(texts);
  const int n_starts = starts.side(0);
  int64_t n = starts.data[0] = 0;
  for (int64_t row = 1; row < n_starts; starts.data[row++] = n) {
    require(text < end, "There are too few texts.");
    hashes.clear(), found.clear();
    text = ngrams_.hash(text, hashes);
    for (uint64_t hash : hashes) prefetch(&slots_[hash & mask]);
    for (uint64_t hash : hashes) {
      std::size_t at = hash & mask;
      while (slots_[at].hash != hash && slots_[at].feature >= 0) at = (at + 1) & mask;
      if (slots_[at].feature >= 0) found.push_back(uint64_t(slots_[at].feature) << 32 | at);
    }
    std::sort(found.begin(), found.end());
    require(n + int64_t(found.size()) <= values.size(), "The output is too short.");

    const int64_t first = n;
    double squares[2] = {};
    for (std::size_t i = 0, count; i < found.size(); i += count, ++n) {
      for (count = 1; i + count < found.size() && found[i + count] == found[i];) ++count;
      const Slot& slot = slots_[uint32_t(found[i])];
      const float value = count == 1 ? slot.idf : slot.idf * float(1 + std::log(double(count)));
      indices.data[n] = slot.feature, values.data[n] = value;
      squares[slot.feature >= n_word_features_] += value * value;
    }
    const int n_kinds = (squares[0] > 0) + (squares[1] > 0);
    float scales[2];
    for (int kind : {0, 1})
      scales[kind] = squares[kind] > 0 ? 1 / std::sqrt(n_kinds * squares[kind]) : 0;
    for (int64_t i = first; i < n; ++i)
      values.data[i] *= scales[indices.data[i] >= n_word_features_];
  }
}

}  // namespace manyclass
