// The end of the cascade: candidates are refined, scored exactly, and offered to the collector.
#pragma once

#include "search.h"
#include "stages.h"

namespace manyclass {

// A class that may yet win. Its score is a bound.
struct Pending : Candidate {
  float estimate;  // for the tail
};

// One row on its way through the cascade. Bounds and the floor are scores less the shift.
struct Contest {
  int64_t row;
  const Query* query;
  bool is_screened;  // or else the scan passes it over
  float shift;
  float floor;   // a bound below this cannot enter the answer
  TopK leaders;  // by bound, for the keep rule
  Growing<Pending> pending;
};

class Verifier {
 public:
  Verifier(const Kernels& kernels, const Screen& screen, const Rows& rows, const Question& question,
           Work& work)
      : kernels(kernels),
        screen(screen),
        rows(rows),
        question(question),
        work(work),
        tail(question.collector.tail()),
        perturbs(question.collector.perturbs()) {}

  float exact_score(const Contest& contest, int index) {
    ++work.verified;
    return screen.head.score(kernels, rows, contest.row, index);
  }

  void fetch(int index) const {
    if (!rows.is_sparse()) screen.head.fetch(index);
  }

  void verify(Contest& contest, int index) {
    const float floor = question.collector.offer(contest.row, {exact_score(contest, index), index});
    if (floor > -FLT_MAX) contest.floor = std::max(floor - contest.shift, contest.floor);
  }

  void perturb(const Contest& contest, const int32_t* classes, int n, float* bounds) const {
    if (perturbs) question.collector.perturb(contest.row, contest.shift, classes, n, bounds);
  }

  // Times an entry's spread, this takes its bound at `margin` to its estimate in the tail.
  float to_tail(const Contest& contest, float margin) const {
    return (tail->margin - margin) * contest.query->spread;
  }

  void pass_over(const Contest& contest, float* estimates, int n, float weight = 1) {
    question.collector.pass_over(contest.row, contest.shift, weight, estimates, n);
  }

  // Verifies the pending classes, most promising first, until none can reach the floor.
  void settle(Contest&);
  // Settles and answers. Where the screen has found no answer, every class is verified.
  void finish(Contest&);

  const Kernels& kernels;
  const Screen& screen;
  const Rows& rows;
  const Question& question;
  Work& work;
  const Tail* const tail;
  const bool perturbs;

 private:
  void drop_hopeless(Contest&);
  void refine(Contest&, std::size_t stage);

  std::vector<std::optional<Queries>> queries_;  // one for each refinement, made when first needed
  std::vector<float> dropped_;
};

}  // namespace manyclass
