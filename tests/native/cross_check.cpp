// Runs one instruction set's kernels beside the portable ones, which the NumPy twin checks, and
// demands the same bits. Built by test_emulated.py for processors that the machine lacks.
#include <cstdio>
#include <cstring>
#include <random>
#include <vector>

#include "kernels/kernels.h"

using namespace manyclass;
using Floats = std::vector<float>;

// Every output of a run, as bytes.
struct Trace {
  std::mt19937 random{1};
  std::vector<char> bytes;

  Floats draw(int n) {
    Floats values(n);
    for (float& value : values) value = (int(random() % 2001) - 1000) / 256.f;
    return values;
  }
  template <class T>
  void record(const std::vector<T>& values) {
    const char* start = reinterpret_cast<const char*>(values.data());
    bytes.insert(bytes.end(), start, start + values.size() * sizeof(T));
  }
};

void run_float(const Kernels& kernels, int n, int n_features, Trace& trace) {
  const int n_panels = n + 1, width = n_panels * kLanes;
  const Floats weights = trace.draw(n_features * width), bias = trace.draw(width);
  const Floats rows = trace.draw(n * n_features);
  const Projection projection{weights.data(), bias.data(), kLanes, width, n_features, n_panels};
  Floats out(n * width);
  kernels.project(projection, rows.data(), n, out.data());
  trace.record(out);

  const int32_t indices[] = {0, n_features / 2, n_features - 1};
  const SparseRow sparse{indices, bias.data(), 3};
  kernels.project_sparse(projection, sparse, out.data());
  trace.record(out);
  std::vector<int8_t> codes(n_features * width);
  for (int8_t& code : codes) code = int8_t(trace.random());
  const std::vector<RoundedWeights::Grid> grids(n_features, {0, 0.3f});
  kernels.project_rounded({codes.data(), grids.data(), width}, sparse, out.data());
  trace.record(out);
  kernels.score(rows.data(), weights.data(), n, n_features, out.data());
  out[n] = kernels.score_sparse(sparse, weights.data());
  trace.record(out);

  std::vector<uint32_t> reached(n * n_panels);
  const Panels panels{weights.data(), bias.data(), n_panels, n_features};
  kernels.score_panels(panels, rows.data(), bias.data(), n, out.data(), reached.data());
  trace.record(out);
  trace.record(reached);

  std::vector<int32_t> positions(width + 1);
  positions[width] = kernels.collect(bias.data(), width, 0.5f, positions.data());
  trace.record(positions);

  for (bool sigmoids : {false, true}) {
    Floats odds = bias;
    trace.record(std::vector{kernels.to_odds({sigmoids, 0.05f}, 4, 3, width - n, odds.data())});
    trace.record(odds);
  }
}

void run_int8(const Kernels& kernels, int n, int width, bool aligned, Trace& trace) {
  const int size = 7 * kLanes, n_sums = (width + kChunk - 1) / kChunk * 2;
  // Codes of 22 are the most that a whole half may hold; aligned rows then meet the limit.
  std::vector<uint8_t> codes(size * width);
  for (uint8_t& code : codes) code = kCodeOffset + (aligned ? 22 : int(trace.random() % 45) - 22);
  const Floats scale = trace.draw(size), offset = trace.draw(size), spread = trace.draw(size);
  const Table table{codes.data(), scale.data(), offset.data(), spread.data(), size, width, width};

  std::vector<int8_t> row_codes(n * width);
  std::vector<int16_t> half_sums(n * n_sums);
  std::vector<Query> queries(n);
  std::vector<const Query*> tile;
  for (int r = 0; r < n; ++r) {
    Query& query = queries[r] = {&row_codes[r * width], &half_sums[r * n_sums], 0, 0, 0, 2};
    const Floats values = aligned ? Floats(width, r % 2 ? 1e20f : -1e-20f) : trace.draw(width);
    kernels.quantise(values.data(), nullptr, width, query);
    trace.record(Floats{query.scale, query.norm, query.error_norm});
    if (width % 64 == 0) trace.record(Floats{kernels.refine(table, r, query)});
    tile.push_back(&query);
  }
  Floats bounds(n * size), peaks(n * kLanes);
  kernels.scan(table, 0, size, 0, tile.data(), n, 1.5f, bounds.data(), peaks.data());
  trace.record(row_codes);
  trace.record(half_sums);
  trace.record(bounds);
  trace.record(peaks);

  for (int bits : {4, 2}) {
    const int packed = width / kChunk * kChunk, entry_bytes = width - packed + packed / 8 * bits;
    for (int at = 0; at < size * entry_bytes; ++at) {
      const bool is_packed = at / kLanes % entry_bytes < packed / 8 * bits;
      codes[at] = !is_packed ? kCodeOffset + at % 23 : aligned ? 255 : trace.random();
    }
    const Table narrow{codes.data(), scale.data(), offset.data(), spread.data(), size,
                       width,        entry_bytes,  packed,        bits};
    kernels.scan(narrow, 0, size, 0, tile.data(), n, 1.5f, bounds.data(), peaks.data());
    trace.record(bounds);
  }
}

void run_signs(const Kernels& kernels, int n, int packed, bool aligned, Trace& trace) {
  const int size = 3 * kLanes, width = packed + 32, entry_bytes = packed / 8 + 32;
  std::vector<uint8_t> codes(size * entry_bytes), tables(n * 4 * packed);
  for (int at = 0; at < size * entry_bytes; ++at) {
    const bool is_packed = at / kLanes % entry_bytes < packed / 8;
    codes[at] = !is_packed ? kCodeOffset + at % 23 : aligned ? 255 : trace.random();
  }
  const Floats scale = trace.draw(size), offset = trace.draw(size), spread = trace.draw(size);
  const Table table{codes.data(),  scale.data(), offset.data(),
                    spread.data(), size,         width,
                    entry_bytes,   packed,       1};

  Floats dither = trace.draw(width);
  for (float& value : dither) value = aligned ? 0.49f : value / 8;
  std::vector<int8_t> row_codes(n * width);
  std::vector<int16_t> half_sums(n * (packed / kChunk + 1) * 2);
  std::vector<Query> queries(n);
  std::vector<const Query*> tile;
  for (int r = 0; r < n; ++r) {
    Query& query =
        queries[r] = {&row_codes[r * width], &half_sums[r * half_sums.size() / n], 0, 0, 0, 0};
    const Floats values = aligned ? Floats(width, 3) : trace.draw(width);
    query.tables = &tables[r * 4 * packed];
    kernels.tabulate(values.data(), dither.data(), packed, query);
    Query whole{query.codes + packed, query.half_sums + packed / kChunk * 2, 0, 0, 0, 0};
    kernels.quantise(&values[packed], &dither[packed], 32, whole);
    query.scale = whole.scale;
    query.spread = kernels.weighted_norm(values.data(), dither.data(), width - r);
    tile.push_back(&query);
  }
  Floats bounds(n * size), peaks(n * kLanes);
  kernels.scan(table, 0, size, 0, tile.data(), n, 1.5f, bounds.data(), peaks.data());
  trace.record(tables);
  trace.record(bounds);
  trace.record(peaks);
}

void run_sieve(const Kernels& kernels, int n, int packed, Trace& trace) {
  const int n_features = n % 2 ? 144 : 16, stride = packed / 8 + 16;
  std::vector<int16_t> matrix(n_features * packed), rows(n * n_features);
  for (int16_t& code : matrix) code = int(trace.random() % 11001) - 5500;
  const Floats scale = trace.draw(packed), dither(packed, 0.25f);
  Floats steps(n), values(n * packed);
  std::vector<int8_t> codes(packed);
  std::vector<uint8_t> tables(4 * packed), planes(packed * kPlaneBytes), records(9 * stride);
  Query query{codes.data(), nullptr, 0, 0, 0, 2, tables.data()};
  for (int r = 0; r < n; ++r) {
    steps[r] = kernels.quantise_fine(trace.draw(n_features).data(), n_features,
                                     &rows[r * n_features], query);
    trace.record(Floats{query.norm, query.error_norm});
  }
  kernels.project_fine({matrix.data(), scale.data(), n_features, packed / kLanes}, rows.data(),
                       steps.data(), n, values.data());
  trace.record(values);

  const Floats row = trace.draw(packed);
  std::vector<Pick> picks(packed);
  std::vector<uint16_t> reaching(kMagnitudeSteps + 1);
  kernels.pick(row.data(), packed, 150, 20, picks.data(), reaching.data());
  trace.record(picks);
  trace.record(reaching);

  BucketPeaks peaks;
  for (int i = 0; i < kBuckets; ++i) {
    const Floats drawn = trace.draw(3);
    peaks.offset[i] = drawn[0], peaks.spread[i] = drawn[1], peaks.inverse_norm[i] = 4 + drawn[2];
    peaks.members[i] = ~uint64_t(trace.random());
  }
  Buckets buckets{};
  query.rounding = 0.01f;
  trace.record(std::vector{kernels.bin_buckets(peaks, query, 2, 6, buckets)});
  for (uint8_t& byte : planes) byte = trace.random();
  const int32_t ends[] = {32, packed * 3 / 4};
  std::vector<uint64_t> limits(2 * kCosineBins), doubts{0, 0x100000001};
  for (int i = 0; i < 2 * kCosineBins; ++i)
    limits[i] = (ends[i / kCosineBins] / 2 + 3 - i % 9) * doubts[1];
  const Sifting sifting{
      {ends, limits.data(), doubts.data(), n % 2, 2}, planes.data(), planes.data(), picks.data()};
  std::vector<int32_t> entries(kBlock);
  int64_t n_planes = 0;
  entries.resize(kernels.sift(sifting, buckets, 512, entries.data(), n_planes));
  trace.record(entries);

  for (uint8_t& byte : records) byte = trace.random();
  for (int i = 0; i < 9; ++i)
    std::memcpy(&records[i * stride + packed / 8], trace.draw(3).data(), 12);
  kernels.tabulate(row.data(), dither.data(), packed, query);
  const int32_t listed[] = {8, 0, 3};
  Floats bounds(3);
  kernels.bound_records({records.data(), stride, packed}, listed, 3, query, 1.5f, bounds.data());
  trace.record(bounds);
}

void run_widen(const Kernels& kernels, int n, Trace& trace) {
  std::vector<uint16_t> values(n);
  for (uint16_t& value : values) value = trace.random() & (trace.random() % 4 ? 0xbfff : 0x83ff);
  const Floats scale = trace.draw(1), gain = trace.draw(n), mean = trace.draw(n);
  for (auto type : {StoredWeights::kFloat16, StoredWeights::kBfloat16, StoredWeights::kInt8}) {
    const int bytes = type == StoredWeights::kInt8 ? 1 : 2;
    Floats out(n);
    kernels.widen({type, values.data(), bytes, n, scale.data(), gain.data(), mean.data()}, 0,
                  nullptr, out.data());
    trace.record(out);
  }
}

std::vector<char> run(const Kernels& kernels) {
  Trace trace;
  for (int n = 1; n <= 13; ++n) {
    for (int n_features : {1, 15, 16, 33, 790}) run_float(kernels, n, n_features, trace);
    run_widen(kernels, 7 * n, trace);
    run_sieve(kernels, n, n % 3 * 128 + 256, trace);
    for (bool aligned : {false, true}) run_signs(kernels, n, n % 3 * 256 + 128, aligned, trace);
    for (int width : {16, 64, 144, 384}) {
      for (bool aligned : {false, true}) run_int8(kernels, n, width, aligned, trace);
    }
  }
  return trace.bytes;
}

int main() {
  const bool same = run(KERNELS) == run(portable_kernels);
  std::printf("%s %s\n", KERNELS.name, same ? "matches" : "differs");
  return !same;
}
