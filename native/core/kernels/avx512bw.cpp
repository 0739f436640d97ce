// AVX-512 without VNNI, as on Skylake servers. Codes are summed in 16 bits, as with AVX2.
#include "avx512.h"

namespace manyclass {
namespace {

struct Avx512Bw : Avx512Lanes {
  using Sums = __m512i;  // two 16-bit half sums a class
  static __m512i add_pairs(__m512i i16x32) {
    return _mm512_madd_epi16(i16x32, _mm512_set1_epi16(1));
  }
  static Sums start(const int16_t* half_sums) {
    return _mm512_mullo_epi16(splat_bytes(half_sums), _mm512_set1_epi16(-kCodeOffset));
  }
  static Sums accumulate(Sums sums, u8x64 codes, const int8_t* four) {
    const __m512i pairs = _mm512_maddubs_epi16(codes, splat_bytes(four));
#if defined(__GNUC__)  // with the intrinsic, GCC copies and spills every sum at every step
    asm("vpaddw %1, %0, %0" : "+v"(sums) : "v"(pairs));
    return sums;
#else
    return _mm512_add_epi16(sums, pairs);
#endif
  }
  static f32x16 finish(Sums sums) { return _mm512_cvtepi32_ps(add_pairs(sums)); }
  static i32x16 accumulate_pairs(i32x16 sums, __m512i pairs, const int16_t* two) {
    const __m512i products = _mm512_madd_epi16(pairs, splat_bytes(two));
#if defined(__GNUC__)
    asm("vpaddd %1, %0, %0" : "+v"(sums) : "v"(products));
    return sums;
#else
    return _mm512_add_epi32(sums, products);
#endif
  }
  static int32_t dot_codes(const uint8_t* a, const int8_t* b, int n) {
    __m512i sums = _mm512_setzero_si512();
    for (int j = 0; j < n; j += 64) {
      const __m512i pairs = _mm512_maddubs_epi16(load_codes(a + j), _mm512_loadu_si512(b + j));
      sums = _mm512_add_epi32(sums, add_pairs(pairs));
    }
    return _mm512_reduce_add_epi32(sums);
  }
};

}  // namespace

const Kernels avx512bw_kernels = make_kernels<Avx512Bw>("avx512bw");

}  // namespace manyclass
