// The lanes as one 512-bit register. With and without VNNI, only the int8 product differs.
#pragma once

#include "x86.h"

namespace manyclass {
namespace {

struct Avx512Lanes : X86 {
  static constexpr int kTileBlocks = 4, kSparsePanels = 12, kSignRows = 6;

  using f32x16 = __m512;
  static float fma(float a, float b, float c) { return fmaf(a, b, c); }
  static f32x16 splat(float x) { return _mm512_set1_ps(x); }
  static f32x16 load(const float* p) { return _mm512_loadu_ps(p); }
  static f32x16 load_first(const float* p, int n) {
    return _mm512_maskz_loadu_ps(__mmask16((1u << n) - 1), p);
  }
  static void store(float* p, f32x16 a) { _mm512_storeu_ps(p, a); }
  static f32x16 add(f32x16 a, f32x16 b) { return _mm512_add_ps(a, b); }
  static f32x16 mul(f32x16 a, f32x16 b) { return _mm512_mul_ps(a, b); }
  static f32x16 fma(f32x16 a, f32x16 b, f32x16 c) { return _mm512_fmadd_ps(a, b, c); }
  static f32x16 max(f32x16 a, f32x16 b) { return _mm512_max_ps(a, b); }
  static void fold(f32x16 a, float* four) {
    const __m256 eight = _mm256_add_ps(_mm512_castps512_ps256(a), _mm512_extractf32x8_ps(a, 1));
    _mm_storeu_ps(four, _mm_add_ps(_mm256_castps256_ps128(eight), _mm256_extractf128_ps(eight, 1)));
  }
  static uint32_t reach(f32x16 a, f32x16 b) { return _mm512_cmp_ps_mask(a, b, _CMP_GE_OQ); }
  static f32x16 load_whole(const int8_t* p) {
    const __m128i bytes = _mm_loadu_si128(reinterpret_cast<const __m128i*>(p));
    return _mm512_cvtepi32_ps(_mm512_cvtepi8_epi32(bytes));
  }
  static void store_codes(int8_t* p, f32x16 whole) {
    _mm_storeu_si128(reinterpret_cast<__m128i*>(p),
                     _mm512_cvtsepi32_epi8(_mm512_cvtps_epi32(whole)));
  }

  using u8x64 = __m512i;
  static u8x64 load_codes(const uint8_t* p) { return _mm512_loadu_si512(p); }
  static u8x64 load_field(const uint8_t* p, int shift, uint8_t mask) {
    return _mm512_and_si512(_mm512_srli_epi32(load_codes(p), shift), _mm512_set1_epi8(mask));
  }
  static __m512i splat_bytes(const void* four) {
    int32_t bytes;
    memcpy(&bytes, four, sizeof bytes);
    return _mm512_set1_epi32(bytes);
  }

  using Bytes = __m512i;
  struct Counts {
    __m512i pairs, odd;
  };
  static Bytes load_nibbles(const uint8_t* p, bool high) { return load_field(p, 4 * high, 15); }
  static Bytes look_up(const uint8_t* tables, Bytes nibbles) {
    return _mm512_shuffle_epi8(load_codes(tables), nibbles);
  }
  static Bytes add_bytes(Bytes a, Bytes b) { return _mm512_add_epi8(a, b); }
  static Counts count(Counts counts, Bytes sums) {
    return {_mm512_add_epi16(counts.pairs, sums),
            _mm512_add_epi16(counts.odd, _mm512_srli_epi16(sums, 8))};
  }
  static f32x16 total(Counts counts) {
    const auto both = [](__m512i x) {
      return _mm256_add_epi16(_mm512_castsi512_si256(x), _mm512_extracti64x4_epi64(x, 1));
    };
    __m128i first, last;
    part_counts(both(counts.pairs), both(counts.odd), first, last);
    return _mm512_cvtepi32_ps(_mm512_cvtepu16_epi32(_mm256_set_m128i(last, first)));
  }

  using i32x16 = __m512i;
  static __m512i load_pairs(const int16_t* p) { return _mm512_loadu_si512(p); }
  static f32x16 to_floats(i32x16 sums) { return _mm512_cvtepi32_ps(sums); }

  using Bits = __m512i;
  static Bits load_bits(const void* p) { return _mm512_loadu_si512(p); }
  static Bits flipped(Bits bits, const uint32_t* mask) {
    return _mm512_xor_si512(bits, splat_bytes(mask));
  }
  static Bits add_bits(Bits& count, Bits a) {
    const Bits carry = _mm512_and_si512(count, a);
    count = _mm512_xor_si512(count, a);
    return carry;
  }
  // Each constant is a truth table: of the majority, of the parity, and of a choice by the third.
  static Bits add_bits(Bits& count, Bits a, Bits b) {
    const Bits carry = _mm512_ternarylogic_epi32(a, b, count, 0xe8);
    count = _mm512_ternarylogic_epi32(count, a, b, 0x96);
    return carry;
  }
  static Bits exceeds(Bits count, Bits limits, int bit, Bits below) {
    const Bits is_set = _mm512_srai_epi32(_mm512_slli_epi32(limits, 31 - bit), 31);
    return _mm512_ternarylogic_epi32(below, count, is_set, 0xd4);
  }
  static void clear_bits(uint64_t* words, Bits bits) {
    _mm512_storeu_si512(words, _mm512_andnot_si512(bits, load_bits(words)));
  }
};

}  // namespace
}  // namespace manyclass
