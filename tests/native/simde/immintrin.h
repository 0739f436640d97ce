// Stands in for the compiler's header: SIMDe's AVX-512 in plain C++, and what it lacks.
#pragma once

#define SIMDE_NO_NATIVE
#define SIMDE_ENABLE_NATIVE_ALIASES
#include <simde/x86/avx512.h>

#include <cmath>
#include <cstring>

using __mmask16 = simde__mmask16;

template <class Lane, class Vector>
struct Lanes {
  Lane at[sizeof(Vector) / sizeof(Lane)] = {};
  Lanes() = default;
  explicit Lanes(Vector vector) { std::memcpy(at, &vector, sizeof at); }
  Vector vector() const {
    Vector whole;
    std::memcpy(&whole, at, sizeof at);
    return whole;
  }
};

// SIMDe's own rounds twice.
#undef _mm512_fmadd_ps
inline __m512 _mm512_fmadd_ps(__m512 a, __m512 b, __m512 c) {
  Lanes<float, __m512> x(a), y(b), z(c);
  for (int i = 0; i < 16; ++i) z.at[i] = std::fma(x.at[i], y.at[i], z.at[i]);
  return z.vector();
}

#undef _mm512_maskz_loadu_ps
inline __m512 _mm512_maskz_loadu_ps(__mmask16 mask, const float* values) {
  Lanes<float, __m512> out;
  for (int i = 0; i < 16; ++i) out.at[i] = mask >> i & 1 ? values[i] : 0;
  return out.vector();
}

#undef _mm512_extractf32x8_ps
inline __m256 _mm512_extractf32x8_ps(__m512 a, int half) {
  const Lanes<float, __m512> lanes(a);
  return _mm256_loadu_ps(lanes.at + 8 * half);
}

#undef _mm512_cvtps_epi32
inline __m512i _mm512_cvtps_epi32(__m512 a) {
  Lanes<int32_t, __m512i> out;
  for (int i = 0; i < 16; ++i) out.at[i] = std::lrint(Lanes<float, __m512>(a).at[i]);
  return out.vector();
}

#undef _mm512_cvtepi32_ps
inline __m512 _mm512_cvtepi32_ps(__m512i a) {
  Lanes<float, __m512> out;
  for (int i = 0; i < 16; ++i) out.at[i] = Lanes<int32_t, __m512i>(a).at[i];
  return out.vector();
}

#undef _mm512_cvtepi8_epi32
inline __m512i _mm512_cvtepi8_epi32(__m128i a) {
  Lanes<int32_t, __m512i> out;
  for (int i = 0; i < 16; ++i) out.at[i] = Lanes<int8_t, __m128i>(a).at[i];
  return out.vector();
}

#undef _mm512_cvtepu16_epi32
inline __m512i _mm512_cvtepu16_epi32(__m256i a) {
  Lanes<int32_t, __m512i> out;
  for (int i = 0; i < 16; ++i) out.at[i] = Lanes<uint16_t, __m256i>(a).at[i];
  return out.vector();
}

#undef _mm512_madd_epi16
inline __m512i _mm512_madd_epi16(__m512i a, __m512i b) {
  const Lanes<int16_t, __m512i> x(a), y(b);
  Lanes<int32_t, __m512i> out;
  for (int i = 0; i < 16; ++i) {
    out.at[i] = int64_t(x.at[2 * i]) * y.at[2 * i] + x.at[2 * i + 1] * y.at[2 * i + 1];
  }
  return out.vector();
}

#undef _mm512_dpwssd_epi32
inline __m512i _mm512_dpwssd_epi32(__m512i sums, __m512i a, __m512i b) {
  return _mm512_add_epi32(sums, _mm512_madd_epi16(a, b));
}

#undef _mm512_srai_epi32
inline __m512i _mm512_srai_epi32(__m512i a, int shift) {
  Lanes<int32_t, __m512i> out(a);
  for (int32_t& lane : out.at) lane >>= shift;
  return out.vector();
}

#undef _mm512_reduce_add_epi32
inline int32_t _mm512_reduce_add_epi32(__m512i a) {
  int32_t total = 0;
  for (int32_t lane : Lanes<int32_t, __m512i>(a).at) total += lane;
  return total;
}
