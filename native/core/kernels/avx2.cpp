// The lanes as pairs of 256-bit registers. Summing codes in 16 bits halves the multiplications.
#include "x86.h"

namespace manyclass {
namespace {

struct Avx2 : X86 {
  static constexpr int kTileBlocks = 1, kSparsePanels = 6, kSignRows = 6;

  struct f32x16 {
    __m256 low, high;
  };
  static float fma(float a, float b, float c) { return fmaf(a, b, c); }
  static f32x16 splat(float x) { return {_mm256_set1_ps(x), _mm256_set1_ps(x)}; }
  static f32x16 load(const float* p) { return {_mm256_loadu_ps(p), _mm256_loadu_ps(p + 8)}; }
  static f32x16 load_first(const float* p, int n) {
    const __m256i index = _mm256_setr_epi32(0, 1, 2, 3, 4, 5, 6, 7);
    return {_mm256_maskload_ps(p, _mm256_cmpgt_epi32(_mm256_set1_epi32(n), index)),
            _mm256_maskload_ps(p + 8, _mm256_cmpgt_epi32(_mm256_set1_epi32(n - 8), index))};
  }
  static void store(float* p, f32x16 a) {
    _mm256_storeu_ps(p, a.low);
    _mm256_storeu_ps(p + 8, a.high);
  }
  static f32x16 add(f32x16 a, f32x16 b) {
    return {_mm256_add_ps(a.low, b.low), _mm256_add_ps(a.high, b.high)};
  }
  static f32x16 mul(f32x16 a, f32x16 b) {
    return {_mm256_mul_ps(a.low, b.low), _mm256_mul_ps(a.high, b.high)};
  }
  static f32x16 fma(f32x16 a, f32x16 b, f32x16 c) {
    return {_mm256_fmadd_ps(a.low, b.low, c.low), _mm256_fmadd_ps(a.high, b.high, c.high)};
  }
  static f32x16 max(f32x16 a, f32x16 b) {
    return {_mm256_max_ps(a.low, b.low), _mm256_max_ps(a.high, b.high)};
  }
  static void fold(f32x16 a, float* four) {
    const __m256 eight = _mm256_add_ps(a.low, a.high);
    _mm_storeu_ps(four, _mm_add_ps(_mm256_castps256_ps128(eight), _mm256_extractf128_ps(eight, 1)));
  }
  static uint32_t reach(f32x16 a, f32x16 b) {
    return _mm256_movemask_ps(_mm256_cmp_ps(a.low, b.low, _CMP_GE_OQ)) |
           _mm256_movemask_ps(_mm256_cmp_ps(a.high, b.high, _CMP_GE_OQ)) << 8;
  }
  static f32x16 load_whole(const int8_t* p) {
    const auto eight = [](const int8_t* at) {
      const __m128i bytes = _mm_loadl_epi64(reinterpret_cast<const __m128i*>(at));
      return _mm256_cvtepi32_ps(_mm256_cvtepi8_epi32(bytes));
    };
    return {eight(p), eight(p + 8)};
  }
  static void store_codes(int8_t* p, f32x16 whole) {
    const __m256i interleaved =
        _mm256_packs_epi32(_mm256_cvtps_epi32(whole.low), _mm256_cvtps_epi32(whole.high));
    const __m256i i16x16 = _mm256_permute4x64_epi64(interleaved, 0b11'01'10'00);
    _mm_storeu_si128(
        reinterpret_cast<__m128i*>(p),
        _mm_packs_epi16(_mm256_castsi256_si128(i16x16), _mm256_extracti128_si256(i16x16, 1)));
  }

  struct u8x64 {
    __m256i low, high;
  };
  using Sums = u8x64;  // two 16-bit half sums a class
  static __m256i splat_bytes(const void* four) {
    int32_t bytes;
    memcpy(&bytes, four, sizeof bytes);
    return _mm256_set1_epi32(bytes);
  }
  static __m256i add_pairs(__m256i i16x16) {
    return _mm256_madd_epi16(i16x16, _mm256_set1_epi16(1));
  }
  static __m256i add_products(__m256i i16x16, __m256i u8x32, __m256i i8x32) {
    const __m256i pairs = _mm256_maddubs_epi16(u8x32, i8x32);
#if defined(__GNUC__)  // with the intrinsic, GCC copies and spills every sum at every step
    asm("vpaddw %1, %0, %0" : "+x"(i16x16) : "x"(pairs));
    return i16x16;
#else
    return _mm256_add_epi16(i16x16, pairs);
#endif
  }
  static u8x64 load_codes(const uint8_t* p) { return {load_bytes(p), load_bytes(p + 32)}; }
  static u8x64 load_field(const uint8_t* p, int shift, uint8_t mask) {
    const auto half = [&](const uint8_t* at) {
      return _mm256_and_si256(_mm256_srlv_epi32(load_bytes(at), _mm256_set1_epi32(shift)),
                              _mm256_set1_epi8(mask));
    };
    return {half(p), half(p + 32)};
  }
  static Sums start(const int16_t* half_sums) {
    const __m256i sums =
        _mm256_mullo_epi16(splat_bytes(half_sums), _mm256_set1_epi16(-kCodeOffset));
    return {sums, sums};
  }
  static Sums accumulate(Sums sums, u8x64 codes, const int8_t* four) {
    const __m256i x = splat_bytes(four);
    return {add_products(sums.low, codes.low, x), add_products(sums.high, codes.high, x)};
  }
  static f32x16 finish(Sums sums) {
    return {_mm256_cvtepi32_ps(add_pairs(sums.low)), _mm256_cvtepi32_ps(add_pairs(sums.high))};
  }
  static int32_t dot_codes(const uint8_t* a, const int8_t* b, int n) {
    __m256i sums = _mm256_setzero_si256();
    for (int j = 0; j < n; j += 32) {
      const __m256i pairs = _mm256_maddubs_epi16(load_bytes(a + j), load_bytes(b + j));
      sums = _mm256_add_epi32(sums, add_pairs(pairs));
    }
    __m128i four = _mm_add_epi32(_mm256_castsi256_si128(sums), _mm256_extracti128_si256(sums, 1));
    four = _mm_hadd_epi32(four, four);
    return _mm_cvtsi128_si32(_mm_hadd_epi32(four, four));
  }

  using Bytes = __m256i;
  struct Counts {
    __m256i pairs, odd;
  };
  static Bytes load_nibbles(const uint8_t* p, bool high) {
    const Bytes bytes = load_bytes(p);
    return _mm256_and_si256(high ? _mm256_srli_epi16(bytes, 4) : bytes, _mm256_set1_epi8(15));
  }
  static Bytes look_up(const uint8_t* tables, Bytes nibbles) {
    return _mm256_shuffle_epi8(load_bytes(tables), nibbles);
  }
  static Bytes add_bytes(Bytes a, Bytes b) {
#if defined(__GNUC__)  // or else GCC adds in another order, which takes more registers
    asm("vpaddb %1, %0, %0" : "+x"(a) : "x"(b));
    return a;
#else
    return _mm256_add_epi8(a, b);
#endif
  }
  static Counts count(Counts counts, Bytes sums) {
    return {_mm256_add_epi16(counts.pairs, sums),
            _mm256_add_epi16(counts.odd, _mm256_srli_epi16(sums, 8))};
  }
  static f32x16 total(Counts counts) {
    __m128i first, last;
    part_counts(counts.pairs, counts.odd, first, last);
    return {_mm256_cvtepi32_ps(_mm256_cvtepu16_epi32(first)),
            _mm256_cvtepi32_ps(_mm256_cvtepu16_epi32(last))};
  }
};

}  // namespace

const Kernels avx2_kernels = make_kernels<Avx2>("avx2");

}  // namespace manyclass
