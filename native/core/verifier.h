// The end of the cascade: candidates are refined, scored exactly, and offered to the collector.
#pragma once

#include "search.h"
#include "stages.h"

namespace manyclass {

// A class that may yet win. Its score is a bound.
struct Pending : Candidate {
  float estimate;  // for the tail, and to tell the likeliest
};

// One row on its way through the cascade. Bounds and the floor are scores less the shift.
struct RowState {
  int64_t row;
  int slot;  // in its block
  const Query* query;
  bool is_unlike;    // the rows that the margins were fitted to
  bool is_screened;  // or else the scan passes it over
  float shift;
  float floor;       // a bound below this cannot enter the answer
  float negligible;  // and one below this need not even be passed over
  TopK leaders;      // by bound, for the keep rule
  Growing<Pending> pending;
  std::vector<int32_t> scouted;  // sorted classes that were verified before their turn came
};

class Verifier {
 public:
  static constexpr int kFetchedAhead = 6;  // classes whose weights are on their way

  Verifier(const Kernels& kernels, const Screen& screen, const Rows& rows, const Question& question,
           Work& work)
      : kernels(kernels),
        screen(screen),
        rows(rows),
        question(question),
        work(work),
        margin(question.margins ? question.margins->scan : screen.scan.margin),
        tail(question.collector.tail()),
        perturbs(question.collector.perturbs()) {}

  float margin_of(const Route& route) const {
    return question.margins ? *question.margins->route : route.margin;
  }

  float exact_score(const RowState& state, int index) {
    ++work.verified;
    return screen.head.score(kernels, rows, state.row, index);
  }

  void fetch(int index) const {
    if (!rows.is_sparse()) screen.head.fetch(index);
  }

  void verify(RowState& state, int index) {
    if (std::binary_search(state.scouted.begin(), state.scouted.end(), index)) return;
    if (!question.selector.admits(state.row, index)) return;
    const float floor = question.collector.offer(state.row, {exact_score(state, index), index});
    const float negligible = tail ? question.collector.negligible(state.row) : floor;
    if (floor > -FLT_MAX) state.floor = std::max(floor - state.shift, state.floor);
    if (negligible > -FLT_MAX) {
      state.negligible = std::max(negligible - state.shift, state.negligible);
    }
  }

  void perturb(const RowState& state, const int32_t* classes, int n, float* bounds) const {
    if (perturbs) question.collector.perturb(state.row, state.shift, classes, n, bounds);
  }

  // Times an entry's spread, this takes its bound at `margin` to its estimate in the tail.
  float to_tail(const RowState& state, float margin) const {
    return (tail->margin - margin) * state.query->spread;
  }

  void pass_over(const RowState& state, float* estimates, int n, float weight = 1) {
    question.collector.pass_over(state.row, state.shift, weight, estimates, n);
  }

  // Verifies the pending classes, most promising first, until none can reach the floor.
  void settle(RowState&);
  // Verifies those from `first` on, by their estimates, until one's `worth` is under the floor.
  void verify_last(RowState&, std::size_t first, float Pending::*worth);
  // Settles and answers. Where the screen has found no answer, every class is verified.
  void finish(RowState&);

  const Kernels& kernels;
  const Screen& screen;
  const Rows& rows;
  const Question& question;
  Work& work;
  const float margin;  // of the scan
  const Tail* const tail;
  const bool perturbs;

 private:
  void drop_hopeless(RowState&);
  void refine(RowState&, std::size_t stage);
  void refine(RowState&, const Refine&, const Query&, std::size_t first, std::size_t end);
  void raise_floor(RowState&, const Refine&, const Query&);

  std::vector<std::optional<Queries>> queries_;  // one for each refinement, made when first needed
  std::vector<float> dropped_;
};

}  // namespace manyclass
