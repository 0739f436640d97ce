// Which runs of the table each row of a block visits. Rows share passes over the table, but each
// meets its classes in an order that no other row affects, so no answer depends on its batch.
#pragma once

#include <numeric>
#include <utility>

#include "scanner.h"

namespace manyclass {

// All of it, a segment at a time.
class FlatWalk {
 public:
  static constexpr int kBlockRows = 96;

  explicit FlatWalk(Verifier& verifier)
      : table_(verifier.screen.scan.table),
        run_(std::min(table_.size, std::max(1, kSegmentBytes / table_.entry_bytes / 64) * 64)) {}

  int run() const { return run_; }

  template <class Scanner>
  void walk(Scanner& scanner, const std::vector<Contest*>& rows) const {
    for (int first = 0; first < table_.size; first += run_) {
      for (std::size_t i = 0; i < rows.size(); i += kTileRows) {
        scanner.scan(first, &rows[i], std::min<std::size_t>(kTileRows, rows.size() - i));
      }
    }
  }

 private:
  static constexpr int kSegmentBytes = 192 * 1024;  // to stay in the second-level cache

  const Table& table_;
  const int run_;
};

// The buckets that the route admits.
class RoutedWalk {
 public:
  static constexpr int kBlockRows = 768;  // a bucket meets only a part of them

  explicit RoutedWalk(Verifier& verifier)
      : verifier_(verifier),
        route_(*verifier.screen.route),
        n_buckets_(route_.table.size),
        bounds_(std::size_t(kTileRows) * n_buckets_),
        buckets_(n_buckets_) {}

  int run() const { return route_.bucket_size; }

  template <class Scanner>
  void walk(Scanner& scanner, const std::vector<Contest*>& rows) {
    visits_.clear();
    for (std::size_t i = 0; i < rows.size(); i += kTileRows) {
      const int n = std::min<std::size_t>(kTileRows, rows.size() - i);
      float lane_peaks[kTileRows * kLanes];
      bound_tile(verifier_, route_.table, 0, n_buckets_, route_.margin, &rows[i], n, bounds_.data(),
                 lane_peaks);
      for (int r = 0; r < n; ++r) {
        book(scanner, rows[i + r], i + r, &bounds_[r * n_buckets_], lane_peaks + r * kLanes);
      }
    }
    if (rows.size() > 1) sort_visits();
    Contest* tile[kTileRows];
    int n = 0;
    for (std::size_t i = 0; i < visits_.size(); ++i) {
      const auto [bucket, slot, bound] = visits_[i];
      if (rows.size() == 1 && i + 1 < visits_.size()) fetch(visits_[i + 1].bucket);
      if (bound >= rows[slot]->floor) tile[n++] = rows[slot];
      const bool last = i + 1 == visits_.size() || visits_[i + 1].bucket != bucket;
      if (n == kTileRows || (last && n)) scanner.scan(bucket * run(), tile, std::exchange(n, 0));
    }
  }

 private:
  static constexpr int kSeedBuckets = 6;

  struct Visit {
    int32_t bucket, slot;
    float bound;
  };

  // Scans a row's likeliest buckets for a floor, and books a visit to each that then reaches it.
  template <class Scanner>
  void book(Scanner& scanner, Contest* contest, int32_t slot, float* bounds, float* lane_peaks) {
    const Kernels& kernels = verifier_.kernels;
    const float cut = reached_by(kSeedBuckets, lane_peaks);
    const int n_seeds = kernels.collect(bounds, n_buckets_, cut, buckets_.data());
    for (int i = 0; i < std::min(n_seeds, kSeedBuckets); ++i) {
      int best = buckets_[0];
      for (int j = 1; j < n_seeds; ++j) {
        best = bounds[buckets_[j]] > bounds[best] ? buckets_[j] : best;
      }
      if (bounds[best] < contest->floor) return;
      scanner.scan(best * run(), &contest, 1);
      bounds[best] = -INFINITY;
    }
    const int n = kernels.collect(bounds, n_buckets_, contest->floor, buckets_.data());
    Visit* visit = extend(visits_, n);
    for (int i = 0; i < n; ++i) visit[i] = {buckets_[i], slot, bounds[buckets_[i]]};
  }

  void sort_visits() {
    std::vector<std::size_t> starts(n_buckets_ + 1);
    for (const Visit& visit : visits_) ++starts[visit.bucket + 1];
    std::partial_sum(starts.begin(), starts.end(), starts.begin());
    sorted_.resize(visits_.size());
    for (const Visit& visit : visits_) sorted_[starts[visit.bucket]++] = visit;
    visits_.swap(sorted_);
  }

  void fetch(int bucket) const {
    const Table& table = verifier_.screen.scan.table;
    const std::ptrdiff_t first = bucket * run(), end = std::min<int>(first + run(), table.size);
    for (std::ptrdiff_t block = first; block < end; block += kLanes) {
      prefetch(table.codes + block * table.entry_bytes, kLanes * table.entry_bytes);
    }
    for (const float* column : {table.scale, table.offset, table.spread}) {
      prefetch(column + first, (end - first) * sizeof(float));
    }
  }

  Verifier& verifier_;
  const Route& route_;
  const int n_buckets_;
  Scratch<float> bounds_;
  Scratch<int32_t> buckets_;
  std::vector<Visit> visits_, sorted_;
};

}  // namespace manyclass
