// What a scan keeps. Each rule has `start`, `keep` and `finish`, for one row at a time.
#pragma once

#include "verifier.h"

namespace manyclass {

// One row's bounds for a run of classes.
struct Bounds {
  float* values;
  const int32_t* classes;
  const float* spreads;
  int size;
  float* lane_peaks;
  float margin;
};

class KeepRule {
 public:
  KeepRule(Verifier& verifier, int n_leaders, int longest_run)
      : verifier_(verifier), n_leaders_(n_leaders), positions_(longest_run) {}

  void start(RowState& state) {
    state.leaders.reset(n_leaders_);
    for_unscreened(state, [&](int index) { verifier_.verify(state, index); });
  }

 protected:
  template <class Action>
  void for_unscreened(const RowState& state, const Action& action) const {
    if (!state.is_screened) return;
    for (int index : verifier_.screen.unscreened) action(index);
  }

  int collect(const RowState& state, const Bounds& bounds, float floor) {
    const int n = verifier_.kernels.collect(bounds.values, bounds.size, floor, positions_.data());
    verifier_.work.collected += n;
    return verifier_.question.selector.filters() ? admitted(state, bounds, n) : n;
  }

  // Of the n collected, those that do not compete are struck from the bounds.
  int admitted(const RowState& state, const Bounds& bounds, int n) {
    int n_kept = 0;
    for (int i = 0; i < n; ++i) {
      const int at = positions_[n_kept] = positions_[i];
      const bool admits = verifier_.question.selector.admits(state.row, bounds.classes[at]);
      bounds.values[at] = admits ? bounds.values[at] : -INFINITY;
      n_kept += admits;
    }
    return n_kept;
  }

  Candidate collected(const Bounds& bounds, int i) const {
    return {bounds.values[positions_[i]], bounds.classes[positions_[i]]};
  }

  // Collects the bounds that may join the leaders.
  int collect_leaders(const RowState& state, const Bounds& bounds, float peak) {
    if (!(peak >= state.leaders.floor())) return 0;
    return collect(state, bounds,
                   std::max(state.leaders.floor(), reached_by(n_leaders_, bounds.lane_peaks)));
  }

  Verifier& verifier_;
  const int n_leaders_;
  Scratch<int32_t> positions_;
};

// Every class whose bound reaches the floor. Leaders are verified at once, to raise it early.
class ByMargin : public KeepRule {
 public:
  using KeepRule::KeepRule;

  void keep(RowState& state, const Bounds& bounds) {
    const float peak = largest(bounds.lane_peaks);
    if (peak >= state.floor) keep_reaching(state, bounds, peak);
    if (verifier_.tail && peak >= state.negligible) pass_over(state, bounds);
  }

  void finish(RowState& state) { verifier_.finish(state); }

 protected:
  void pass_over(RowState& state, const Bounds& bounds) {
    const Kernels& kernels = verifier_.kernels;
    const float to_tail = verifier_.to_tail(state, bounds.margin);
    int n = bounds.size;
    if (kernels.count(bounds.values, n, state.negligible) > n / kLanes) {
      kernels.add_scaled(bounds.spreads, to_tail, n, bounds.values);
    } else {  // so few count that gathering them is quicker than a lane's exponentials
      n = kernels.collect(bounds.values, n, state.negligible, positions_.data());
      for (int i = 0; i < n; ++i) {
        bounds.values[i] = bounds.values[positions_[i]] + to_tail * bounds.spreads[positions_[i]];
      }
    }
    verifier_.pass_over(state, bounds.values, n);
  }

  // What is kept is struck from the bounds.
  void keep_reaching(RowState& state, const Bounds& bounds, float peak) {
    if (traits(verifier_.screen.scan.table).has_signs) {
      lead_by_best_estimates(state, bounds);
    } else {
      lead_in_turn(state, bounds, peak);
    }
    const int n = collect(state, bounds, state.floor);
    Pending* pending = state.pending.extend(n);
    const float to_estimate = verifier_.tail ? verifier_.to_tail(state, bounds.margin)
                                             : -bounds.margin * state.query->spread;
    for (int i = 0; i < n; ++i) {
      const Candidate found = collected(bounds, i);
      pending[i] = {found, found.score + to_estimate * bounds.spreads[positions_[i]]};
      if (verifier_.tail) bounds.values[positions_[i]] = -INFINITY;
    }
    if (state.pending.size() > kMaxPending) verifier_.settle(state);
  }

  // Where no code is fine, bounds are so loose that the highest is seldom the best class's.
  void lead_in_turn(RowState& state, const Bounds& bounds, float peak) {
    const Table& table = verifier_.screen.scan.table;
    const bool by_estimate = table.packed == table.width;
    const float lift = by_estimate ? bounds.margin * state.query->spread : 0;
    if (!by_estimate) peak = find_first_leaders(state, bounds, peak);
    const int n =
        by_estimate ? collect(state, bounds, state.floor) : collect_leaders(state, bounds, peak);
    for (int i = 0; i < n; ++i) {
      const auto [bound, index] = collected(bounds, i);
      const float rank = by_estimate ? bound - lift * bounds.spreads[positions_[i]] : bound;
      if (state.leaders.offer({rank, index})) verify_now(state, bounds, i);
    }
  }

  // Lanes' peaks show only the best few, and a filter may strike those. Until there is a floor, the
  // best are therefore taken a few at a time. Returns the peak of the rest.
  float find_first_leaders(RowState& state, const Bounds& bounds, float peak) {
    if (n_leaders_ <= kLanes && !verifier_.question.selector.filters()) return peak;
    while (!state.leaders.full() && peak >= state.floor) {
      const float cut = std::max(state.floor, reached_by(kLanes, bounds.lane_peaks));
      for (int i = 0, n = collect(state, bounds, cut); i < n; ++i) {
        if (state.leaders.offer(collected(bounds, i))) verify_now(state, bounds, i);
      }
      verifier_.kernels.lane_peaks(bounds.values, bounds.size, bounds.lane_peaks);
      peak = largest(bounds.lane_peaks);
    }
    return peak;
  }

  // Signs pass so many classes that only those which still lead at the run's end are verified.
  void lead_by_best_estimates(RowState& state, const Bounds& bounds) {
    const float lift = bounds.margin * state.query->spread;
    const auto estimate = [&](int i) {
      return bounds.values[positions_[i]] - lift * bounds.spreads[positions_[i]];
    };
    // The first leaders are sought among the highest bounds, and not among all.
    const float least = state.leaders.full()
                            ? state.leaders.floor()
                            : reached_by(std::max(n_leaders_, 8), bounds.lane_peaks);
    int n_offered = 0;
    for (int i = 0, n = collect(state, bounds, std::max(state.floor, least)); i < n; ++i) {
      if (state.leaders.offer({estimate(i), bounds.classes[positions_[i]]})) {
        positions_[n_offered++] = positions_[i];
      }
    }
    int n_leading = 0;
    for (int i = 0; i < n_offered; ++i) {
      positions_[n_leading] = positions_[i];
      n_leading += estimate(n_leading) >= state.leaders.floor();
    }
    for (int i = n_leading, fetched = n_leading - 1; i--;) {
      while (fetched > std::max(i - Verifier::kFetchedAhead, 0))
        verifier_.fetch(collected(bounds, --fetched).index);
      verify_now(state, bounds, i);
    }
  }

  void verify_now(RowState& state, const Bounds& bounds, int i) {
    const auto [bound, index] = collected(bounds, i);
    if (bound < state.floor) return;
    verifier_.verify(state, index);
    bounds.values[positions_[i]] = -INFINITY;
  }

  static constexpr std::size_t kMaxPending = 4096;
};

// The same, but each class that the scan keeps must then pass its residual signs.
class ByResidual : public ByMargin {
 public:
  ByResidual(Verifier& verifier, int n_leaders, int longest_run)
      : ByMargin(verifier, n_leaders, longest_run), entries_(longest_run), rises_(longest_run) {}

  void keep(RowState& state, const Bounds& bounds) {
    if (!(largest(bounds.lane_peaks) >= state.floor)) return;
    if (!state.leaders.full()) lead_by_best_estimates(state, bounds);  // for a first floor
    const Screen& screen = verifier_.screen;
    const int n = collect(state, bounds, state.floor);
    for (int i = 0; i < n; ++i) entries_[i] = screen.entries[bounds.classes[positions_[i]]];
    screen.residual->rise(verifier_.kernels, *state.query, entries_.data(), n, rises_.data());
    verifier_.work.records += n;

    Growing<Pending>& pending = state.pending;
    const float lift = bounds.margin * state.query->spread;
    const float spread = screen.residual->spread_of(*state.query);
    const std::size_t first = pending.size();
    Pending* last = pending.extend(n);
    for (int i = 0; i < n; ++i) {
      const auto [scanned, index] = collected(bounds, i);
      const float bound = scanned - lift * bounds.spreads[positions_[i]] + rises_[i];
      *last = {{bound, index}, bound - spread * screen.residual->doubt(entries_[i])};
      last += bound >= state.floor;
    }
    pending.shorten(last - pending.begin());

    // Those that are likely to raise the floor do so at once.
    const auto is_unlikely = [&](const Pending& one) { return one.estimate < state.floor; };
    const Pending* likely = std::partition(pending.begin() + first, pending.end(), is_unlikely);
    verifier_.verify_last(state, likely - pending.begin(), &Pending::estimate);
    if (pending.size() > kMaxPending) verifier_.settle(state);
  }

 private:
  Scratch<int32_t> entries_;
  Scratch<float> rises_;
};

// The leaders, and no others.
class Shortlist : public KeepRule {
 public:
  using KeepRule::KeepRule;

  void keep(RowState& state, const Bounds& bounds) {
    const int n = collect_leaders(state, bounds, largest(bounds.lane_peaks));
    for (int i = 0; i < n; ++i) state.leaders.offer(collected(bounds, i));
  }

  void finish(RowState& state) {
    for (Candidate leader : state.leaders.unordered()) {
      *state.pending.extend(1) = {{INFINITY, leader.index}, 0};
    }
    verifier_.finish(state);
  }
};

// The leaders within the margin of the last one that is wanted: a close call gets more.
class NearLeaders : public Shortlist {
 public:
  using Shortlist::Shortlist;

  void finish(RowState& state) {
    const Screen& screen = verifier_.screen;
    Collector& collector = verifier_.question.collector;
    const std::vector<Candidate>& leaders = state.leaders.sorted();
    const std::size_t n_wanted = std::min<std::size_t>(collector.most(), leaders.size());
    for (Candidate leader : leaders) {
      if (leader.score < leaders[n_wanted - 1].score - verifier_.margin) break;
      *state.pending.extend(1) = {{INFINITY, leader.index}, 0};
    }
    const bool unopposed = state.pending.size() == 1 && screen.unscreened.empty();
    if (unopposed && !collector.needs_scores()) {
      collector.offer(state.row, leaders[0]);
      state.pending.clear();
    }
    verifier_.finish(state);
  }
};

// The leaders' bounds stand for their scores, so no screened class's weights are read.
class Unverified : public Shortlist {
 public:
  using Shortlist::Shortlist;

  void start(RowState& state) {
    state.leaders.reset(n_leaders_);
    for_unscreened(state, [&](int index) {
      const float score = verifier_.exact_score(state, index) - state.shift;
      verifier_.question.collector.offer(state.row, {score, index});
    });
  }

  void finish(RowState& state) {
    Collector& collector = verifier_.question.collector;
    for (Candidate leader : state.leaders.unordered()) collector.offer(state.row, leader);
    require(state.is_screened && collector.close(state.row, state.shift), kOverflow);
  }
};

}  // namespace manyclass
