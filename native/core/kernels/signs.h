// The scan of one-bit codes, by table look-ups.
#pragma once

#include "quantise.h"
#include "scan.h"

namespace manyclass {
namespace {

// In a chunk, a block's signs are four lines of 64 bytes: 16 classes' bytes for each group. A row's
// tables are eight such lines, for each of those lines' low nibbles and then its high ones.
constexpr int kLine = kGroups * kTableBytes, kLines = 4, kChunkTables = 2 * kLines * kLine;

inline float largest_group_sum(const float* values, int width) {
  float largest = 0;
  for (const float* chunk = values; chunk < values + width; chunk += kChunk) {
    float sums[32];
    for (int j = 0; j < 32; ++j) {
      sums[j] =
          (fabsf(chunk[j]) + fabsf(chunk[j + 32])) + (fabsf(chunk[j + 64]) + fabsf(chunk[j + 96]));
    }
    for (const float* s = sums; s < sums + 32; s += 8) {
      const float sum = ((s[0] + s[4]) + (s[1] + s[5])) + ((s[2] + s[6]) + (s[3] + s[7]));
      largest = sum > largest ? sum : largest;
    }
  }
  return largest;
}

// A nibble's entry is the sum of the magnitudes of those codes whose signs it has.
template <class Isa>
void tabulate(const float* values, const float* dither, int width, Query& query) {
  const float top = peak(values, width);
  const bool in_range = top < 1e30f;  // or else all of the row counts as error
  const float step = fmaxf(fmaxf(largest_group_sum(values, width) / kGroupSum, top / 126), 1e-30f);
  for (int j = 0; j < width; j += kLanes) {
    const auto x = in_range ? Isa::mul(Isa::load(values + j), Isa::splat(1 / step)) : Isa::splat(0);
    Isa::store_codes(query.codes + j, rounded<Isa>(Isa::add(x, Isa::load(dither + j))));
  }
  int32_t total = 0, signed_total = 0;
  for (int j = 0; j < width; ++j) {
    total += query.codes[j] < 0 ? -query.codes[j] : query.codes[j];
    signed_total += query.codes[j];
  }
  query.sign_sum = float(signed_total);
  query.sign_scale = in_range ? step : INFINITY;
  query.sign_middle = float(total) / 2;
  for (int j = 0; j < width; j += 32) Isa::tabulate(query.codes + j, query.tables + 4 * j);
}

// What the scan reads of a query, side by side.
struct SignRow {
  const uint8_t* tables;
  const int8_t* whole;
  const int16_t* half_sums;
  float less_middle, sign_scale, scale, margin;
  float *bounds, *lane_peaks;
};

template <class Isa, int Rows>
MANYCLASS_INLINE void count_signs(const uint8_t* codes, int n_chunks, const SignRow* rows,
                                  typename Isa::Counts (&counts)[Rows]) {
  for (std::ptrdiff_t at = 0; at < n_chunks * kChunkTables; at += kChunkTables) {
    MANYCLASS_UNROLL for (int part = 0; part < kLine; part += sizeof(typename Isa::Bytes)) {
      typename Isa::Bytes sums[Rows];
      MANYCLASS_UNROLL for (int i = 0; i < 2 * kLines; ++i) {
        const auto nibbles = Isa::load_nibbles(codes + i / 2 * kLine + part, i % 2);
        MANYCLASS_UNROLL for (int r = 0; r < Rows; ++r) {
          const auto found = Isa::look_up(rows[r].tables + at + part + i * kLine, nibbles);
          sums[r] = i ? Isa::add_bytes(sums[r], found) : found;
        }
      }
      MANYCLASS_UNROLL for (int r = 0; r < Rows; ++r) counts[r] = Isa::count(counts[r], sums[r]);
    }
    codes += kLines * kLine;
  }
}

// One block of 16 classes, from entry `first`, for as many rows as the registers hold.
template <class Isa, int Rows>
MANYCLASS_INLINE void bound_signs(const Table& table, int first, const SignRow* rows, int at) {
  const uint8_t* codes = table.codes + std::ptrdiff_t(first) * table.entry_bytes;
  typename Isa::Counts counts[Rows] = {};
  count_signs<Isa>(codes, table.packed / kChunk, rows, counts);
  codes += table.packed / 8 * kLanes;
  MANYCLASS_UNROLL for (int r = 0; r < Rows; ++r) {
    const SignRow& row = rows[r];
    const auto signs = Isa::mul(Isa::add(Isa::total(counts[r]), Isa::splat(row.less_middle)),
                                Isa::load(table.scale + first));
    auto bound = Isa::fma(Isa::load(table.spread + first), Isa::splat(row.margin),
                          Isa::load(table.offset + first));
    if (table.width > table.packed) {
      auto whole = Isa::start(row.half_sums);
      MANYCLASS_UNROLL for (int j = 0; j < kWholeCodes; j += 4) {
        whole = Isa::accumulate(whole, Isa::load_codes(codes + j * kLanes), row.whole + j);
      }
      bound = Isa::fma(Isa::finish(whole), Isa::splat(row.scale), bound);
    }
    bound = Isa::fma(signs, Isa::splat(row.sign_scale), bound);
    Isa::store(row.bounds + at, bound);
    Isa::store(row.lane_peaks, Isa::max(Isa::load(row.lane_peaks), bound));
    MANYCLASS_RELOAD;  // no register is free to keep the codes in
  }
}

// A lone row waits for memory, so it fetches entries this far ahead, and into the first-level
// cache.
constexpr int kLoneAhead = 4 * kLanes;

template <class Isa, int Rows>
void scan_signs(const Table& table, int first, int n, int next, const Query* const* queries,
                float margin, float* bounds, float* lane_peaks) {
  SignRow rows[Rows];
  for (std::ptrdiff_t r = 0; r < Rows; ++r) {
    const Query& query = *queries[r];
    rows[r] = {query.tables,
               query.codes + table.packed,
               query.half_sums + table.packed / kChunk * 2,
               -query.sign_middle,
               query.sign_scale,
               query.scale,
               query.spread * margin,
               bounds + r * n,
               lane_peaks + r * kLanes};
    Isa::store(rows[r].lane_peaks, Isa::splat(-INFINITY));
  }
  for (int at = 0; at < n; at += kLanes) {
    const int to = at + (Rows == 1 ? kLoneAhead : kLanes);
    const int following = to < n ? first + to : next + to - n;
    const uint8_t* ahead = table.codes + std::ptrdiff_t(following) * table.entry_bytes;
    for (int line = 0; line < table.entry_bytes * kLanes; line += 4 * kLine) {
      MANYCLASS_UNROLL for (int i = 0; i < 4; ++i)
          MANYCLASS_PREFETCH(ahead + line + i * kLine, 0, Rows == 1 ? 3 : 2);
    }
    if (Rows == 1) {
      MANYCLASS_PREFETCH(table.scale + following);
      MANYCLASS_PREFETCH(table.offset + following);
      MANYCLASS_PREFETCH(table.spread + following);
    }
    for_tiles<Isa::kSignRows>(0, Rows, [&](int row, auto size) {
      bound_signs<Isa, size.value>(table, first + at, rows + row, at);
    });
  }
}

template <class Isa>
void scan(const Table& table, int first, int n, int next, const Query* const* queries,
          int n_queries, float margin, float* bounds, float* lane_peaks) {
  for_tiles<kTileRows>(0, n_queries, [&](std::ptrdiff_t row, auto rows) {
    const auto run = table.bits == 1   ? scan_signs<Isa, rows.value>
                     : table.bits == 8 ? scan_rows<Isa, 8, rows.value>
                     : table.bits == 4 ? scan_rows<Isa, 4, rows.value>
                                       : scan_rows<Isa, 2, rows.value>;
    run(table, first, n, next, queries + row, margin, bounds + row * n, lane_peaks + row * kLanes);
  });
}

}  // namespace
}  // namespace manyclass
