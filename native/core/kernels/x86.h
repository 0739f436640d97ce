// What AVX2 and AVX-512 share: making the tables for look-ups, and adding up their counts.
#pragma once

#include <immintrin.h>

#include "operations.h"

namespace manyclass {
namespace {

struct X86 {
  static __m256i load_bytes(const void* p) {
    return _mm256_loadu_si256(static_cast<const __m256i*>(p));
  }

  static void tabulate(const int8_t* codes, uint8_t* tables) {
    const __m256i nibbles = _mm256_broadcastsi128_si256(
        _mm_setr_epi8(0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15));
    const __m256i second_group = _mm256_set_m128i(_mm_set1_epi8(8), _mm_setzero_si128());
    MANYCLASS_UNROLL for (int at = 0; at < 2 * kLine; at += 32) {
      const auto* two_groups = reinterpret_cast<const __m128i*>(codes + at % kLine / 2);
      const __m256i both = _mm256_broadcastsi128_si256(_mm_loadu_si128(two_groups));
      __m256i sums = _mm256_setzero_si256();
      MANYCLASS_UNROLL for (int j = 0; j < 4; ++j) {
        const __m256i places = _mm256_add_epi8(second_group, _mm256_set1_epi8(at / kLine * 4 + j));
        const __m256i bit = _mm256_and_si256(nibbles, _mm256_set1_epi8(1 << j));
        const __m256i signs = _mm256_sub_epi8(_mm256_add_epi8(bit, bit), _mm256_set1_epi8(1));
        const __m256i agreed = _mm256_sign_epi8(_mm256_shuffle_epi8(both, places), signs);
        sums = _mm256_add_epi8(sums, _mm256_max_epi8(agreed, _mm256_setzero_si256()));
      }
      _mm256_storeu_si256(reinterpret_cast<__m256i*>(tables + at), sums);
    }
  }

  static int32_t dot_signs(const uint8_t* signs, const int8_t* codes, int n) {
    const __m256i shifts = _mm256_setr_epi32(0, 1, 2, 3, 4, 5, 6, 7);
    __m256i sums = _mm256_setzero_si256();
    for (const int8_t* end = codes + n; codes < end; codes += kChunk, signs += kChunk / 8) {
      MANYCLASS_UNROLL for (int j = 0; j < kChunk; j += 32) {
        int32_t word;
        memcpy(&word, signs + j / 8, sizeof word);
        const __m256i bits = _mm256_and_si256(_mm256_srlv_epi32(_mm256_set1_epi32(word), shifts),
                                              _mm256_set1_epi8(1));
        sums = _mm256_add_epi16(sums, _mm256_maddubs_epi16(bits, load_bytes(codes + j)));
      }
    }
    return total_of(_mm256_madd_epi16(sums, _mm256_set1_epi16(1)));
  }

  static int32_t total_of(__m256i i32x8) {
    __m128i four = _mm_add_epi32(_mm256_castsi256_si128(i32x8), _mm256_extracti128_si256(i32x8, 1));
    four = _mm_add_epi32(four, _mm_shuffle_epi32(four, 0b01'00'11'10));
    return _mm_cvtsi128_si32(_mm_add_epi32(four, _mm_shuffle_epi32(four, 0b10'11'00'01)));
  }

  // Bytes are counted in pairs, as 16-bit words, and the odd ones by themselves as well. This
  // adds up two groups' counts, and returns them in the classes' order, eight and eight.
  static void part_counts(__m256i pairs, __m256i odd, __m128i& first, __m128i& last) {
    const auto both = [](__m256i x) {
      return _mm_add_epi16(_mm256_castsi256_si128(x), _mm256_extracti128_si256(x, 1));
    };
    const __m128i odds = both(odd), evens = _mm_sub_epi16(both(pairs), _mm_slli_epi16(odds, 8));
    first = _mm_unpacklo_epi16(evens, odds);
    last = _mm_unpackhi_epi16(evens, odds);
  }
};

}  // namespace
}  // namespace manyclass
