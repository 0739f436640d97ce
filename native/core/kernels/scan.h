// Upper bounds on class scores from int8 products, and the selection of those that matter.
#pragma once

#include <math.h>

#include "tiles.h"

namespace manyclass {
namespace {

// Adds one chunk's products of Rows queries with Blocks blocks of 16 classes to `totals`.
template <class Isa, int Rows, int Blocks>
inline void scan_chunk(const uint8_t* codes, int width, int start, const Query* const* queries,
                       typename Isa::f32x16 (&totals)[Rows][Blocks]) {
  typename Isa::Sums sums[Rows][Blocks];
  const int8_t* row_codes[Rows];
  MANYCLASS_UNROLL for (int r = 0; r < Rows; ++r) {
    row_codes[r] = queries[r]->codes;
    MANYCLASS_UNROLL for (int b = 0; b < Blocks; ++b) {
      sums[r][b] = Isa::start(queries[r]->half_sums + start / kChunk * 2);
    }
  }
  const std::ptrdiff_t end = start + kChunk < width ? start + kChunk : width;
  std::ptrdiff_t j = start;
  do {
    typename Isa::u8x64 block[Blocks];
    MANYCLASS_UNROLL for (int b = 0; b < Blocks; ++b) {
      const uint8_t* at = codes + (b * width + j) * kLanes;
      block[b] = Isa::load_codes(at);
      if (Rows == 1) MANYCLASS_PREFETCH(at + 1024);  // a lone row waits on memory
    }
    MANYCLASS_UNROLL for (int r = 0; r < Rows; ++r) {
      MANYCLASS_UNROLL for (int b = 0; b < Blocks; ++b) {
        sums[r][b] = Isa::accumulate(sums[r][b], block[b], row_codes[r] + j);
      }
    }
  } while ((j += 4) < end);
  MANYCLASS_UNROLL for (int r = 0; r < Rows; ++r) {
    MANYCLASS_UNROLL for (int b = 0; b < Blocks; ++b) {
      const auto products = Isa::finish(sums[r][b]);
      totals[r][b] = start ? Isa::add(totals[r][b], products) : products;
    }
  }
}

template <class Isa, int Rows>
void scan_rows(const Table& table, int first, int n, const Query* const* queries, float margin,
               float* bounds, float* lane_peaks) {
  float scales[Rows], margins[Rows];
  typename Isa::f32x16 peaks[Rows];
  for (int r = 0; r < Rows; ++r) {
    scales[r] = queries[r]->scale;
    margins[r] = queries[r]->spread * margin;
    peaks[r] = Isa::splat(-INFINITY);
  }
  constexpr int kBlocks = Isa::kTileBlocks * Rows >= 4 ? Isa::kTileBlocks : 4 / Rows;
  for_tiles<kBlocks>(0, n / kLanes, [&](int block, auto blocks) {
    typename Isa::f32x16 totals[Rows][blocks.value];
    const uint8_t* codes = table.codes + std::ptrdiff_t(first + block * kLanes) * table.width;
    scan_chunk<Isa>(codes, table.width, 0, queries, totals);
    for (int start = kChunk; start < table.width; start += kChunk) {
      scan_chunk<Isa>(codes, table.width, start, queries, totals);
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
void scan(const Table& table, int first, int n, const Query* const* queries, int n_queries,
          float margin, float* bounds, float* lane_peaks) {
  for_tiles<kTileRows>(0, n_queries, [&](std::ptrdiff_t row, auto rows) {
    scan_rows<Isa, rows.value>(table, first, n, queries + row, margin, bounds + row * n,
                               lane_peaks + row * kLanes);
  });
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

}  // namespace
}  // namespace manyclass
