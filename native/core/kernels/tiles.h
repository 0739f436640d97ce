// What the operations share. A tile's shape is fixed at compile time, to keep it in registers.
#pragma once

#include <string.h>

#include "kernels.h"

#if defined(__GNUC__)
#define MANYCLASS_UNROLL _Pragma("GCC unroll 16")
#define MANYCLASS_VECTORISE _Pragma("GCC unroll 1")  // a short loop is otherwise unrolled first
#define MANYCLASS_INLINE inline __attribute__((always_inline, flatten))
#define MANYCLASS_PREFETCH __builtin_prefetch
#define MANYCLASS_RELOAD asm("" ::: "memory")
#else
#define MANYCLASS_UNROLL
#define MANYCLASS_VECTORISE
#define MANYCLASS_INLINE __forceinline
#define MANYCLASS_PREFETCH(...) (void)0
#define MANYCLASS_RELOAD
#endif

namespace manyclass {
// Nothing here has linkage: the linker must never hand one instruction set's copy to another.
namespace {

template <int N>
struct Size {
  static constexpr int value = N;
};

// Calls tile(start, Size<n>) over [start, end), with n = N for all but the last call.
template <int N, class Tile>
inline void for_tiles(int start, int end, const Tile& tile) {
  for (; start + N <= end; start += N) tile(start, Size<N>{});
  if constexpr (N > 1) {
    if (start < end) for_tiles<N - 1>(start, end, tile);
  }
}

template <int Rows, int Columns, class Cell>
MANYCLASS_INLINE void for_cells(const Cell& cell) {
  MANYCLASS_UNROLL for (int row = 0; row < Rows; ++row) {
    MANYCLASS_UNROLL for (int column = 0; column < Columns; ++column) cell(row, column);
  }
}

inline int32_t bits_of(float x) {
  int32_t bits;
  memcpy(&bits, &x, sizeof x);
  return bits;
}

inline float from_bits(uint32_t bits) {
  float x;
  memcpy(&x, &bits, sizeof x);
  return x;
}

template <class Isa>
inline float sum(typename Isa::f32x16 lanes) {
  float four[4];
  Isa::fold(lanes, four);
  return (four[0] + four[2]) + (four[1] + four[3]);
}

}  // namespace
}  // namespace manyclass
