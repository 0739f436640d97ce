// The sieve's loops. Signs are counted a bit at a time, for a whole register of classes at once.
#pragma once

#include "odds.h"
#include "signs.h"

namespace manyclass {
namespace {

constexpr int kPlanesARecord = 12;  // which take about as long to read

template <class Isa>
void pick(const float* values, int n, float gain, float least, Pick* picks, uint16_t* reaching) {
  // A value's place among those of its step is found first, so that no later load waits for it.
  struct Large {
    uint16_t coordinate, step, place;
  } large[kMaxSigns];
  int n_large = 0;
  memset(reaching, 0, (kMagnitudeSteps + 1) * sizeof *reaching);
  for (int first = 0; first < n; first += 64) {
    float steps[64];
    uint64_t is_large = 0;
    MANYCLASS_UNROLL for (int j = 0; j < 64; j += kLanes) {
      const auto scaled = Isa::mul(Isa::load(values + first + j), Isa::splat(gain));
      const auto step =
          Isa::add(Isa::max(scaled, Isa::mul(scaled, Isa::splat(-1))), Isa::splat(-least));
      Isa::store(steps + j, step);
      is_large |= uint64_t(Isa::reach(step, Isa::splat(1))) << j;
    }
    for (; is_large; is_large &= is_large - 1) {
      const int j = lowest_bit(is_large), step = int(lesser(steps[j], kMagnitudeSteps - 1));
      large[n_large++] = {uint16_t(first + j), uint16_t(step), reaching[step]++};
    }
  }
  uint64_t above = 0;  // four counts at a time
  for (int step = kMagnitudeSteps - 4; step >= 0; step -= 4) {
    uint64_t four;
    memcpy(&four, reaching + step, sizeof four);
    four += four >> 16, four += four >> 32, four += above * 0x0001000100010001;
    memcpy(reaching + step, &four, sizeof four);
    above = uint16_t(four);
  }
  for (const Large* at = large; at < large + n_large; ++at) {
    const uint32_t j = at->coordinate, flip = ~uint32_t(bits_of(values[j]) >> 31);
    picks[reaching[at->step + 1] + at->place] = {j * kPlaneBytes, flip};
  }
}

int bin_buckets(const BucketPeaks& peaks, const Query& query, float floor, float steps_a_unit,
                Buckets& buckets) {
  int32_t bins[kBuckets], lowest = kCosineBins;
  MANYCLASS_VECTORISE for (int i = 0; i < kBuckets; ++i) {
    const float rise = floor - peaks.offset[i] - peaks.spread[i] * query.rounding;
    const float bin = rise * peaks.inverse_norm[i] * steps_a_unit + 1;
    // Again by their bits. NaN proves nothing.
    const int32_t bits = bits_of(bin), most = bits_of(kCosineBins);
    const int32_t positive = bits & -int32_t(uint32_t(bits) <= 0x7f800000);
    bins[i] = int32_t(from_bits(positive < most ? positive : most));
    lowest = bins[i] < lowest ? bins[i] : lowest;
  }
  if (lowest == kCosineBins) return lowest;
  MANYCLASS_VECTORISE for (int i = 0; i < kBuckets; ++i) {
    buckets.alive[i] = peaks.members[i] & -uint64_t(bins[i] < kCosineBins);
    buckets.bins[i] = bins[i] < kCosineBins ? bins[i] : kCosineBins - 1;
  }
  return lowest;
}

// Adds 2^Bit planes to the counts' bits below Bit, and returns the carry (Harley and Seal's tree).
template <class Isa, int Bit>
MANYCLASS_INLINE auto carry_from(const uint8_t* planes, const uint8_t* ahead, const Pick* picks,
                                 typename Isa::Bits* counts) {
  if constexpr (Bit == 0) {
    MANYCLASS_PREFETCH(ahead + picks->offset, 0, 2);
    return Isa::flipped(Isa::load_bits(planes + picks->offset), &picks->flip);
  } else {
    const auto first = carry_from<Isa, Bit - 1>(planes, ahead, picks, counts);
    const auto second = carry_from<Isa, Bit - 1>(planes, ahead, picks + (1 << Bit) / 2, counts);
    return Isa::add_bits(counts[Bit - 1], first, second);
  }
}

// Takes one register of classes from one level to another.
template <class Isa>
MANYCLASS_INLINE void sift_part(const Sifting& sifting, int part, int from, int to,
                                const uint64_t* limits, typename Isa::Bits* counts,
                                uint64_t* alive) {
  constexpr int kLow = 4;  // these bits stay in registers
  typename Isa::Bits low[kLow];
  MANYCLASS_UNROLL for (int bit = 0; bit < kLow; ++bit) low[bit] = counts[bit];
  const uint8_t *planes = sifting.planes + part, *ahead = sifting.next_planes;
  const Pick *picks = sifting.picks + from, *end = sifting.picks + to;
  do {
    auto carry = carry_from<Isa, kLow>(planes, ahead, picks, low);
    MANYCLASS_UNROLL for (int bit = kLow; bit < kCountBits; ++bit) carry =
        Isa::add_bits(counts[bit], carry);
    MANYCLASS_RELOAD;
  } while ((picks += kPlanesAtOnce) < end);

  MANYCLASS_UNROLL for (int bit = 0; bit < kLow; ++bit) counts[bit] = low[bit];
  const auto limit = Isa::load_bits(limits + part / 8);
  typename Isa::Bits is_past = {};
  MANYCLASS_UNROLL for (int bit = 0; bit < kCountBits; ++bit) {
    is_past = Isa::exceeds(counts[bit], limit, bit, is_past);
  }
  Isa::clear_bits(alive + part / 8, is_past);
}

template <class Isa>
int sift(const Sifting& sifting, Buckets& buckets, int first, int32_t* entries, int64_t& n_planes) {
  constexpr int kPartBytes = sizeof(typename Isa::Bits);
  typename Isa::Bits counts[kPlaneBytes / kPartBytes][kCountBits];
  for_cells<kPlaneBytes / kPartBytes, kCountBits>(
      [&](int part, int bit) { counts[part][bit] = typename Isa::Bits{}; });
  uint64_t* const alive = buckets.alive;
  int n_alive = 0, from = 0;
  for (int level = sifting.first_level; level < sifting.n_levels; ++level) {
    const int to = sifting.ends[level];
    if (from && n_alive * kPlanesARecord <= to - from) break;
    uint64_t limits[kBuckets];
    const uint64_t* by_bin = sifting.limits + level * kCosineBins;
    for (int i = 0; i < kBuckets; ++i) limits[i] = by_bin[buckets.bins[i]] + sifting.doubts[level];
    for (int part = 0; part < kPlaneBytes; part += kPartBytes) {
      sift_part<Isa>(sifting, part, from, to, limits, counts[part / kPartBytes], alive);
    }
    n_alive = 0, from = to;
    for (int i = 0; i < kBuckets; ++i) n_alive += count_bits(alive[i]);
  }
  n_planes += from;
  if (!n_alive) return 0;
  uint32_t occupied = 0;  // which spares a branch for each bucket that is a coin's toss
  for (int i = 0; i < kBuckets; ++i) occupied |= uint32_t(alive[i] != 0) << i;
  for (int n = 0; n < n_alive; ++n) {
    const int i = lowest_bit(occupied);
    entries[n] = first + i * kBucket + lowest_bit(alive[i]);
    occupied &= occupied - !(alive[i] &= alive[i] - 1);
  }
  return n_alive;
}

template <class Isa>
void bound_records(const SignRecords& records, const int32_t* entries, int n, const Query& query,
                   float margin, float* bounds) {
  constexpr int kAhead = 12;
  const auto record_of = [&](int i) {
    return records.bytes + std::ptrdiff_t(entries[i]) * records.stride;
  };
  for (int i = -kAhead; i < n; ++i) {
    if (i + kAhead < n) {
      const uint8_t* ahead = record_of(i + kAhead);
      for (int at = 0; at < records.stride; at += 64) MANYCLASS_PREFETCH(ahead + at);
      MANYCLASS_PREFETCH(ahead + records.stride - 1);
    }
    if (i < 0) continue;
    const uint8_t* signs = record_of(i);
    float columns[3];
    memcpy(columns, signs + records.n_signs / 8, sizeof columns);
    const float bound = Isa::fma(columns[2], query.spread * margin, columns[1]);
    const float product = Isa::dot_signs(signs, query.codes, records.n_signs) - query.sign_sum / 2;
    bounds[i] = Isa::fma(product * columns[0], query.sign_scale, bound);
  }
}

}  // namespace
}  // namespace manyclass
