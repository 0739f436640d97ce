// Upper bounds on class scores from int8 products, and the selection of those that matter.
#pragma once

#include <math.h>

#include "tiles.h"

namespace manyclass {
namespace {

// The second-level cache can await more lines than the first, and so gets the next tile. For so few
// rows, whole bytes go by too fast for that to pay.
constexpr int kWaitingRows = 3;

// Adds one chunk's products of Rows queries with Blocks blocks of 16 classes to `totals`. A packed
// word of four bytes has 8 / Bits fields, each with the codes of the next four features. The next
// tile is `ahead` bytes on.
template <class Isa, int Bits, int Rows, int Blocks>
inline void scan_chunk(const Table& table, const uint8_t* codes, std::ptrdiff_t ahead, int start,
                       const Query* const* queries, typename Isa::f32x16 (&totals)[Rows][Blocks]) {
  typename Isa::Sums sums[Rows][Blocks];
  const int8_t* row_codes[Rows];
  MANYCLASS_UNROLL for (int r = 0; r < Rows; ++r) {
    row_codes[r] = queries[r]->codes;
    MANYCLASS_UNROLL for (int b = 0; b < Blocks; ++b) {
      sums[r][b] =
          Bits < 8 ? typename Isa::Sums{} : Isa::start(queries[r]->half_sums + start / kChunk * 2);
    }
  }
  const std::ptrdiff_t end = start + kChunk < table.width ? start + kChunk : table.width;
  const std::ptrdiff_t block_bytes = std::ptrdiff_t(table.entry_bytes) * kLanes;
  constexpr int kFields = 8 / Bits;
  codes += (Bits < 8 ? start / kFields : start + table.entry_bytes - table.width) * kLanes;
  std::ptrdiff_t j = start;
  do {
    MANYCLASS_UNROLL for (int b = 0; b < Blocks; ++b) {
      const uint8_t* at = codes + b * block_bytes;
      if (Bits < 8 || Rows > kWaitingRows) {
        MANYCLASS_PREFETCH(at + ahead, 0, 2);
      } else {
        MANYCLASS_PREFETCH(at + 1024);
      }
    }
    MANYCLASS_UNROLL for (int field = 0; field < kFields; ++field, j += 4) {
      typename Isa::u8x64 block[Blocks];
      MANYCLASS_UNROLL for (int b = 0; b < Blocks; ++b) {
        const uint8_t* at = codes + b * block_bytes;
        block[b] =
            Bits < 8 ? Isa::load_field(at, field * Bits, (1 << Bits) - 1) : Isa::load_codes(at);
      }
      MANYCLASS_UNROLL for (int r = 0; r < Rows; ++r) {
        MANYCLASS_UNROLL for (int b = 0; b < Blocks; ++b) {
          sums[r][b] = Isa::accumulate(sums[r][b], block[b], row_codes[r] + j);
        }
      }
      if (Bits < 8 && Rows > kWaitingRows) MANYCLASS_RELOAD;  // no register is free for the words
    }
    codes += 4 * kLanes;
  } while (j < end);
  MANYCLASS_UNROLL for (int r = 0; r < Rows; ++r) {
    MANYCLASS_UNROLL for (int b = 0; b < Blocks; ++b) {
      const auto products = Isa::finish(sums[r][b]);
      totals[r][b] = Bits < 8 || start ? Isa::add(totals[r][b], products) : products;
    }
  }
}

// What a query's products with the middle of the packed codes' range come to.
inline float middle_product(const Table& table, const Query& query) {
  int32_t total = 0;
  for (int half = 0; half < table.packed / kChunk * 2; ++half) total += query.half_sums[half];
  return float(total) * float((1 << table.bits) - 1) / 2;
}

template <class Isa, int Bits, int Rows>
void scan_rows(const Table& table, int first, int n, int next, const Query* const* queries,
               float margin, float* bounds, float* lane_peaks) {
  float scales[Rows], margins[Rows], middles[Rows];
  typename Isa::f32x16 peaks[Rows];
  for (int r = 0; r < Rows; ++r) {
    scales[r] = queries[r]->scale;
    margins[r] = queries[r]->spread * margin;
    middles[r] = Bits < 8 ? middle_product(table, *queries[r]) : 0;
    peaks[r] = Isa::splat(-INFINITY);
  }
  constexpr int kBlocks = Isa::kTileBlocks * Rows >= 4 ? Isa::kTileBlocks : 4 / Rows;
  for_tiles<kBlocks>(0, n / kLanes, [&](int block, auto blocks) {
    typename Isa::f32x16 totals[Rows][blocks.value];
    const uint8_t* codes = table.codes + std::ptrdiff_t(first + block * kLanes) * table.entry_bytes;
    const int end = (block + blocks.value) * kLanes, following = end < n ? first + end : next;
    const auto ahead = std::ptrdiff_t(following - first - block * kLanes) * table.entry_bytes;
    if constexpr (Bits < 8) {
      for_cells<Rows, blocks.value>([&](int r, int b) { totals[r][b] = Isa::splat(-middles[r]); });
      for (int start = 0; start < table.packed; start += kChunk) {
        scan_chunk<Isa, Bits>(table, codes, ahead, start, queries, totals);
      }
    } else {
      scan_chunk<Isa, 8>(table, codes, ahead, 0, queries, totals);
    }
    for (int start = Bits < 8 ? table.packed : kChunk; start < table.width; start += kChunk) {
      scan_chunk<Isa, 8>(table, codes, ahead, start, queries, totals);
    }
    MANYCLASS_UNROLL for (int b = 0; b < blocks.value; ++b) {
      const int at = (block + b) * kLanes;
      const auto scale = Isa::load(table.scale + first + at);
      const auto offset = Isa::load(table.offset + first + at);
      const auto spread = Isa::load(table.spread + first + at);
      MANYCLASS_UNROLL for (int r = 0; r < Rows; ++r) {
        const auto bound = Isa::fma(Isa::mul(totals[r][b], scale), Isa::splat(scales[r]),
                                    Isa::fma(spread, Isa::splat(margins[r]), offset));
        Isa::store(bounds + std::ptrdiff_t(r) * n + at, bound);
        peaks[r] = Isa::max(peaks[r], bound);
      }
    }
  });
  for (int r = 0; r < Rows; ++r) Isa::store(lane_peaks + r * kLanes, peaks[r]);
}

template <class Isa>
float refine(const Table& table, int index, const Query& query) {
  const uint8_t* codes = table.codes + std::ptrdiff_t(index) * table.width;
  int64_t total = 0;
  constexpr int kSafeSum = 1 << 16;  // 255 * 64 * 2^16 < 2^31
  for (int start = 0; start < table.width; start += kSafeSum) {
    const int n = table.width - start < kSafeSum ? table.width - start : kSafeSum;
    total += Isa::dot_codes(codes + start, query.codes + start, n);
  }
  for (int half = 0; half < (table.width + kChunk - 1) / kChunk * 2; ++half) {
    total -= kCodeOffset * query.half_sums[half];
  }
  return float(total) * table.scale[index] * query.scale +
         (table.spread[index] * query.spread + table.offset[index]);
}

template <class Isa>
void lane_peaks(const float* values, int n, float* out) {
  auto peaks = Isa::splat(-INFINITY);
  for (int start = 0; start < n; start += kLanes)
    peaks = Isa::max(peaks, Isa::load(values + start));
  Isa::store(out, peaks);
}

template <class Isa>
int collect(const float* values, int n, float floor, int32_t* positions) {
  int count = 0;
  const auto floors = Isa::splat(floor);
  for (int start = 0; start < n; start += kLanes) {
    for (uint32_t mask = Isa::reach(Isa::load(values + start), floors); mask; mask &= mask - 1) {
      positions[count++] = start + lowest_bit(mask);
    }
  }
  return count;
}

int count(const float* values, int n, float floor) {
  int total = 0;
  for (int i = 0; i < n; ++i) total += values[i] >= floor;
  return total;
}

}  // namespace
}  // namespace manyclass
