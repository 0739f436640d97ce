// Rows share passes over the table, but each meets its classes in an order of its own that no
// other row affects, so an answer never depends on its batch.
#include "search.h"

#include <numeric>
#include <utility>

namespace manyclass {
namespace {

constexpr int kSegmentBytes = 192 * 1024;           // of table, to stay in the second-level cache
constexpr int kFlatBlock = 96, kRoutedBlock = 768;  // rows; a group meets only a part of them
constexpr int kSeedGroups = 6;
constexpr std::size_t kMaxPending = 4096;
constexpr std::size_t kWorthRefining = 4, kPrefetchAhead = 4;

// Makes room for n more. push_back would stall on reading whole an item written by the field.
template <class T>
T* extend(std::vector<T>& items, std::size_t n) {
  items.resize(items.size() + n);
  return items.data() + items.size() - n;
}

int segment_size(const Table& table) {
  return std::min(table.size, std::max(1, kSegmentBytes / table.width / 64) * 64);
}

struct RowState {
  int64_t row;
  const Query* query;
  float shift;
  float floor;   // a bound below this cannot enter the answer
  TopK leaders;  // by bound: the shortlist, or the classes to verify at once to raise the floor
  TopK best;     // by exact score
  std::vector<Candidate> pending;
};

struct Visit {
  int32_t group, slot;
  float bound;
};

class Cascade {
 public:
  Cascade(const Screen& screen, const Rule& rule, const Rows& rows, Answers answers)
      : screen_(screen),
        kernels_(*screen.kernels),
        rule_(rule),
        rows_(rows),
        answers_(answers),
        by_margin_(rule.shortlist == kByMargin),
        routed_(by_margin_ && screen.router),
        n_leaders_(std::min(std::max(rule.shortlist, answers.k), screen.head.n_classes)),
        block_(std::min<int64_t>(rows.size, routed_ ? kRoutedBlock : kFlatBlock)),
        span_(routed_ ? screen.group_size : segment_size(screen.table)),
        n_routes_(routed_ ? screen.router->size : 0),
        queries_(screen, block_, screen.table.width),
        states_(block_),
        bounds_(std::size_t(kTileRows) * span_),
        route_bounds_(std::size_t(kTileRows) * n_routes_),
        positions_(span_),
        groups_(n_routes_) {}

  Work run() {
    for (int64_t first = 0; first < rows_.size; first += block_) {
      const int n = std::min<int64_t>(block_, rows_.size - first);
      start(first, n);
      routed_ ? scan_routed() : scan_flat();
      for (int slot = 0; slot < n; ++slot) finish(states_[slot]);
    }
    return work_;
  }

 private:
  void start(int64_t first, int n) {
    queries_.encode(rows_, first, n);
    active_.clear();
    for (int slot = 0; slot < n; ++slot) {
      RowState& state = states_[slot];
      state.row = first + slot;
      state.query = &queries_[slot];
      state.shift = rows_.dot(kernels_, state.row, screen_.mean_class);
      state.floor = -FLT_MAX;
      state.leaders.reset(n_leaders_);
      state.best.reset(answers_.k);
      if (!in_range(*state.query) || !std::isfinite(state.shift)) continue;
      active_.push_back(&state);
      for (int added = screen_.n_screened; added < screen_.head.n_classes; ++added) {
        verify(state, added);
      }
    }
  }

  // A row whose bounds could overflow is not screened; finish() scores all classes for it.
  bool in_range(const Query& query) const {
    return (query.scale + query.norm + query.spread) * screen_.reach < 1e36f;
  }

  void scan_flat() {
    for (int first = 0; first < screen_.table.size; first += span_) {
      for (std::size_t i = 0; i < active_.size(); i += kTileRows) {
        scan(first, &active_[i], std::min<std::size_t>(kTileRows, active_.size() - i));
      }
    }
  }

  void scan_routed() {
    visits_.clear();
    for (std::size_t i = 0; i < active_.size(); i += kTileRows) {
      const int n = std::min<std::size_t>(kTileRows, active_.size() - i);
      float lane_peaks[kTileRows * kLanes];
      bound(*screen_.router, 0, n_routes_, &active_[i], n, rule_.route_margin, route_bounds_.data(),
            lane_peaks);
      for (int r = 0; r < n; ++r) {
        route(active_[i + r], &route_bounds_[r * n_routes_], lane_peaks + r * kLanes);
      }
    }
    if (active_.size() > 1) sort_visits();
    RowState* tile[kTileRows];
    int n = 0;
    for (std::size_t i = 0; i < visits_.size(); ++i) {
      const auto [group, slot, group_bound] = visits_[i];
      if (active_.size() == 1 && i + 1 < visits_.size()) fetch_group(visits_[i + 1].group);
      if (group_bound >= states_[slot].floor) tile[n++] = &states_[slot];
      const bool last = i + 1 == visits_.size() || visits_[i + 1].group != group;
      if (n == kTileRows || (last && n)) scan(group * span_, tile, std::exchange(n, 0));
    }
  }

  void fetch_group(int group) const {
    const Table& table = screen_.table;
    const std::ptrdiff_t first = group * span_, end = std::min<int>(first + span_, table.size);
    for (std::ptrdiff_t block = first; block < end; block += kLanes) {
      prefetch(table.codes + block * table.width, kLanes * table.width);
    }
    for (const float* column : {table.scale, table.offset, table.spread}) {
      prefetch(column + first, (end - first) * sizeof(float));
    }
  }

  // Scans a row's likeliest groups for a floor, and books a visit to each group that reaches it.
  void route(RowState* state, float* bounds, float* lane_peaks) {
    const float cut = reached_by(kSeedGroups, lane_peaks);
    const int n_seeds = kernels_.collect(bounds, n_routes_, cut, groups_.data());
    for (int i = 0; i < std::min(n_seeds, kSeedGroups); ++i) {
      int best = groups_[0];
      for (int j = 1; j < n_seeds; ++j)
        best = bounds[groups_[j]] > bounds[best] ? groups_[j] : best;
      if (bounds[best] < state->floor) return;
      scan(best * span_, &state, 1);
      bounds[best] = -INFINITY;
    }
    const int n = kernels_.collect(bounds, n_routes_, state->floor, groups_.data());
    const int32_t slot = state - states_.data();
    Visit* visit = extend(visits_, n);
    for (int i = 0; i < n; ++i) visit[i] = {groups_[i], slot, bounds[groups_[i]]};
  }

  void sort_visits() {
    std::vector<std::size_t> starts(n_routes_ + 1);
    for (const Visit& visit : visits_) ++starts[visit.group + 1];
    std::partial_sum(starts.begin(), starts.end(), starts.begin());
    sorted_.resize(visits_.size());
    for (const Visit& visit : visits_) sorted_[starts[visit.group]++] = visit;
    visits_.swap(sorted_);
  }

  void bound(const Table& table, int first, int size, RowState* const* tile, int n, float margin,
             float* bounds, float* lane_peaks) {
    const Query* queries[kTileRows] = {};
    for (int r = 0; r < n; ++r) queries[r] = tile[r]->query;
    kernels_.scan(table, first, size, queries, n, margin, bounds, lane_peaks);
    work_.visits += n;
    work_.scanned += int64_t(n) * size;
  }

  void scan(int first, RowState* const* tile, int n) {
    const int size = std::min(span_, screen_.table.size - first);
    float lane_peaks[kTileRows * kLanes];
    bound(screen_.table, first, size, tile, n, rule_.margin, bounds_.data(), lane_peaks);
    for (int r = 0; r < n; ++r) {
      select(*tile[r], &bounds_[r * size], size, screen_.order + first, lane_peaks + r * kLanes);
    }
  }

  void select(RowState& state, float* bounds, int size, const int32_t* classes, float* lane_peaks) {
    const float peak = largest(lane_peaks);
    if (by_margin_ && peak < state.floor) return;
    if (peak >= state.leaders.floor()) {
      const float cut = std::max(state.leaders.floor(), reached_by(n_leaders_, lane_peaks));
      for (int i = 0, n = collect(bounds, size, cut); i < n; ++i) {
        const Candidate candidate{bounds[positions_[i]], classes[positions_[i]]};
        if (state.leaders.offer(candidate) && by_margin_) {
          if (candidate.score >= state.floor) verify(state, candidate.index);
          bounds[positions_[i]] = -INFINITY;
        }
      }
    }
    if (!by_margin_) return;
    const int n = collect(bounds, size, state.floor);
    Candidate* pending = extend(state.pending, n);
    for (int i = 0; i < n; ++i) pending[i] = {bounds[positions_[i]], classes[positions_[i]]};
    if (state.pending.size() > kMaxPending) settle(state);
  }

  int collect(const float* bounds, int size, float floor) {
    const int n = kernels_.collect(bounds, size, floor, positions_.data());
    work_.collected += n;
    return n;
  }

  void verify(RowState& state, int index) {
    const Head& head = screen_.head;
    state.best.offer({rows_.dot(kernels_, state.row, head.row(index)) + head.bias[index], index});
    if (state.best.full()) state.floor = std::max(state.best.floor() - state.shift, -FLT_MAX);
    ++work_.verified;
  }

  // Verifies the pending classes, most promising first, until none can reach the floor.
  void settle(RowState& state) {
    std::vector<Candidate>& pending = state.pending;
    drop_hopeless(state);
    if (screen_.refinement && !rows_.is_sparse() && pending.size() >= kWorthRefining) refine(state);
    const auto worse = [](Candidate a, Candidate b) { return Better{}(b, a); };
    std::make_heap(pending.begin(), pending.end(), worse);
    while (!pending.empty() && pending.front().score >= state.floor) {
      const int index = pending.front().index;
      std::pop_heap(pending.begin(), pending.end(), worse);
      pending.pop_back();
      if (!pending.empty() && !rows_.is_sparse()) {
        prefetch(screen_.head.row(pending.front().index), rows_.n_features * sizeof(float));
      }
      verify(state, index);
    }
    pending.clear();
  }

  static void drop_hopeless(RowState& state) {
    std::size_t kept = 0;
    for (const Candidate candidate : state.pending) {
      state.pending[kept] = candidate;
      kept += candidate.score >= state.floor;
    }
    state.pending.resize(kept);
  }

  // Tightens the pending bounds. These bounds are rigorous, so no winner is lost here.
  void refine(RowState& state) {
    const Table& table = *screen_.refinement;
    std::vector<Candidate>& pending = state.pending;
    const auto fetch = [&](std::size_t i) {
      if (i >= pending.size()) return;
      const std::ptrdiff_t index = pending[i].index;
      prefetch(table.codes + index * table.width, table.width);
      for (const float* column : {table.scale, table.offset, table.spread}) {
        prefetch(column + index, 1);
      }
    };
    for (std::size_t i = 0; i < kPrefetchAhead; ++i) fetch(i);
    if (!wide_) wide_.emplace(screen_, 1, table.width);
    wide_->balance(rows_.dense(state.row), 0);
    if (!in_range((*wide_)[0])) return;
    for (std::size_t i = 0; i < pending.size(); ++i) {
      fetch(i + kPrefetchAhead);
      const float refined = kernels_.refine(table, pending[i].index, (*wide_)[0]);
      pending[i].score = std::min(pending[i].score, refined);
    }
    work_.refined += pending.size();
    drop_hopeless(state);
  }

  void finish(RowState& state) {
    if (rule_.shortlist == 0) {
      for (Candidate added : state.best.unordered()) {
        state.leaders.offer({added.score - state.shift, added.index});
      }
      return state.leaders.write(answers_, state.row, state.shift);
    }
    if (!by_margin_) {
      for (Candidate leader : state.leaders.unordered()) {
        state.pending.push_back({INFINITY, leader.index});
      }
    }
    settle(state);
    if (!state.best.full()) {
      state.best.reset(answers_.k);
      for (int index = 0; index < screen_.head.n_classes; ++index) verify(state, index);
    }
    state.best.write(answers_, state.row);
  }

  const Screen& screen_;
  const Kernels& kernels_;
  const Rule& rule_;
  const Rows& rows_;
  const Answers answers_;
  const bool by_margin_, routed_;
  const int n_leaders_, block_, span_, n_routes_;
  Queries queries_;
  std::optional<Queries> wide_;
  std::vector<RowState> states_;
  std::vector<RowState*> active_;
  std::vector<Visit> visits_, sorted_;
  Scratch<float> bounds_, route_bounds_;
  Scratch<int32_t> positions_, groups_;
  Work work_;
};

}  // namespace

Work search(const Screen& screen, const Rule& rule, const Rows& rows, Answers answers) {
  return Cascade(screen, rule, rows, answers).run();
}

void estimate(const Screen& screen, float margin, const Rows& rows, float* out) {
  const int n_classes = screen.head.n_classes, size = screen.table.size;
  Queries queries(screen, kTileRows, screen.table.width);
  const Scratch<float> bounds(std::size_t(std::min<int64_t>(kTileRows, rows.size)) * size);
  for (int64_t first = 0; first < rows.size; first += kTileRows) {
    const int n = std::min<int64_t>(kTileRows, rows.size - first);
    queries.encode(rows, first, n);
    const Query* tile[kTileRows];
    for (int r = 0; r < n; ++r) tile[r] = &queries[r];
    float lane_peaks[kTileRows * kLanes];
    screen.kernels->scan(screen.table, 0, size, tile, n, margin, bounds.data(), lane_peaks);
    for (std::ptrdiff_t r = 0; r < n; ++r, out += n_classes) {
      const float shift = rows.dot(*screen.kernels, first + r, screen.mean_class);
      for (int at = 0; at < screen.n_screened; ++at)
        out[screen.order[at]] = bounds[r * size + at] + shift;
      for (int added = screen.n_screened; added < n_classes; ++added) {
        out[added] =
            rows.dot(*screen.kernels, first + r, screen.head.row(added)) + screen.head.bias[added];
      }
    }
  }
}

}  // namespace manyclass
