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
        scanner.scan(first, std::min(first + run_, table_.size), &rows[i],
                     std::min<std::size_t>(kTileRows, rows.size() - i));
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
      bound_tile(verifier_, route_.table, 0, n_buckets_, 0, route_.margin, &rows[i], n,
                 bounds_.data(), lane_peaks);
      for (int r = 0; r < n; ++r) {
        float* bounds = &bounds_[r * n_buckets_];
        book(scanner, rows[i + r], i + r, bounds, lane_peaks + r * kLanes);
        pass_over(*rows[i + r], 0, bounds, n_buckets_);
      }
    }
    if (rows.size() > 1) sort_visits();
    Contest* tile[kTileRows];
    int n = 0;
    for (std::size_t i = 0; i < visits_.size(); ++i) {
      auto [bucket, slot, bound] = visits_[i];
      if (bound >= rows[slot]->floor) {
        tile[n++] = rows[slot];
      } else {
        pass_over(*rows[slot], bucket, &bound, 1);
      }
      const bool last = i + 1 == visits_.size() || visits_[i + 1].bucket != bucket;
      if (n == kTileRows || (last && n)) {
        const int next = visits_[std::min(i + 1, visits_.size() - 1)].bucket;
        scan(scanner, bucket, next, tile, std::exchange(n, 0));
      }
    }
  }

 private:
  static constexpr int kSeedBuckets = 6;

  struct Visit {
    int32_t bucket, slot;
    float bound;
  };

  // Scans a row's likeliest buckets for a floor, and books a visit to each that then reaches it.
  // Both kinds are struck from the bounds.
  template <class Scanner>
  void book(Scanner& scanner, Contest* contest, int32_t slot, float* bounds, float* lane_peaks) {
    const Kernels& kernels = verifier_.kernels;
    const float cut = reached_by(kSeedBuckets, lane_peaks);
    const int n_seeds = kernels.collect(bounds, n_buckets_, cut, buckets_.data());
    const int n_scanned = std::min(n_seeds, kSeedBuckets);
    int32_t* const seeds = buckets_.data();
    std::partial_sort(seeds, seeds + n_scanned, seeds + n_seeds, [&](int32_t a, int32_t b) {
      return Better{}({bounds[a], a}, {bounds[b], b});
    });
    for (int i = 0; i < n_scanned; ++i) {
      if (bounds[seeds[i]] < contest->floor) return;
      scan(scanner, seeds[i], seeds[std::min(i + 1, n_scanned - 1)], &contest, 1);
      bounds[seeds[i]] = -INFINITY;
    }
    const int n = kernels.collect(bounds, n_buckets_, contest->floor, buckets_.data());
    Visit* visit = extend(visits_, n);
    for (int i = 0; i < n; ++i)
      visit[i] = {buckets_[i], slot, std::exchange(bounds[buckets_[i]], -INFINITY)};
  }

  void pass_over(const Contest& contest, int first, float* bounds, int n) const {
    if (!verifier_.tail) return;
    const float to_tail = verifier_.to_tail(contest, route_.margin);
    verifier_.kernels.add_scaled(route_.table.spread + first, to_tail, n, bounds);
    verifier_.pass_over(contest, bounds, n, verifier_.tail->bucket_weight);
  }

  void sort_visits() {
    std::vector<std::size_t> starts(n_buckets_ + 1);
    for (const Visit& visit : visits_) ++starts[visit.bucket + 1];
    std::partial_sum(starts.begin(), starts.end(), starts.begin());
    sorted_.resize(visits_.size());
    for (const Visit& visit : visits_) sorted_[starts[visit.bucket]++] = visit;
    visits_.swap(sorted_);
  }

  template <class Scanner>
  void scan(Scanner& scanner, int bucket, int next, Contest* const* tile, int n) const {
    const Table& table = verifier_.screen.scan.table;
    const int first = next * run(), size = next == bucket ? 0 : std::min(run(), table.size - first);
    for (const float* column : {table.scale, table.offset, table.spread}) {
      prefetch(column + first, size * sizeof(float));
    }
    scanner.scan(bucket * run(), first, tile, n);
  }

  Verifier& verifier_;
  const Route& route_;
  const int n_buckets_;
  Scratch<float> bounds_;
  Scratch<int32_t> buckets_;
  std::vector<Visit> visits_, sorted_;
};

}  // namespace manyclass
