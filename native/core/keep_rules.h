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
};

class KeepRule {
 public:
  KeepRule(Verifier& verifier, int n_leaders, int longest_run)
      : verifier_(verifier), n_leaders_(n_leaders), positions_(longest_run) {}

  void start(Contest& contest) {
    contest.leaders.reset(n_leaders_);
    for_unscreened(contest, [&](int index) { verifier_.verify(contest, index); });
  }

 protected:
  template <class Action>
  void for_unscreened(const Contest& contest, const Action& action) const {
    if (!contest.is_screened) return;
    for (int index : verifier_.screen.unscreened) {
      if (verifier_.question.admits(contest.row, index)) action(index);
    }
  }

  int collect(const Bounds& bounds, float floor) {
    const int n = verifier_.kernels.collect(bounds.values, bounds.size, floor, positions_.data());
    verifier_.work.collected += n;
    return n;
  }

  Candidate collected(const Bounds& bounds, int i) const {
    return {bounds.values[positions_[i]], bounds.classes[positions_[i]]};
  }

  // Collects the bounds that may join the leaders.
  int collect_leaders(const Contest& contest, const Bounds& bounds, float peak) {
    if (!(peak >= contest.leaders.floor())) return 0;
    return collect(bounds,
                   std::max(contest.leaders.floor(), reached_by(n_leaders_, bounds.lane_peaks)));
  }

  Verifier& verifier_;
  const int n_leaders_;
  Scratch<int32_t> positions_;
};

// Every class whose bound reaches the floor. Leaders are verified at once, to raise it early.
class ByMargin : public KeepRule {
 public:
  using KeepRule::KeepRule;

  void keep(Contest& contest, const Bounds& bounds) {
    const float peak = largest(bounds.lane_peaks);
    if (peak >= contest.floor) keep_reaching(contest, bounds, peak);
    if (verifier_.tail) {
      verifier_.kernels.add_scaled(bounds.spreads, to_tail(contest), bounds.size, bounds.values);
      verifier_.pass_over(contest, bounds.values, bounds.size);
    }
  }

  void finish(Contest& contest) { verifier_.finish(contest); }

 private:
  // What is kept is struck from the bounds.
  void keep_reaching(Contest& contest, const Bounds& bounds, float peak) {
    // Where no code is fine, bounds are so loose that the highest is seldom the best class's.
    const Scan& scan = verifier_.screen.scan;
    const bool by_estimate = scan.table.packed == scan.table.width;
    const float lift = by_estimate ? scan.margin * contest.query->spread : 0;
    const int n_leading =
        by_estimate ? collect(bounds, contest.floor) : collect_leaders(contest, bounds, peak);
    for (int i = 0; i < n_leading; ++i) {
      const auto [bound, index] = collected(bounds, i);
      const float rank = by_estimate ? bound - lift * bounds.spreads[positions_[i]] : bound;
      if (!contest.leaders.offer({rank, index}) || bound < contest.floor) continue;
      verifier_.verify(contest, index);
      bounds.values[positions_[i]] = -INFINITY;
    }
    const int n = collect(bounds, contest.floor);
    Pending* pending = contest.pending.extend(n);
    for (int i = 0; i < n; ++i) pending[i] = {collected(bounds, i), 0};
    for (int i = 0; verifier_.tail && i < n; ++i) {
      pending[i].estimate = pending[i].score + to_tail(contest) * bounds.spreads[positions_[i]];
      bounds.values[positions_[i]] = -INFINITY;
    }
    if (contest.pending.size() > kMaxPending) verifier_.settle(contest);
  }

  float to_tail(const Contest& contest) const {
    return verifier_.to_tail(contest, verifier_.screen.scan.margin);
  }

  static constexpr std::size_t kMaxPending = 4096;
};

// The leaders, and no others.
class Shortlist : public KeepRule {
 public:
  using KeepRule::KeepRule;

  void keep(Contest& contest, const Bounds& bounds) {
    const int n = collect_leaders(contest, bounds, largest(bounds.lane_peaks));
    for (int i = 0; i < n; ++i) contest.leaders.offer(collected(bounds, i));
  }

  void finish(Contest& contest) {
    for (Candidate leader : contest.leaders.unordered()) {
      *contest.pending.extend(1) = {{INFINITY, leader.index}, 0};
    }
    verifier_.finish(contest);
  }
};

// The leaders within the margin of the last one that is wanted: a close call gets more.
class NearLeaders : public Shortlist {
 public:
  using Shortlist::Shortlist;

  void finish(Contest& contest) {
    const Screen& screen = verifier_.screen;
    Collector& collector = verifier_.question.collector;
    const std::vector<Candidate>& leaders = contest.leaders.sorted();
    const std::size_t n_wanted = std::min<std::size_t>(collector.most(), leaders.size());
    for (Candidate leader : leaders) {
      if (leader.score < leaders[n_wanted - 1].score - screen.scan.margin) break;
      *contest.pending.extend(1) = {{INFINITY, leader.index}, 0};
    }
    const bool unopposed = contest.pending.size() == 1 && screen.unscreened.empty();
    if (unopposed && !collector.needs_scores()) {
      collector.offer(contest.row, leaders[0]);
      contest.pending.clear();
    }
    verifier_.finish(contest);
  }
};

// The leaders' bounds stand for their scores, so no screened class's weights are read.
class Unverified : public Shortlist {
 public:
  using Shortlist::Shortlist;

  void start(Contest& contest) {
    contest.leaders.reset(n_leaders_);
    for_unscreened(contest, [&](int index) {
      const float score = verifier_.exact_score(contest, index) - contest.shift;
      verifier_.question.collector.offer(contest.row, {score, index});
    });
  }

  void finish(Contest& contest) {
    Collector& collector = verifier_.question.collector;
    for (Candidate leader : contest.leaders.unordered()) collector.offer(contest.row, leader);
    require(contest.is_screened && collector.close(contest.row, contest.shift), kOverflow);
  }
};

}  // namespace manyclass
