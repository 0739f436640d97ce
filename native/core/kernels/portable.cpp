// The lanes in plain C++: the fallback, and the definition that the other sets follow.
#include "operations.h"

namespace manyclass {
namespace {

struct Portable {
  // Tile shapes: as many sums as the registers hold.
  static constexpr int kTileBlocks = 1, kSparsePanels = 1, kSignRows = 1;

  struct f32x16 {
    float lane[kLanes];
  };
  template <class Lane>
  static f32x16 each(const Lane& lane) {
    f32x16 out;
    for (int i = 0; i < kLanes; ++i) out.lane[i] = lane(i);
    return out;
  }

  // A double holds the product exactly. Rounding twice changes about one sum in 2^29.
  static float fma(float a, float b, float c) { return float(double(a) * b + c); }
  static f32x16 splat(float x) {
    return each([&](int) { return x; });
  }
  static f32x16 load(const float* p) {
    return each([&](int i) { return p[i]; });
  }
  static f32x16 load_first(const float* p, int n) {
    return each([&](int i) { return i < n ? p[i] : 0; });
  }
  static void store(float* p, f32x16 a) { memcpy(p, a.lane, sizeof a); }
  static f32x16 add(f32x16 a, f32x16 b) {
    return each([&](int i) { return a.lane[i] + b.lane[i]; });
  }
  static f32x16 mul(f32x16 a, f32x16 b) {
    return each([&](int i) { return a.lane[i] * b.lane[i]; });
  }
  static f32x16 fma(f32x16 a, f32x16 b, f32x16 c) {
    return each([&](int i) { return fma(a.lane[i], b.lane[i], c.lane[i]); });
  }
  static f32x16 max(f32x16 a, f32x16 b) {
    return each([&](int i) { return a.lane[i] > b.lane[i] ? a.lane[i] : b.lane[i]; });
  }
  static void fold(f32x16 a, float* four) {
    for (int i = 0; i < 4; ++i) {
      four[i] = (a.lane[i] + a.lane[i + 8]) + (a.lane[i + 4] + a.lane[i + 12]);
    }
  }
  // One bit for each lane where a >= b.
  static uint32_t reach(f32x16 a, f32x16 b) {
    uint32_t mask = 0;
    for (int i = 0; i < kLanes; ++i) mask |= uint32_t(a.lane[i] >= b.lane[i]) << i;
    return mask;
  }
  static f32x16 load_whole(const int8_t* p) {
    return each([&](int i) { return p[i]; });
  }
  static void store_codes(int8_t* p, f32x16 whole) {
    for (int i = 0; i < kLanes; ++i) p[i] = int8_t(whole.lane[i]);
  }

  // Four features of 16 classes, and those classes' running products with a row.
  struct u8x64 {
    const uint8_t* bytes;
    int shift;
    uint8_t mask;
  };
  struct Sums {
    int32_t lane[kLanes];
  };
  static u8x64 load_codes(const uint8_t* p) { return {p, 0, 255}; }
  static u8x64 load_field(const uint8_t* p, int shift, uint8_t mask) { return {p, shift, mask}; }
  static Sums start(const int16_t* half_sums) {
    Sums sums;
    for (int32_t& lane : sums.lane) lane = -kCodeOffset * (half_sums[0] + half_sums[1]);
    return sums;
  }
  static Sums accumulate(Sums sums, u8x64 codes, const int8_t* four) {
    for (int i = 0; i < kLanes; ++i) {
      for (int j = 0; j < 4; ++j)
        sums.lane[i] += (codes.bytes[4 * i + j] >> codes.shift & codes.mask) * four[j];
    }
    return sums;
  }
  static f32x16 finish(Sums sums) {
    return each([&](int i) { return float(sums.lane[i]); });
  }
  static int32_t dot_codes(const uint8_t* a, const int8_t* b, int n) {
    int32_t total = 0;
    for (int j = 0; j < n; ++j) total += a[j] * b[j];
    return total;
  }

  // The tables of 32 codes: for each group's first four, and then for each group's other four.
  static void tabulate(const int8_t* codes, uint8_t* tables) {
    for (int at = 0; at < 2 * kLine; ++at) {
      const int8_t* four = codes + at % kLine / kTableBytes * 8 + at / kLine * 4;
      tables[at] = 0;
      for (int j = 0; j < 4; ++j) {
        const int agreed = at >> j & 1 ? four[j] : -four[j];
        tables[at] += agreed > 0 ? agreed : 0;
      }
    }
  }

  // A byte for each of 16 classes, from as many groups as a register holds.
  struct Bytes {
    uint8_t lane[kLanes];
  };
  using Counts = Sums;
  static Bytes load_nibbles(const uint8_t* p, bool high) {
    Bytes out;
    for (int i = 0; i < kLanes; ++i) out.lane[i] = high ? p[i] >> 4 : p[i] & 15;
    return out;
  }
  static Bytes look_up(const uint8_t* tables, Bytes nibbles) {
    for (uint8_t& lane : nibbles.lane) lane = tables[lane];
    return nibbles;
  }
  static Bytes add_bytes(Bytes a, Bytes b) {
    for (int i = 0; i < kLanes; ++i) a.lane[i] += b.lane[i];
    return a;
  }
  static Counts count(Counts counts, Bytes sums) {
    for (int i = 0; i < kLanes; ++i) counts.lane[i] += sums.lane[i];
    return counts;
  }
  static f32x16 total(Counts counts) { return finish(counts); }

  // The sum of the codes whose signs are set, in the order of `SignRecords`.
  static int32_t dot_signs(const uint8_t* signs, const int8_t* codes, int n) {
    int32_t total = 0;
    for (int j = 0; j < n; ++j) total += (signs[j / 32 * 4 + j % 4] >> j % 32 / 4 & 1) * codes[j];
    return total;
  }

  // Two features of 16 outputs in int16, and those outputs' running products, which may wrap.
  struct i32x16 {
    uint32_t lane[kLanes];
  };
  static const int16_t* load_pairs(const int16_t* p) { return p; }
  static i32x16 accumulate_pairs(i32x16 sums, const int16_t* pairs, const int16_t* two) {
    for (int i = 0; i < 2 * kLanes; ++i) sums.lane[i / 2] += pairs[i] * two[i % 2];
    return sums;
  }
  static f32x16 to_floats(i32x16 sums) {
    return each([&](int i) { return float(int32_t(sums.lane[i])); });
  }

  // One bit for each of as many classes as a register holds.
  using Bits = uint64_t;
  static Bits load_bits(const void* p) {
    Bits bits;
    memcpy(&bits, p, sizeof bits);
    return bits;
  }
  // By a mask of all ones or none.
  static Bits flipped(Bits bits, const uint32_t* mask) { return *mask ? ~bits : bits; }
  // These add to one bit of the counts, and return the carry.
  static Bits add_bits(Bits& count, Bits a) {
    const Bits carry = count & a;
    count ^= a;
    return carry;
  }
  static Bits add_bits(Bits& count, Bits a, Bits b) {
    const Bits carry = add_bits(count, a);
    return carry | add_bits(count, b);
  }
  // Whether counts exceed their limits in the bits up to this one, given that for those below.
  static Bits exceeds(Bits count, Bits limits, int bit, Bits below) {
    return limits >> bit & 1 ? count & below : count | below;
  }
  static void clear_bits(uint64_t* words, Bits bits) { *words &= ~bits; }
};

}  // namespace

const Kernels portable_kernels = make_kernels<Portable>("portable");

}  // namespace manyclass
