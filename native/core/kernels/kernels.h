// The hot loops, as one table of functions for each instruction set.
//
// Every operation is written once, over 16 float lanes, and each instruction set supplies the
// lanes. All of them therefore add in one order, and return the same bits.
#pragma once

#include <cstddef>
#include <cstdint>

namespace manyclass {

constexpr int kLanes = 16;
constexpr int kTileRows = 6;

// Codes are summed a chunk at a time, in two halves: features 0, 1 and features 2, 3 of every
// four. Both sides keep a half's norm within 177 before rounding, which adds at most 4. By
// Cauchy-Schwarz a half's product is within 181 * 181 < 2^15, so 16-bit sums that wrap on the
// way are exact at the end.
constexpr int kChunk = 128;
constexpr float kHalfNorm = 177;
// Class codes are stored plus 128. A pair of products is within 2 * 255 * 64 < 2^15.
constexpr int kCodeOffset = 128;
constexpr float kRowPeak = 64;

// One-bit codes are scanned by look-ups. A nibble has four of a class's signs, and a row has a
// table of 16 sums for it. A chunk's 16 bytes are dealt into four groups, whose eight look-ups are
// added in one byte. So a row's magnitudes in a group add up to at most 223, and 32 more after
// rounding.
constexpr int kGroups = 4, kTableBytes = 16;
constexpr float kGroupSum = 223;
constexpr int kWholeCodes = 32;  // may follow the signs
constexpr int kMaxSigns = 8192;  // all groups are added in 16 bits

// A sieve reads signs by coordinate. A plane is one coordinate's signs for a block of classes,
// which fill a cache line. A bucket is the 64 classes of one word, and has one limit.
constexpr int kBucket = 64, kBuckets = 8, kBlock = kBucket * kBuckets, kPlaneBytes = kBlock / 8;
constexpr int kPlanesAtOnce = 16, kCountBits = 9;
// Limits are looked up by a bucket's bin: 0 for a negative cosine, and then equal steps up to 1.
constexpr int kCosineSteps = 128, kCosineBins = kCosineSteps + 1;

// In int16, a chunk of a row has at most this norm after rounding, and a chunk of a projection's
// output under 2^16. So their product fits in 32 bits.
constexpr float kFineNorm = 32760;

// A float matrix that maps features to outputs, addressed in panels of 16 outputs.
struct Projection {
  const float* weights;
  const float* bias;
  std::ptrdiff_t panel_stride, feature_stride;
  int n_features, n_panels;
};

// The same in int16, as (n_panels, n_features / 2, 16, 2), with a scale for each output.
struct FineProjection {
  const int16_t* codes;
  const float* scale;
  int n_features, n_panels;
};

// A row in int8. `spread` is the row's share of an estimate's uncertainty.
struct Query {
  int8_t* codes;
  int16_t* half_sums;  // two a chunk, to take kCodeOffset out again
  float scale, norm, error_norm, spread;
  // For the codes that meet signs, which have a scale of their own.
  uint8_t* tables = nullptr;
  float sign_scale = 0, sign_middle = 0, sign_sum = 0;
  // For a sieve: the projected row before it was rounded, the most that any of those values is off,
  // and the norm of those that meet signs. Times a class's spread, `rounding` bounds what float32
  // and the projection add to its error.
  const float* values = nullptr;
  float value_error = 0, turned_norm = 0, rounding = 0;
};

// Classes in int8. Class c scores at most
//   offset[c] + scale[c] * query.scale * (codes . query.codes) + margin * spread[c] * query.spread.
// In a scanned table the first `packed` codes, whole chunks, may have 4 or 2 bits each. Such a code
// stands for its distance from the middle of its range. A half's norm is at most 15 * 8.
// They may also have 1 bit. Then scale[c] is for their product alone, and the others' is 1.
struct Table {
  const uint8_t* codes;
  const float *scale, *offset, *spread;
  int size, width, entry_bytes;
  int packed = 0, bits = 8;
};

// The entries of a table of signs, each in one piece: its signs, and then its
// scale, offset and spread. In a word of signs, coordinate 4 i + j has bit i of byte j.
struct SignRecords {
  const uint8_t* bytes;
  int stride, n_signs;
};

// One of a row's largest coordinates: where its plane lies, and all ones if it is above zero.
struct Pick {
  uint32_t offset, flip;
};
// Magnitudes are sorted by counting, in this many steps. The last takes all that are larger.
constexpr int kMagnitudeSteps = 512;

// What a sieve knows of each of a block's buckets: the largest values among its classes.
struct BucketPeaks {
  float offset[kBuckets], spread[kBuckets], inverse_norm[kBuckets];
  uint64_t members[kBuckets];
};

// A block's buckets, as one row meets them under one floor.
struct Buckets {
  int32_t bins[kBuckets];
  uint64_t alive[kBuckets];
};

// At each level, a class stays if it differs from the row in no more of the first `ends[level]`
// picks than its bucket's limit plus the row's doubt.
struct Levels {
  const int32_t* ends;
  // (levels, kCosineBins) and (levels,), each in both halves of its word. A sum fits kCountBits.
  const uint64_t *limits, *doubts;
  int first_level, n_levels;
};

// One row's pass through one block of a sieve.
struct Sifting : Levels {
  const uint8_t *planes, *next_planes;  // the second block is fetched ahead
  const Pick* picks;
};

struct SparseRow {
  const int32_t* indices;
  const float* values;
  int64_t size;
};

// A head in int8, by feature. A weight is within half a step of middle + step * code.
struct RoundedWeights {
  struct Grid {
    float middle, step;
  };
  const int8_t* codes;
  const Grid* grids;
  std::ptrdiff_t width;
};

// A head's weights, a row for each class. In int8, a weight is mean + gain * (scale * code).
// The codes of a few features may go on in a second byte, which counts 256ths.
struct StoredWeights {
  enum Type { kFloat32, kFloat16, kBfloat16, kInt8 } type;
  const void* values;
  int value_bytes, n_features;
  const float *scale = nullptr, *gain = nullptr, *mean = nullptr;
  const int8_t* fractions = nullptr;
  const int32_t* fine_features = nullptr;
  int n_fine = 0;
};

// Rows transposed, 16 to a panel. Features run 0, 16, 32, ..., 1, 17, 33, ... within each span,
// whose weights stay in the first-level cache while they are read 16 times over.
constexpr int kSpan = 768;
struct Panels {
  const float *values, *floors;
  int size, n_features;
};

// How scores become probabilities: a softmax, or sigmoids that are scaled to sum to one.
struct Link {
  bool sigmoids;
  float temperature;
};

static inline int lowest_bit(uint64_t mask) {
#if defined(__GNUC__)
  return __builtin_ctzll(mask);
#else
  int bit = 0;
  while (!(mask >> bit & 1)) ++bit;
  return bit;
#endif
}

static inline int count_bits(uint64_t mask) {
#if defined(__GNUC__)
  return __builtin_popcountll(mask);
#else
  int count = 0;
  for (; mask; mask &= mask - 1) ++count;
  return count;
#endif
}

struct Kernels {
  const char* name;
  // The largest magnitude; NaN or infinity if there is one.
  float (*peak)(const float* values, std::size_t n);
  // out[r] = rows[r] @ weights + bias.
  void (*project)(const Projection&, const float* rows, int n_rows, float* out);
  void (*project_sparse)(const Projection&, SparseRow, float* out);
  // out[r] = steps[r] * scale * (rows[r] @ codes). It spends the rows, of at most kMaxSigns.
  void (*project_fine)(const FineProjection&, int16_t* rows, const float* steps, int n_rows,
                       float* out);
  // out = row @ (step * codes).
  void (*project_rounded)(const RoundedWeights&, SparseRow, float* out);
  // The norm of values * weights.
  float (*weighted_norm)(const float* values, const float* weights, int n);
  // out = (row - mean) * gain.
  void (*balance)(const float* row, const float* mean, const float* gain, int n, float* out);
  // Fills the query's codes, half sums, scale and norms. `width` is a multiple of 16. Any `dither`,
  // of up to a half either way, is added before rounding.
  void (*quantise)(const float* values, const float* dither, int width, Query&);
  // Rounds values to int16, and returns the step. It fills only the query's two norms.
  float (*quantise_fine)(const float* values, int width, int16_t* codes, Query&);
  // Fills the query's codes and tables for signs. `width` is a multiple of 128.
  void (*tabulate)(const float* values, const float* dither, int width, Query&);
  // Bounds of classes [first, first + n) for up to kTileRows queries, n a query, and each
  // query's largest bound in every lane. Codes are (size / 16, entry_bytes / 4, 16, 4), but
  // for signs the last two axes change places.
  // The entries from `next` on are fetched ahead for the call that follows.
  void (*scan)(const Table&, int first, int n, int next, const Query* const* queries, int n_queries,
               float margin, float* bounds, float* lane_peaks);
  // The same bits as that scan gives, for a list of entries.
  void (*bound_records)(const SignRecords&, const int32_t* entries, int n, const Query&,
                        float margin, float* bounds);
  // Writes a pick for each of n values whose step, (magnitude * gain - least), is 1 or more, the
  // highest steps first. `reaching[s]` becomes the count of those in step s or a higher one.
  void (*pick)(const float* values, int n, float gain, float least, Pick* picks,
               uint16_t* reaching);
  // Fills each bucket's bin: the least cosine at which one of its classes could rise from its
  // offset to the floor. Those past 1 are not alive. Returns the lowest bin, or kCosineBins if none
  // is.
  int (*bin_buckets)(const BucketPeaks&, const Query&, float floor, float steps_a_unit, Buckets&);
  // Writes the entries that stay, from `first` on, and returns their count. It stops at the level
  // after which so few are left that their records are the quicker to read.
  int (*sift)(const Sifting&, Buckets&, int first, int32_t* entries, int64_t& n_planes);
  // One class's bound at margin 1. Codes are (size, width), and width is a multiple of 64.
  float (*refine)(const Table&, int index, const Query&);
  // The largest value in every lane.
  void (*lane_peaks)(const float* values, int n, float* peaks);
  // Writes the positions of the values that reach `floor`, and returns their count.
  int (*collect)(const float* values, int n, float floor, int32_t* positions);
  // Only that count.
  int (*count)(const float* values, int n, float floor);
  // out[c] = row . weights[c].
  void (*score)(const float* row, const float* weights, int n_classes, int n_features, float* out);
  // The same plus the bias for many rows, as (classes, panels, 16), and for each class and panel
  // a bit for every row whose floor is reached.
  void (*score_panels)(const Panels&, const float* weights, const float* bias, int n_classes,
                       float* scores, uint32_t* reached);
  float (*score_sparse)(SparseRow, const float* weights);
  // Writes a class's weights in float32: all, or only those that a sparse row reads.
  void (*widen)(const StoredWeights&, int index, const SparseRow* only, float* out);
  // total += factor * row.
  void (*add_scaled)(const float* row, float factor, int n, float* total);
  // Lowers scores to `ceiling`, and turns them into odds against `best`. Returns their sum.
  double (*to_odds)(Link, float best, float ceiling, int n, float* scores);
  // Adds `scale` times each class's standard Gumbel noise under this seed.
  void (*add_noise)(uint64_t seed, float scale, const int32_t* classes, int n, float* scores);
};

extern const Kernels portable_kernels, avx2_kernels, avx512bw_kernels, avx512_kernels, neon_kernels;

// The kernels that this processor can run, fastest first, ended by a null.
const Kernels* const* supported_kernels();

// The fastest of those, or the one that MANYCLASS_KERNELS names.
const Kernels& choose_kernels();

}  // namespace manyclass
