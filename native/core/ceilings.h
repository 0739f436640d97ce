// The most that any bound in a run of a narrow table can be, by Cauchy-Schwarz. Where classes
// differ widely in norm, as a recommender's items do, a row can pass over most runs unread.
#pragma once

#include <algorithm>
#include <cfloat>
#include <cmath>
#include <vector>

#include "matrices.h"

namespace manyclass {

class Ceilings {
 public:
  static constexpr int kRun = 1024;
  // With more features, a row's cosine with its best class is too small for a norm to tell.
  static constexpr int kMaxWidth = 128;

  Ceilings() = default;
  // The table has 8 bits a code.
  explicit Ceilings(const Table& table) : peaks_((table.size + kRun - 1) / kRun) {
    for (int first = 0; first < table.size; first += kLanes) {
      const uint8_t* codes = table.codes + std::ptrdiff_t(first) * table.entry_bytes;
      int32_t squares[kLanes * 4] = {};
      for (int word = 0; word < table.entry_bytes / 4; ++word, codes += kLanes * 4) {
        for (int i = 0; i < kLanes * 4; ++i) {
          squares[i] += (codes[i] - kCodeOffset) * (codes[i] - kCodeOffset);
        }
      }
      Peaks& peaks = peaks_[first / kRun];
      for (int lane = 0, at = first; lane < kLanes; ++lane, ++at) {
        if (table.offset[at] == -INFINITY) continue;
        const int32_t* four = squares + 4 * lane;
        const double norm = std::sqrt(four[0] + four[1] + four[2] + four[3]);
        peaks.norm = std::max(peaks.norm, norm * std::abs(table.scale[at]));
        peaks.offset = std::max<double>(peaks.offset, table.offset[at]);
        peaks.spread = std::max<double>(peaks.spread, table.spread[at]);
      }
    }
  }

  bool empty() const { return peaks_.empty(); }

  // For the run that starts at this entry, at a margin of 1.
  double of(int first, const Query& query) const {
    const auto [offset, norm, spread] = peaks_[first / kRun];
    const double rest = norm * (double(query.norm) + query.error_norm) + spread * query.spread;
    return offset + rest + kMisrounding * (std::abs(offset) + rest);
  }

 private:
  static constexpr double kMisrounding = 0x1p-16;  // of the query's norm and a bound, in float32

  struct Peaks {
    double offset = -FLT_MAX, norm = 0, spread = 0;
  };

  std::vector<Peaks> peaks_;
};

}  // namespace manyclass
