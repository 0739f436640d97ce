// What every search has in common: rows and a question go in, and the collector holds the answers.
#pragma once

#include "collectors.h"
#include "rows.h"
#include "selectors.h"

namespace manyclass {

constexpr char kOverflow[] = "The scores overflow float32: scale X or the weights down.";

inline int32_t itself(int index) { return index; }

struct Question {
  Collector& collector;
  const Selector* selector = kAllClasses;
  // Threads can share a lone row: each asks for one part of a scan of all classes.
  int part = 0, n_parts = 1;

  bool has_run(int run) const { return run % n_parts == part; }

  bool admits(int64_t row, int32_t index) const {
    return !selector || selector->admits(row, index);
  }

  // Lowers to minus infinity, where padding already is, the scores of classes that may not compete.
  template <class ClassAt>
  void strike_out(int64_t row, float* scores, int n, const ClassAt& class_at) const {
    for (int i = 0; selector && i < n; ++i) {
      if (scores[i] > -INFINITY && !selector->admits(row, class_at(i))) scores[i] = -INFINITY;
    }
  }
};

// What a search did, for the tuner's prices.
struct Work {
  int64_t visits = 0, scanned = 0, collected = 0, refined = 0, verified = 0;
};

// A search keeps no state between calls, so threads may share one.
class Search {
 public:
  Search(int n_classes, int n_features) : n_classes(n_classes), n_features(n_features) {}
  virtual ~Search() = default;

  Work answer(const Rows& rows, const Question& question) const {
    check(rows);
    require(question.collector.most() <= n_classes, "There are too few classes for this question.");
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
    question.strike_out(row, scores, n, itself);
    float lane_peaks[kLanes];
    kernels.lane_peaks(scores, n, lane_peaks);
    const float cut = reached_by(collector.most(), lane_peaks);
    const int count = kernels.collect(scores, n, cut, positions);
    collector.open(row, 1);
    float floor = -FLT_MAX;
    for (const int32_t* at = positions; at < positions + count; ++at) {
      if (scores[*at] >= floor) floor = collector.offer(row, {scores[*at], *at});
    }
    require(collector.close(row, 0), kOverflow);
  }

 private:
  virtual bool takes(const Rows&) const = 0;
  virtual Work run(const Rows&, const Question&) const = 0;
};

}  // namespace manyclass
