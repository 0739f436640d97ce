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
    return total_of(sums);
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

  using i32x16 = u8x64;
  static u8x64 load_pairs(const int16_t* p) { return {load_bytes(p), load_bytes(p + 16)}; }
  static i32x16 accumulate_pairs(i32x16 sums, u8x64 pairs, const int16_t* two) {
    const auto add = [x = splat_bytes(two)](__m256i total, __m256i half) {
      const __m256i products = _mm256_madd_epi16(half, x);
#if defined(__GNUC__)  // as in add_products
      asm("vpaddd %1, %0, %0" : "+x"(total) : "x"(products));
      return total;
#else
      return _mm256_add_epi32(total, products);
#endif
    };
    return {add(sums.low, pairs.low), add(sums.high, pairs.high)};
  }
  static f32x16 to_floats(i32x16 sums) {
    return {_mm256_cvtepi32_ps(sums.low), _mm256_cvtepi32_ps(sums.high)};
  }

  using Bits = u8x64;
  template <class Half, class... Arguments>
  static Bits by_halves(const Half& half, const Arguments&... arguments) {
    return {half(arguments.low...), half(arguments.high...)};
  }
  static Bits load_bits(const void* p) { return load_codes(static_cast<const uint8_t*>(p)); }
  static Bits flipped(Bits bits, const uint32_t* mask) {
    return by_halves([all = splat_bytes(mask)](__m256i x) { return _mm256_xor_si256(x, all); },
                     bits);
  }
  static Bits add_bits(Bits& count, Bits a) {
    const Bits carry =
        by_halves([](__m256i x, __m256i y) { return _mm256_and_si256(x, y); }, count, a);
    count = by_halves([](__m256i x, __m256i y) { return _mm256_xor_si256(x, y); }, count, a);
    return carry;
  }
  static Bits add_bits(Bits& count, Bits a, Bits b) {
    const Bits first = add_bits(a, b), second = add_bits(count, a);
    return by_halves([](__m256i x, __m256i y) { return _mm256_or_si256(x, y); }, first, second);
  }
  static Bits exceeds(Bits count, Bits limits, int bit, Bits below) {
    const auto half = [bit](__m256i own, __m256i limit, __m256i lower) {
      const __m256 a = _mm256_castsi256_ps(own), b = _mm256_castsi256_ps(lower);
      const __m256 is_set = _mm256_castsi256_ps(_mm256_slli_epi32(limit, 31 - bit));
      return _mm256_castps_si256(_mm256_blendv_ps(_mm256_or_ps(a, b), _mm256_and_ps(a, b), is_set));
    };
    return by_halves(half, count, limits, below);
  }
  static void clear_bits(uint64_t* words, Bits bits) {
    const auto halves = reinterpret_cast<__m256i*>(words);
    _mm256_storeu_si256(halves, _mm256_andnot_si256(bits.low, load_bytes(words)));
    _mm256_storeu_si256(halves + 1, _mm256_andnot_si256(bits.high, load_bytes(words + 4)));
  }
};

}  // namespace

const Kernels avx2_kernels = make_kernels<Avx2>("avx2");

}  // namespace manyclass
