// The lanes as four 128-bit registers, with Armv8.2's four-way int8 product.
#include <arm_neon.h>

#include "operations.h"

namespace manyclass {
namespace {

struct Neon {
  static constexpr int kTileBlocks = 1, kSparsePanels = 6, kSignRows = 3;

  struct f32x16 {
    float32x4_t part[4];
  };
  template <class Whole = f32x16, class Part>
  static Whole each(const Part& part) {
    return {{part(0), part(1), part(2), part(3)}};
  }

  static float fma(float a, float b, float c) { return fmaf(a, b, c); }
  static f32x16 splat(float x) {
    return each([&](int) { return vdupq_n_f32(x); });
  }
  static f32x16 load(const float* p) {
    return each([&](int i) { return vld1q_f32(p + 4 * i); });
  }
  static f32x16 load_first(const float* p, int n) {
    float padded[kLanes] = {};
    memcpy(padded, p, n * sizeof(float));
    return load(padded);
  }
  static void store(float* p, f32x16 a) {
    MANYCLASS_UNROLL for (int i = 0; i < 4; ++i) vst1q_f32(p + 4 * i, a.part[i]);
  }
  static f32x16 add(f32x16 a, f32x16 b) {
    return each([&](int i) { return vaddq_f32(a.part[i], b.part[i]); });
  }
  static f32x16 mul(f32x16 a, f32x16 b) {
    return each([&](int i) { return vmulq_f32(a.part[i], b.part[i]); });
  }
  static f32x16 fma(f32x16 a, f32x16 b, f32x16 c) {
    return each([&](int i) { return vfmaq_f32(c.part[i], a.part[i], b.part[i]); });
  }
  static f32x16 max(f32x16 a, f32x16 b) {
    return each([&](int i) { return vmaxq_f32(a.part[i], b.part[i]); });
  }
  static void fold(f32x16 a, float* four) {
    vst1q_f32(four, vaddq_f32(vaddq_f32(a.part[0], a.part[2]), vaddq_f32(a.part[1], a.part[3])));
  }
  static uint32_t reach(f32x16 a, f32x16 b) {
    const uint32_t bits[4] = {1, 2, 4, 8};
    uint32x4_t mask = vdupq_n_u32(0);
    MANYCLASS_UNROLL for (int i = 3; i >= 0; --i) {
      const uint32x4_t reached = vandq_u32(vcgeq_f32(a.part[i], b.part[i]), vld1q_u32(bits));
      mask = vorrq_u32(vshlq_n_u32(mask, 4), reached);
    }
    return vaddvq_u32(mask);
  }
  static f32x16 load_whole(const int8_t* p) {
    const int16x8_t halves[2] = {vmovl_s8(vld1_s8(p)), vmovl_s8(vld1_s8(p + 8))};
    return each([&](int i) {
      const int16x8_t half = halves[i / 2];
      return vcvtq_f32_s32(vmovl_s16(i % 2 ? vget_high_s16(half) : vget_low_s16(half)));
    });
  }
  static void store_codes(int8_t* p, f32x16 whole) {
    const auto halved = [&](int i) { return vmovn_s32(vcvtq_s32_f32(whole.part[i])); };
    vst1q_s8(p, vcombine_s8(vmovn_s16(vcombine_s16(halved(0), halved(1))),
                            vmovn_s16(vcombine_s16(halved(2), halved(3)))));
  }

  // The product is signed on both sides, so the codes lose their offset as they are loaded.
  struct u8x64 {
    int8x16_t part[4];
  };
  struct Sums {
    int32x4_t part[4];
  };
  static int8x16_t load_signed(const uint8_t* p) {
    return vreinterpretq_s8_u8(veorq_u8(vld1q_u8(p), vdupq_n_u8(kCodeOffset)));
  }
  static u8x64 load_codes(const uint8_t* p) {
    return each<u8x64>([&](int i) { return load_signed(p + 16 * i); });
  }
  static u8x64 load_field(const uint8_t* p, int shift, uint8_t mask) {
    return each<u8x64>([&](int i) {
      const uint8x16_t shifted = vshlq_u8(vld1q_u8(p + 16 * i), vdupq_n_s8(-shift));
      return vreinterpretq_s8_u8(vandq_u8(shifted, vdupq_n_u8(mask)));
    });
  }
  static Sums start(const int16_t*) { return {}; }
  static Sums accumulate(Sums sums, u8x64 codes, const int8_t* four) {
    int32_t bytes;
    memcpy(&bytes, four, sizeof bytes);
    const int8x16_t x = vreinterpretq_s8_s32(vdupq_n_s32(bytes));
    return each<Sums>([&](int i) { return vdotq_s32(sums.part[i], codes.part[i], x); });
  }
  static f32x16 finish(Sums sums) {
    return each([&](int i) { return vcvtq_f32_s32(sums.part[i]); });
  }
  static int32_t dot_codes(const uint8_t* a, const int8_t* b, int n) {
    int32x4_t products = vdupq_n_s32(0), row_sums = vdupq_n_s32(0);
    for (int j = 0; j < n; j += 16) {
      products = vdotq_s32(products, load_signed(a + j), vld1q_s8(b + j));
      row_sums = vdotq_s32(row_sums, vdupq_n_s8(1), vld1q_s8(b + j));
    }
    return vaddvq_s32(products) + kCodeOffset * vaddvq_s32(row_sums);
  }

  static void tabulate(const int8_t* codes, uint8_t* tables) {
    const uint8x16_t nibbles = {0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15};
    MANYCLASS_UNROLL for (int at = 0; at < 2 * kLine; at += kTableBytes) {
      const int8_t* four = codes + at % kLine / 2 + at / kLine * 4;
      int8x16_t sums = vdupq_n_s8(0);
      MANYCLASS_UNROLL for (int j = 0; j < 4; ++j) {
        const int8x16_t code = vld1q_dup_s8(four + j);
        const int8x16_t agreed =
            vbslq_s8(vtstq_u8(nibbles, vdupq_n_u8(1 << j)), code, vnegq_s8(code));
        sums = vaddq_s8(sums, vmaxq_s8(agreed, vdupq_n_s8(0)));
      }
      vst1q_u8(tables + at, vreinterpretq_u8_s8(sums));
    }
  }

  using Bytes = uint8x16_t;
  struct Counts {
    uint16x8_t first, last;
  };
  static Bytes load_nibbles(const uint8_t* p, bool high) {
    return high ? vshrq_n_u8(vld1q_u8(p), 4) : vandq_u8(vld1q_u8(p), vdupq_n_u8(15));
  }
  static Bytes look_up(const uint8_t* tables, Bytes nibbles) {
    return vqtbl1q_u8(vld1q_u8(tables), nibbles);
  }
  static Bytes add_bytes(Bytes a, Bytes b) { return vaddq_u8(a, b); }
  static Counts count(Counts counts, Bytes sums) {
    return {vaddw_u8(counts.first, vget_low_u8(sums)), vaddw_high_u8(counts.last, sums)};
  }
  static f32x16 total(Counts counts) {
    return each([&](int i) {
      const uint16x8_t half = i < 2 ? counts.first : counts.last;
      return vcvtq_f32_u32(i % 2 ? vmovl_high_u16(half) : vmovl_u16(vget_low_u16(half)));
    });
  }

  static int32_t dot_signs(const uint8_t* signs, const int8_t* codes, int n) {
    const int32x4_t shifts[2] = {{0, -1, -2, -3}, {-4, -5, -6, -7}};
    int32x4_t sums[2] = {};
    for (int j = 0; j < n; j += 32) {
      uint32_t word;
      memcpy(&word, signs + j / 8, sizeof word);
      MANYCLASS_UNROLL for (int i = 0; i < 2; ++i) {
        const int8x16_t bits = vreinterpretq_s8_u32(vshlq_u32(vdupq_n_u32(word), shifts[i]));
        sums[i] = vdotq_s32(sums[i], vandq_s8(bits, vdupq_n_s8(1)), vld1q_s8(codes + j + 16 * i));
      }
    }
    return vaddvq_s32(vaddq_s32(sums[0], sums[1]));
  }

  using i32x16 = Sums;
  struct Pairs {
    int16x4x2_t part[4];
  };
  static Pairs load_pairs(const int16_t* p) {
    return each<Pairs>([&](int i) { return vld2_s16(p + 8 * i); });
  }
  static i32x16 accumulate_pairs(i32x16 sums, Pairs pairs, const int16_t* two) {
    return each<i32x16>([&](int i) {
      const int32x4_t first = vmlal_n_s16(sums.part[i], pairs.part[i].val[0], two[0]);
      return vmlal_n_s16(first, pairs.part[i].val[1], two[1]);
    });
  }
  static f32x16 to_floats(i32x16 sums) { return finish(sums); }

  using Bits = uint32x4_t;
  static Bits load_bits(const void* p) {
    return vreinterpretq_u32_u8(vld1q_u8(static_cast<const uint8_t*>(p)));
  }
  static Bits flipped(Bits bits, const uint32_t* mask) {
    return veorq_u32(bits, vld1q_dup_u32(mask));
  }
  static Bits add_bits(Bits& count, Bits a) {
    const Bits carry = vandq_u32(count, a);
    count = veorq_u32(count, a);
    return carry;
  }
  static Bits add_bits(Bits& count, Bits a, Bits b) {
    const Bits differ = veorq_u32(a, b), carry = vbslq_u32(differ, count, a);
    count = veorq_u32(count, differ);
    return carry;
  }
  static Bits exceeds(Bits count, Bits limits, int bit, Bits below) {
    const Bits is_set = vtstq_u32(limits, vdupq_n_u32(1u << bit));
    return vbslq_u32(is_set, vandq_u32(count, below), vorrq_u32(count, below));
  }
  static void clear_bits(uint64_t* words, Bits bits) {
    vst1q_u64(words, vbicq_u64(vld1q_u64(words), vreinterpretq_u64_u32(bits)));
  }
};

}  // namespace

const Kernels neon_kernels = make_kernels<Neon>("neon");

}  // namespace manyclass
