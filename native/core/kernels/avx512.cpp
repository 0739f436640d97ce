// AVX-512 with VNNI's four-way int8 product.
#include "avx512.h"

namespace manyclass {
namespace {

struct Avx512 : Avx512Lanes {
  using Sums = __m512i;  // one 32-bit sum a class
  static Sums start(const int16_t* half_sums) {
    return _mm512_set1_epi32(-kCodeOffset * (half_sums[0] + half_sums[1]));
  }
  static Sums accumulate(Sums sums, u8x64 codes, const int8_t* four) {
    sums = _mm512_dpbusd_epi32(sums, codes, splat_bytes(four));
#if defined(__GNUC__) && defined(__AVX512F__)
    asm("" : "+v"(sums));  // without this, GCC copies and spills every sum at every step
#endif
    return sums;
  }
  static f32x16 finish(Sums sums) { return _mm512_cvtepi32_ps(sums); }
  static i32x16 accumulate_pairs(i32x16 sums, __m512i pairs, const int16_t* two) {
    sums = _mm512_dpwssd_epi32(sums, pairs, splat_bytes(two));
#if defined(__GNUC__) && defined(__AVX512F__)
    asm("" : "+v"(sums));
#endif
    return sums;
  }
  static int32_t dot_codes(const uint8_t* a, const int8_t* b, int n) {
    __m512i sums = _mm512_setzero_si512();
    for (int j = 0; j < n; j += 64) {
      sums = _mm512_dpbusd_epi32(sums, _mm512_loadu_si512(a + j), _mm512_loadu_si512(b + j));
    }
    return _mm512_reduce_add_epi32(sums);
  }
};

}  // namespace

const Kernels avx512_kernels = make_kernels<Avx512>("avx512");

}  // namespace manyclass
