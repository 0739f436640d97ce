// The walk through a sieve, a block at a time. Scouting finds each row a floor, and sifting then
// proves most classes to be under it. Only sifting drops any, so scouting may guess.
#pragma once

#include "scanner.h"

namespace manyclass {

class SievedWalk {
 public:
  int block_rows() const { return 96; }
  int run() const { return kBlock; }

  SievedWalk(Verifier& verifier, const ClassTable& class_table)
      : verifier_(verifier),
        sieve_(*verifier.screen.sieve),
        class_table_(class_table),
        n_blocks_(sieve_.blocks.size()),
        picks_(std::min<int64_t>(verifier.rows.size, block_rows()) * sieve_.table.packed) {}

  template <class Scanner>
  void lead(Scanner& scanner, const std::vector<RowState*>& states) {
    rows_.resize(states.size());
    for (std::size_t i = 0; i < states.size(); ++i) start(i, states[i]);
    if (!sieve_.scout_planes) return;
    for (int block = 0; block < n_blocks_; ++block) {
      for (Row& row : rows_) scout(row, block);
    }
    for (Row& row : rows_) {
      verify_leaders(row);
      if (verifier_.tail) keep_only_floors(scanner, *row.state);
    }
  }

  template <class Scanner>
  void follow(Scanner& scanner) {
    for (int block = 0; block < n_blocks_; ++block) {
      RowState* tile[kTileRows];
      int n = 0;
      for (Row& row : rows_) {
        if (!sift(row, block)) tile[n++] = row.state;
        if (row.queue.size() >= kQueued) keep_queued(scanner, row);
        if (n == kTileRows || (n && &row == &rows_.back())) {
          scanner.scan(block * kBlock, next(block) * kBlock, tile, std::exchange(n, 0));
        }
      }
    }
    for (Row& row : rows_) keep_queued(scanner, row);
  }

 private:
  static constexpr std::size_t kQueued =
      24;  // records that wait, so that they are fetched together
  static constexpr std::size_t kQueuedToScout = 4;  // since a good leader ends the scouting
  static constexpr int kMostRecords = kBlock / 8;  // past this, scanning the whole block is quicker
  static constexpr int kScoutingPays = 3;  // where sifting would take this many times its planes
  static constexpr int kRoom = kQueued + kBlock + kLanes;

  struct Row {
    RowState* state;
    Pick* picks;
    float steps_a_unit;
    int n_levels;  // that its picks serve
    uint64_t doubts[Sieve::kMaxLevels];
    Growing<int32_t> queue;  // of entries
  };

  int next(int block) const { return std::min(block + 1, n_blocks_ - 1); }

  void start(std::size_t i, RowState* state) {
    Row& row = rows_[i];
    const Query& query = *(row.state = state)->query;
    const int n_signs = sieve_.table.packed;
    row.picks = &picks_[i * n_signs];
    row.steps_a_unit =
        kCosineSteps / (query.turned_norm + query.value_error * std::sqrt(float(n_signs)));
    row.n_levels = sieve_.pick(verifier_.kernels, query, row.picks, row.doubts);
  }

  int bin_buckets(const Row& row, int block, float floor, Buckets& buckets) const {
    return verifier_.kernels.bin_buckets(sieve_.blocks[block], *row.state->query, floor,
                                         row.steps_a_unit, buckets);
  }

  // Queues the classes that look, by a few planes, as if they beat the leaders.
  void scout(Row& row, int block) {
    RowState& state = *row.state;
    if (!row.n_levels) return;
    Buckets buckets;
    const int lowest =
        bin_buckets(row, block, std::max(state.negligible, state.leaders.floor()), buckets);
    if (lowest == kCosineBins) return;
    if (sieve_.ends[sieve_.first_levels[lowest]] < kScoutingPays * sieve_.scout_planes) return;
    const uint64_t no_doubt = 0;
    enqueue(row, block, {&sieve_.scout_planes, sieve_.scout_limits.data(), &no_doubt, 0, 1},
            buckets);
    if (row.queue.size() >= kQueuedToScout || !state.leaders.full()) offer_queued(row);
  }

  // Returns false if it would leave so many that the whole block is to be scanned.
  bool sift(Row& row, int block) {
    Buckets buckets;
    const int lowest = bin_buckets(row, block, row.state->negligible, buckets);
    if (lowest == kCosineBins) return true;
    const auto is_useless = [&](int bin) { return bin < sieve_.lowest_useful_bin; };
    if (!row.n_levels ||
        (is_useless(lowest) &&
         2 * std::count_if(buckets.bins, buckets.bins + kBuckets, is_useless) > kBuckets)) {
      return false;
    }
    const int first_level = std::min(sieve_.first_levels[lowest], row.n_levels - 1);
    const int n = enqueue(
        row, block, {sieve_.ends, sieve_.limits.data(), row.doubts, first_level, row.n_levels},
        buckets);
    if (n > kMostRecords) row.queue.shorten(row.queue.size() - n);
    return n <= kMostRecords;
  }

  // Queues the entries that stay through these levels, and returns their count.
  int enqueue(Row& row, int block, const Levels& levels, Buckets& buckets) {
    const Sifting sifting{levels, sieve_.planes(block), sieve_.planes(next(block)), row.picks};
    const int n =
        verifier_.kernels.sift(sifting, buckets, block * kBlock, entries_, verifier_.work.planes);
    if (n) std::copy_n(entries_, n, row.queue.extend(n));
    return n;
  }

  // Bounds the queued entries by all of their signs, and returns how many reach this floor.
  int bound_queued(Row& row, float margin, float floor) {
    const int n_queued = row.queue.size();
    verifier_.kernels.bound_records(sieve_.records, row.queue.data(), n_queued, *row.state->query,
                                    margin, bounds_);
    verifier_.work.records += n_queued;
    int n = 0;
    for (int i = 0; i < n_queued; ++i) {
      const int entry = row.queue[i];
      if (!(bounds_[i] >= floor) || class_table_.order.side(0) <= entry) continue;
      bounds_[n] = bounds_[i];
      spreads_[n] = sieve_.table.spread[entry];
      classes_[n] = class_table_.order.data[entry];
      n += classes_[n] >= 0 &&  // or else an edit has removed it
           verifier_.question.selector.admits(row.state->row, classes_[n]);
    }
    row.queue.clear();
    return n;
  }

  void offer_queued(Row& row) {
    TopK& leaders = row.state->leaders;
    const int n = bound_queued(row, 0, leaders.floor());
    for (int i = 0; i < n; ++i) leaders.offer({bounds_[i], classes_[i]});
  }

  void verify_leaders(Row& row) {
    offer_queued(row);
    RowState& state = *row.state;
    std::vector<int32_t> scouted = std::move(state.scouted);
    for (Candidate leader : state.leaders.unordered()) scouted.push_back(leader.index);
    std::sort(scouted.begin(), scouted.end());
    for (std::size_t i = 0; i < scouted.size(); ++i) {
      if (i + 1 < scouted.size()) verifier_.fetch(scouted[i + 1]);
      verifier_.verify(state, scouted[i]);
    }
    state.scouted = std::move(scouted);
  }

  // Or else the scouted classes would count twice: as offered, and as passed over.
  template <class Scanner>
  void keep_only_floors(Scanner& scanner, RowState& state) {
    verifier_.question.collector.forget(state.row);
    state.scouted.clear();
    scanner.rule.start(state);
  }

  template <class Scanner>
  void keep_queued(Scanner& scanner, Row& row) {
    const int n = bound_queued(row, verifier_.margin, row.state->negligible),
              size = round_up(n, kLanes);
    if (!n) return;
    std::fill(bounds_ + n, bounds_ + size, -INFINITY);
    std::fill(spreads_ + n, spreads_ + size, 0);
    float lane_peaks[kLanes];
    verifier_.kernels.lane_peaks(bounds_, size, lane_peaks);
    scanner.rule.keep(*row.state,
                      {bounds_, classes_, spreads_, size, lane_peaks, verifier_.margin});
  }

  Verifier& verifier_;
  const Sieve& sieve_;
  const ClassTable& class_table_;
  const int n_blocks_;
  const Scratch<Pick> picks_;
  std::vector<Row> rows_;
  float bounds_[kRoom], spreads_[kRoom];
  int32_t classes_[kRoom], entries_[kBlock];
};

}  // namespace manyclass
