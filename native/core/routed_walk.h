// The walk over the buckets that the routes admit. A bucket is a run of the next route's entries,
// or after the last route, of the scan's.
#pragma once

#include <numeric>
#include <utility>

#include "scanner.h"

namespace manyclass {

class RoutedWalk {
 public:
  // A bucket meets only a part of them. But their look-up tables must stay in cache.
  int block_rows() const {
    return traits(table_).has_signs ? std::max(48, kBlockSigns / table_.packed) : 768;
  }

  RoutedWalk(Verifier& verifier, const ClassTable& class_table)
      : verifier_(verifier), table_(class_table.table) {
    const std::vector<Route>& routes = verifier.screen.routes;
    int run = routes[0].table.size;
    for (std::size_t at = 0; at < routes.size(); ++at) {
      const int below = at + 1 < routes.size() ? routes[at + 1].bucket_size : 1;
      levels_.emplace_back(routes[at], verifier.margin_of(routes[at]), run);
      run = routes[at].bucket_size / below;
    }
  }

  int run() const { return levels_.back().route.bucket_size; }

  template <class Scanner>
  void lead(Scanner& scanner, const std::vector<RowState*>& rows) {
    Level& top = levels_[0];
    for (std::size_t i = 0; i < rows.size(); i += kTileRows) {
      const int n = std::min<std::size_t>(kTileRows, rows.size() - i), first = 0;
      bound(top, 0, 0, &rows[i], n, top.bounds.data());
      for (int r = 0; r < n; ++r)
        seed(scanner, &top, rows[i + r], &first, 1, &top.bounds[r * top.run]);
    }
  }

  template <class Scanner>
  void follow(Scanner& scanner) {
    for (Level& level : levels_) visit(scanner, &level);
  }

 private:
  static constexpr int kBlockSigns = 96 * 1024;
  static constexpr int kSeeds = 6, kCoarseSeeds = 4;
  static_assert(kCoarseSeeds <= kTileRows, "A level's bounds have room for a tile.");

  struct Visit {
    RowState* state;
    int32_t bucket;
    float bound;
  };

  struct Level {
    Level(const Route& route, float margin, int run)
        : route(route),
          margin(margin),
          run(run),
          bounds(std::size_t(kTileRows) * run),
          promises(kCoarseSeeds * run),
          places(kCoarseSeeds * run) {}

    const Route& route;
    float margin;
    int run;  // entries that are bounded at once: all, or those of one bucket of the level above
    Scratch<float> bounds, promises;
    Scratch<int32_t> places;
    Growing<Visit> visits;
  };

  bool is_last(const Level* level) const { return level == &levels_.back(); }

  int size_at(const Level& level, int first) const {
    return std::min(level.run, level.route.table.size - first);
  }

  void bound(const Level& level, int first, int next, RowState* const* tile, int n, float* bounds) {
    float lane_peaks[kTileRows * kLanes];
    const Route& route = level.route;
    bound_tile(verifier_, route.table, first, size_at(level, first), next, level.margin, tile, n,
               bounds, lane_peaks);
  }

  // A row visits its likeliest buckets alone, for a floor, and goes on while far more still reach
  // that. It books a visit to each of the rest. `bounds` holds the runs that start at `firsts`.
  template <class Scanner>
  void seed(Scanner& scanner, Level* level, RowState* state, const int* firsts, int n_runs,
            float* bounds) {
    const Route& route = level->route;
    const int size = n_runs * level->run, most = is_last(level) ? kSeeds : kCoarseSeeds;
    const float lift = route.order_margin.value_or(level->margin) - level->margin;
    float* const promises = level->promises.data();
    std::copy_n(bounds, size, promises);
    for (int i = 0; i < n_runs; ++i) {
      verifier_.kernels.add_scaled(route.table.spread + firsts[i], lift * state->query->spread,
                                   size_at(*level, firsts[i]), promises + i * level->run);
    }
    const int shared_per_lone = traits(table_).shared_per_lone;
    int n_alone = 0;
    do {
      int32_t places[kSeeds], buckets[kSeeds];
      float* their_bounds[kSeeds];
      const int n = likeliest(*level, promises, size, most, places);
      for (int i = 0; i < n; ++i) {
        buckets[i] = firsts[places[i] / level->run] + places[i] % level->run;
        their_bounds[i] = &bounds[places[i]];
        promises[places[i]] = -INFINITY;
      }
      visit_alone(scanner, level, state, buckets, their_bounds, n);
      n_alone += most;
    } while (route.order_margin &&
             verifier_.kernels.count(bounds, size, state->floor) > shared_per_lone * n_alone);
    if (level == &levels_[0] && traits(table_).has_signs) widen_if_lost(*state, bounds, size);
    for (int i = 0; i < n_runs; ++i) book(*level, state, firsts[i], bounds + i * level->run);
  }

  // Only older files route signs. Their margins count on a row visiting all if it would visit most.
  void widen_if_lost(const RowState& state, float* bounds, int size) const {
    if (3 * verifier_.kernels.count(bounds, size, state.floor) > 2 * size) admit_all(bounds, size);
  }

  static void admit_all(float* bounds, int size) {
    for (int i = 0; i < size; ++i) bounds[i] = bounds[i] > -INFINITY ? FLT_MAX : bounds[i];
  }

  // The bound of a bucket that is visited is struck out.
  template <class Scanner>
  void visit_alone(Scanner& scanner, Level* level, RowState* state, int32_t* buckets,
                   float* const* bounds, int n) {
    if (is_last(level)) {
      for (int i = 0; i < n; ++i) {
        if (!(*bounds[i] >= state->floor)) continue;
        scan(scanner, buckets[i], buckets[std::min(i + 1, n - 1)], &state, 1);
        *bounds[i] = -INFINITY;
      }
    } else if (n) {
      Level& below = level[1];
      std::fill_n(below.bounds.data(), n * below.run, -INFINITY);
      for (int i = 0; i < n; ++i) buckets[i] *= below.run;
      for (int i = 0; i < n; ++i) {
        bound(below, buckets[i], buckets[std::min(i + 1, n - 1)], &state, 1,
              &below.bounds[i * below.run]);
        *bounds[i] = -INFINITY;
      }
      seed(scanner, &below, state, buckets, n, below.bounds.data());
    }
  }

  // Writes the places of the highest bounds, in order, and returns their count.
  int likeliest(Level& level, const float* bounds, int size, int most, int32_t* out) const {
    float lane_peaks[kLanes];
    int32_t* const places = level.places.data();
    verifier_.kernels.lane_peaks(bounds, size, lane_peaks);
    const int n = verifier_.kernels.collect(bounds, size, reached_by(most, lane_peaks), places);
    // An insertion with no branch, since each would be a coin's toss.
    uint64_t top[kSeeds] = {};
    for (int i = 0; i < n; ++i) {
      uint64_t key = sort_key({bounds[places[i]], places[i]});
      for (uint64_t& kept : top) {
        const uint64_t swap = (kept ^ key) & -uint64_t(key > kept);
        kept ^= swap, key ^= swap;
      }
    }
    for (int i = 0; i < most; ++i) out[i] = int32_t(~top[i]);
    return std::min(n, most);
  }

  void book(Level& level, RowState* state, int first, float* bounds) {
    int32_t* const places = level.places.data();
    const int size = size_at(level, first);
    if (state->is_unlike) admit_all(bounds, size);
    const int n = verifier_.kernels.collect(bounds, size, state->floor, places);
    Visit* visit = level.visits.extend(n);
    for (int i = 0; i < n; ++i) {
      visit[i] = {state, first + places[i], std::exchange(bounds[places[i]], -INFINITY)};
    }
    pass_over(level, *state, first, bounds, size);
  }

  // Makes the booked visits a bucket at a time, so that rows share each one's bytes.
  template <class Scanner>
  void visit(Scanner& scanner, Level* level) {
    Growing<Visit>& visits = level->visits;
    sort_by_bucket(visits, level->route.table.size);
    RowState* tile[kTileRows];
    int n = 0;
    for (std::size_t i = 0; i < visits.size(); ++i) {
      auto [state, bucket, bound] = visits[i];
      if (bound >= state->floor) {
        tile[n++] = state;
      } else {
        pass_over(*level, *state, bucket, &bound, 1);
      }
      const bool is_end = i + 1 == visits.size();
      const int next = is_end ? bucket : visits[i + 1].bucket;
      if (n < kTileRows && !(n && (is_end || next != bucket))) continue;
      if (is_last(level)) {
        scan(scanner, bucket, next, tile, n);
      } else {
        open(level[1], bucket, next, tile, n);
      }
      n = 0;
    }
    visits.clear();
  }

  void open(Level& below, int bucket, int next, RowState* const* tile, int n) {
    const int first = bucket * below.run;
    bound(below, first, next * below.run, tile, n, below.bounds.data());
    for (int r = 0; r < n; ++r)
      book(below, tile[r], first, &below.bounds[r * size_at(below, first)]);
  }

  template <class Scanner>
  void scan(Scanner& scanner, int bucket, int next, RowState* const* tile, int n) const {
    const int first = next * run(),
              size = next == bucket ? 0 : std::min(run(), table_.size - first);
    for (const float* column : {table_.scale, table_.offset, table_.spread}) {
      prefetch(column + first, size * sizeof(float));
    }
    scanner.scan(bucket * run(), first, tile, n);
  }

  void pass_over(const Level& level, const RowState& state, int first, float* bounds, int n) const {
    if (!verifier_.tail) return;
    const Route& route = level.route;
    const float to_tail = verifier_.to_tail(state, level.margin);
    verifier_.kernels.add_scaled(route.table.spread + first, to_tail, n, bounds);
    verifier_.pass_over(state, bounds, n,
                        verifier_.tail->bucket_weight * (route.bucket_size / run()));
  }

  // A row visits a bucket once, so its own order is the same by either method.
  void sort_by_bucket(Growing<Visit>& visits, int n_buckets) {
    if (visits.size() * 16 < std::size_t(n_buckets)) {
      const auto earlier = [](const Visit& a, const Visit& b) { return a.bucket < b.bucket; };
      return std::sort(visits.begin(), visits.end(), earlier);
    }
    std::vector<uint32_t> starts(n_buckets + 1);
    for (const Visit& visit : visits) ++starts[visit.bucket + 1];
    std::partial_sum(starts.begin(), starts.end(), starts.begin());
    sorted_.clear();
    sorted_.extend(visits.size());
    for (const Visit& visit : visits) sorted_[starts[visit.bucket]++] = visit;
    std::swap(visits, sorted_);
  }

  Verifier& verifier_;
  const Table& table_;
  std::vector<Level> levels_;
  Growing<Visit> sorted_;
};

}  // namespace manyclass
