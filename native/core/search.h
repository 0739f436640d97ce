// What every search has in common: rows and a question go in, and the collector holds the answers.
#pragma once

#include <optional>

#include "collectors.h"
#include "rows.h"
#include "selectors.h"

namespace manyclass {

constexpr char kOverflow[] = "The scores overflow float32: scale X or the weights down.";

// Other margins than a screen's own. Without one for the routes, every bucket is scanned.
struct Margins {
  float scan;
  std::optional<float> route;
};

struct Question {
  Collector& collector;
  std::optional<Margins> margins = {};
  Selector selector = {};
  // Threads can share a lone row: each asks for one part of a scan of all classes.
  int part = 0, n_parts = 1;

  bool has_run(int run) const { return run % n_parts == part; }

  // Offers a class if it competes. Returns the row's floor, which was `floor` before.
  float offer(int64_t row, Candidate candidate, float floor) const {
    const bool enters = candidate.score >= floor && selector.admits(row, candidate.index);
    return enters ? collector.offer(row, candidate) : floor;
  }

  // A value that a row's last wanted score reaches, given the peaks of its scores' lanes.
  float reached(float* lane_peaks) const {
    return selector.filters() ? -FLT_MAX : reached_by(collector.most(), lane_peaks);
  }
};

// What a search did, for the tuner's prices.
struct Work {
  int64_t visits = 0, scanned = 0, collected = 0, refined = 0, verified = 0;
  int64_t planes = 0, records = 0;  // that a sieve read
};

// A search keeps no state between calls, so threads may share one.
class Search {
 public:
  Search(int n_classes, int n_features) : n_classes(n_classes), n_features(n_features) {}
  virtual ~Search() = default;

  Work answer(const Rows& rows, const Question& question) const {
    check(rows);
    require(question.collector.most() <= n_classes, "There are too few classes for this question.");
    question.selector.check(rows.size);
    require(!question.selector.listed || takes_lists(), "This search takes no lists of classes.");
    require(question.part >= 0 && question.part < question.n_parts, "A part is out of range.");
    return run(rows, question);
  }

  void check(const Rows& rows) const {
    require(rows.size > 0, "X has no rows.");
    rows.require_features(n_features);
    require(takes(rows), "These weights are not laid out for this kind of rows.");
  }

  const Kernels& kernels = choose_kernels();
  const int n_classes, n_features;

 protected:
  // Answers one row from all of its scores, in whole lanes. `positions` is as long, and is scratch.
  void answer_from(const Question& question, int64_t row, float* scores, int n,
                   int32_t* positions) const {
    Collector& collector = question.collector;
    float lane_peaks[kLanes];
    kernels.lane_peaks(scores, n, lane_peaks);
    const int count = kernels.collect(scores, n, question.reached(lane_peaks), positions);
    collector.open(row, 1);
    float floor = -FLT_MAX;
    for (const int32_t* at = positions; at < positions + count; ++at) {
      floor = question.offer(row, {scores[*at], *at}, floor);
    }
    require(collector.close(row, 0), kOverflow);
  }

  // Answers one row from its list. `score` is also told which class comes soon, to fetch it ahead.
  template <class Score>
  void answer_listed(const Question& question, int64_t row, const Score& score) const {
    const auto [list, size] = question.selector.listed->of(row);
    require(all_below(list, size[0], n_classes), "A class is out of range.");
    question.collector.open(row, 1);
    float floor = -FLT_MAX;
    for (int64_t i = 0; i < size[0]; ++i) {
      const float found = score(list[i], list[std::min(i + 2, size[0] - 1)]);
      floor = question.offer(row, {found, list[i]}, floor);
    }
    require(question.collector.close(row, 0), kOverflow);
  }

 private:
  virtual bool takes(const Rows&) const = 0;
  virtual bool takes_lists() const { return false; }
  virtual Work run(const Rows&, const Question&) const = 0;
};

}  // namespace manyclass
