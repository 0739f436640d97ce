// The best k of a stream of scored classes. Ties go to the lowest class.
#pragma once

#include <algorithm>
#include <cfloat>
#include <cstdint>
#include <cstring>
#include <vector>

#include "kernels/kernels.h"

namespace manyclass {

struct Candidate {
  float score;
  int32_t index;
};

struct Better {
  bool operator()(Candidate a, Candidate b) const {
    return a.score > b.score || (a.score == b.score && a.index < b.index);
  }
};

// The better candidate has the larger key, whose low half is the complement of its index.
inline uint64_t sort_key(Candidate candidate) {
  const float score = candidate.score + 0.f;  // so that both zeros are one
  uint32_t bits;
  std::memcpy(&bits, &score, sizeof bits);
  bits ^= -(bits >> 31) | 0x80000000u;
  return uint64_t(bits) << 32 | ~uint32_t(candidate.index);
}

class TopK {
 public:
  void reset(int k) {
    k_ = k;
    kept_.clear();
    floor_ = -FLT_MAX;  // above the minus infinity that pads a table
  }
  bool full() const { return kept_.size() == k_; }
  // No score below this can enter.
  float floor() const { return floor_; }

  bool offer(Candidate candidate) {
    if (!(candidate.score >= floor_)) return false;
    if (full()) {
      if (!Better{}(candidate, kept_.front())) return false;
      std::pop_heap(kept_.begin(), kept_.end(), Better{});
      kept_.pop_back();
    }
    kept_.push_back(candidate);
    std::push_heap(kept_.begin(), kept_.end(), Better{});
    if (full()) floor_ = kept_.front().score;
    return true;
  }

  const std::vector<Candidate>& unordered() const { return kept_; }

  // Ends the stream, and returns what was kept, best first.
  const std::vector<Candidate>& sorted() {
    std::sort_heap(kept_.begin(), kept_.end(), Better{});
    return kept_;
  }

 private:
  std::vector<Candidate> kept_;  // a heap with the worst in front
  std::size_t k_ = 0;
  float floor_ = -FLT_MAX;
};

inline float largest(const float* lanes) {
  float four[4];
  for (int i = 0; i < 4; ++i) {
    four[i] = std::max(std::max(lanes[i], lanes[i + 4]), std::max(lanes[i + 8], lanes[i + 12]));
  }
  return std::max(std::max(four[0], four[2]), std::max(four[1], four[3]));
}

// A value that at least k of some values reach: each lane's peak is one of them.
inline float reached_by(int k, float* lane_peaks) {
  if (k > kLanes) return -FLT_MAX;
  if (k == 1) return std::max(largest(lane_peaks), -FLT_MAX);
  float cut = -FLT_MAX;
  for (int i = 0; i < kLanes; ++i) {
    int reached = 0;
    for (int j = 0; j < kLanes; ++j) reached += lane_peaks[j] >= lane_peaks[i];
    cut = std::max(cut, reached >= k ? lane_peaks[i] : cut);
  }
  return cut;
}

}  // namespace manyclass
