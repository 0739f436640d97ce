#include "sieve.h"

#include <cstring>

namespace manyclass {
namespace {

// A class that has nothing to do with the row differs from it in half the planes. A limit this many
// deviations under that leaves about one such class in fifty.
constexpr float kFewDeviations = 2;
constexpr int kMostDoubt = 63, kMostLimit = (1 << kCountBits) - 1 - kMostDoubt;

uint64_t in_both_halves(uint32_t value) { return value * 0x100000001; }

std::vector<uint64_t> in_both_halves(const int32_t* limits, int n) {
  require(all_below(limits, n, kMostLimit + 1), "A sieve's limits are out of range.");
  std::vector<uint64_t> words(n);
  for (int i = 0; i < n; ++i) words[i] = in_both_halves(limits[i]);
  return words;
}

// Bit j of byte i becomes bit i of byte j.
uint64_t transposed(uint64_t x) {
  const auto swap = [&](uint64_t mask, int shift) {
    const uint64_t change = (x ^ x >> shift) & mask;
    x ^= change ^ change << shift;
  };
  swap(0x00aa00aa00aa00aa, 7), swap(0x0000cccc0000cccc, 14), swap(0x00000000f0f0f0f0, 28);
  return x;
}

}  // namespace

Sieve::Sieve(const InterleavedTable& table, View<const float> norms, View<const int32_t> ends,
             View<const int32_t> covered, View<const int32_t, 2> limits, float least_magnitude,
             int scout_planes, View<const int32_t> scout_limits)
    : table(table),
      n_levels(ends.side(0)),
      ends(ends.data),
      covered(covered.shaped(n_levels)),
      least_magnitude(least_magnitude),
      scout_planes(scout_planes),
      limits(in_both_halves(limits.shaped(n_levels, kCosineBins), limits.size())),
      scout_limits(in_both_halves(scout_limits.shaped(kCosineBins), kCosineBins)),
      blocks((table.size + kBlock - 1) / kBlock),
      records(table.size, table.packed) {
  require(traits(table).has_signs && table.width == table.packed && n_levels <= kMaxLevels,
          "A sieve needs signs alone, and few levels.");
  for (int level = 0; level < n_levels; ++level) {
    const int end = ends.data[level];
    require(end > (level ? ends.data[level - 1] : 0) && end % kPlanesAtOnce == 0 &&
                end <= kMostLimit && end <= this->covered[level] &&
                this->covered[level] <= table.packed,
            "A sieve's levels are out of range.");
  }
  require(scout_planes >= 0 && scout_planes <= ends.data[0] && scout_planes % kPlanesAtOnce == 0 &&
              least_magnitude >= 0 && least_magnitude <= 1.75f,
          "A sieve's levels are out of range.");
  planes_ = table_memory(blocks.size() * block_bytes());
  for (BucketPeaks& block : blocks) std::fill_n(block.offset, kBuckets, -INFINITY);
  const float* of_entries = norms.shaped(table.size);
  for (int first = 0; first < table.size; first += kLanes) lay_out(first, of_entries);
  for (BucketPeaks& block : blocks) {
    for (float& norm : block.inverse_norm) norm = 1 / std::max(norm, 1e-30f);
  }
  plan_levels();
}

// Copies 16 entries to their planes and to their records.
void Sieve::lay_out(int first, const float* norms) {
  const uint8_t* codes = table.codes + std::ptrdiff_t(first) * table.entry_bytes;
  const int n_bytes = table.packed / 8, place = first % kBlock, bucket = place / kBucket;
  uint8_t* plane = &planes_[first / kBlock * block_bytes() + place / 8];
  for (int byte = 0; byte < n_bytes; ++byte, plane += 8 * kPlaneBytes) {
    for (int half = 0; half < 2; ++half) {
      uint64_t eight;
      std::memcpy(&eight, codes + byte * kLanes + half * 8, sizeof eight);
      eight = transposed(eight);
      for (int bit = 0; bit < 8; ++bit) plane[bit * kPlaneBytes + half] = uint8_t(eight >> 8 * bit);
    }
  }
  BucketPeaks& block = blocks[first / kBlock];
  for (int lane = 0, entry = first; lane < kLanes; ++lane, ++entry) {
    records.write(entry, codes + lane, kLanes, table.scale[entry], table.offset[entry],
                  table.spread[entry]);
    if (table.offset[entry] == -INFINITY) continue;
    const auto raise = [&](float* peaks, float value) {
      peaks[bucket] = std::max(peaks[bucket], value);
    };
    raise(block.offset, table.offset[entry]);
    raise(block.spread, table.spread[entry]);
    raise(block.inverse_norm, norms[entry]);
    block.members[bucket] |= uint64_t(1) << entry % kBucket;
  }
}

void Sieve::plan_levels() {
  for (int bin = kCosineBins; bin--;) {
    const auto leaves_few = [&](int level) {
      const float n = ends[level];
      return uint32_t(limits[level * kCosineBins + bin]) <= (n - kFewDeviations * std::sqrt(n)) / 2;
    };
    int& level = first_levels[bin] = 0;
    while (level + 1 < n_levels && !leaves_few(level)) ++level;
    if (leaves_few(level)) lowest_useful_bin = bin;
  }
}

int Sieve::pick(const Kernels& kernels, const Query& query, Pick* picks, uint64_t* doubts) const {
  const float root = std::sqrt(float(table.packed));
  const float top = 1 + std::sqrt(root) / 4;  // which about a dozen magnitudes pass
  const float steps_a_unit = kMagnitudeSteps / (top - least_magnitude);
  const float gain = steps_a_unit * root / query.turned_norm;
  // A value that is within twice the error of a level's last pick may truly be the larger.
  const float doubtful_steps = 2 * query.value_error * gain + 1;
  if (!(doubtful_steps >= 1 && doubtful_steps < kMagnitudeSteps)) return 0;
  uint16_t reaching[kMagnitudeSteps + 1];
  kernels.pick(query.values, table.packed, gain, least_magnitude * steps_a_unit, picks, reaching);
  for (int level = 0; level < n_levels; ++level) {
    const auto holds_last = [&](uint16_t count) { return count >= ends[level]; };
    const int last =
        std::partition_point(reaching, reaching + kMagnitudeSteps, holds_last) - reaching - 1;
    const int lowest = last - int(doubtful_steps);
    if (lowest < 1 || reaching[lowest] > covered[level] + kMostDoubt) return level;
    doubts[level] = in_both_halves(std::max(reaching[lowest] - covered[level], 0));
  }
  return n_levels;
}

}  // namespace manyclass
