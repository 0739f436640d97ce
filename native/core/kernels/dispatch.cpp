// Asks the processor, and the system that must save its registers, which kernels can run.
#include <array>
#include <cstdlib>
#include <stdexcept>
#include <string>

#include "kernels.h"

#if defined(MANYCLASS_AVX2) && defined(_MSC_VER)
#include <intrin.h>
#elif defined(MANYCLASS_NEON) && defined(__linux__)
#include <sys/auxv.h>
#endif

namespace manyclass {
namespace {

#if defined(MANYCLASS_AVX2) && defined(_MSC_VER)
bool has_bits(int leaf, int word, unsigned bits) {
  int words[4];
  __cpuidex(words, leaf, 0);
  return (words[word] & bits) == bits;
}
bool has_avx2() {
  const unsigned fma_and_osxsave = 1u << 12 | 1u << 27;
  return has_bits(1, 2, fma_and_osxsave) && has_bits(7, 1, 1u << 5) && (_xgetbv(0) & 6) == 6;
}
bool has_avx512() {
  const unsigned f_dq_bw_vl = 1u << 16 | 1u << 17 | 1u << 30 | 1u << 31;
  return has_avx2() && has_bits(7, 1, f_dq_bw_vl) && (_xgetbv(0) & 0xe0) == 0xe0;
}
bool has_vnni() { return has_bits(7, 2, 1u << 11); }
#elif defined(MANYCLASS_AVX2)
bool has_avx2() { return __builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma"); }
bool has_avx512() {
  return __builtin_cpu_supports("avx512bw") && __builtin_cpu_supports("avx512dq") &&
         __builtin_cpu_supports("avx512vl");
}
bool has_vnni() { return __builtin_cpu_supports("avx512vnni"); }
#elif defined(MANYCLASS_NEON) && defined(__linux__)
bool has_neon() { return getauxval(AT_HWCAP) & HWCAP_ASIMDDP; }
#elif defined(MANYCLASS_NEON)
bool has_neon() { return true; }  // every Apple processor has the dot product
#endif

}  // namespace

const Kernels* const* supported_kernels() {
  static const auto supported = [] {
    std::array<const Kernels*, 5> found{};
    auto next = found.begin();
#if defined(MANYCLASS_AVX2)
    if (has_avx512() && has_vnni()) *next++ = &avx512_kernels;
    if (has_avx512()) *next++ = &avx512bw_kernels;
    if (has_avx2()) *next++ = &avx2_kernels;
#elif defined(MANYCLASS_NEON)
    if (has_neon()) *next++ = &neon_kernels;
#endif
    *next = &portable_kernels;
    return found;
  }();
  return supported.data();
}

const Kernels& choose_kernels() {
  const char* wanted = std::getenv("MANYCLASS_KERNELS");
  std::string names;
  for (auto kernels = supported_kernels(); *kernels; ++kernels) {
    if (!wanted || !*wanted || std::string(wanted) == (*kernels)->name) return **kernels;
    names += std::string(" ") + (*kernels)->name;
  }
  throw std::invalid_argument("MANYCLASS_KERNELS must be one that this processor runs:" + names);
}

}  // namespace manyclass
