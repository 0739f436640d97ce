// A stage that proves most classes out by a few of their signs (see screens/sieve.py).
//
// A class can reach the floor only if its cosine with the row is high. Then it nearly always has
// the row's sign in the row's largest coordinates. So only those planes are read.
#pragma once

#include <vector>

#include "matrices.h"
#include "records.h"

namespace manyclass {

class Sieve {
 public:
  static constexpr int kMaxLevels = 16;

  // `norms` are of each entry's turned coordinates. Level l ends after `ends[l]` planes. Its
  // `limits`, one for each bin, hold for the row's largest `covered[l]` coordinates.
  // A row's magnitudes under `least_magnitude` times their root mean square are never picked.
  // `scout_limits` are what a class at each cosine is likely to have in `scout_planes`, if any.
  Sieve(const InterleavedTable&, View<const float> norms, View<const int32_t> ends,
        View<const int32_t> covered, View<const int32_t, 2> limits, float least_magnitude,
        int scout_planes, View<const int32_t> scout_limits);

  bool suits(const Table& scanned) const {
    return scanned.size == table.size && scanned.width == table.width &&
           scanned.packed == table.packed && scanned.bits == table.bits;
  }
  const uint8_t* planes(int block) const { return &planes_[block * block_bytes()]; }

  // Writes the row's picks, largest first, and for each level how many of them may not be among
  // those that it covers. There is room for a pick of every coordinate. Returns how many levels
  // they serve: fewer where too few coordinates stand out, and none for a row of zeros.
  int pick(const Kernels&, const Query&, Pick* picks, uint64_t* doubts) const;

  const Table table;
  const int n_levels;
  const int32_t *const ends, *const covered;
  const float least_magnitude;
  const int32_t scout_planes;
  const std::vector<uint64_t> limits, scout_limits;  // as a `Sifting` has them
  std::vector<BucketPeaks> blocks;
  RecordTable records;
  // For each bin, the first level that could leave few enough classes to stop at.
  int first_levels[kCosineBins];
  int lowest_useful_bin = kCosineBins;  // below it, even the last level leaves too many

 private:
  std::size_t block_bytes() const { return std::size_t(table.packed) * kPlaneBytes; }
  void lay_out(int first, const float* norms);
  void plan_levels();

  Scratch<uint8_t> planes_{0};
};

}  // namespace manyclass
