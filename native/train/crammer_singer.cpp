// min ½ Σ |w_c|² + Σ cost_i max_c ([c ≠ y_i] + w_c·x_i − w_yi·x_i), through its dual, one row at
// a time (Keerthi, Sundararajan, Chang, Hsieh and Lin, 2008). w_c = Σ α_ic x_i; a row's α sum to
// zero, its own class's is at most its cost, and its rivals' are at most zero.
#include <functional>
#include <numeric>

#include "descent.h"

namespace manyclass {
namespace {

// Returns the level above which `heights` hold `volume`. Sorts them.
double water_level(std::vector<double>& heights, double volume) {
  std::sort(heights.begin(), heights.end(), std::greater<>());
  double total = heights[0] - volume;
  std::size_t n = 1;
  for (; n < heights.size() && total < n * heights[n]; ++n) total += heights[n];
  return total / n;
}

}  // namespace

double descend(WorkingSet& set, const Rivals& rivals, const float* costs, float* alpha,
               float* scorers, double gap, int max_epochs) {
  const auto scorer = [&](int index) { return scorers + std::ptrdiff_t(index) * set.width; };
  std::vector<MeanPart> parts(rivals.n_classes);
  const auto move = [&](int64_t i, int64_t entry, double change) {
    set.add(i, change, scorer(rivals.classes[entry]));
    parts[rivals.classes[entry]].sum += change * set.along[i];
  };
  for (int c = 0; c < rivals.n_classes; ++c) {
    parts[c] = {set.product(scorer(c), set.mean.data()), 0};
    std::fill_n(scorer(c), set.width, 0.f);
  }
  for (int64_t i = 0; i < set.size; ++i) {
    for (int64_t entry = rivals.starts[i]; entry < rivals.starts[i + 1]; ++entry) {
      if (alpha[entry] != 0) move(i, entry, alpha[entry]);
    }
  }

  std::vector<int64_t> order(set.size);
  std::iota(order.begin(), order.end(), 0);
  std::vector<double> heights, sorted;
  double found = INFINITY;
  for (int epoch = 0; epoch < max_epochs && found > gap; ++epoch) {
    found = 0;
    for (MeanPart& part : parts) {
      part.catch_up(set.pull);
      found += std::pow(part.lag(set.pull), 2) / 2;
    }
    set.shuffle(order);
    for (int64_t i : order) {
      // With α at its upper limits, the cost is shared out among the classes that score highest.
      const int64_t target = rivals.starts[i], end = rivals.starts[i + 1];
      const auto limit = [&](int64_t entry) { return entry == target ? costs[i] : 0.0; };
      const double q = set.curvature[i];
      double highest = -INFINITY;
      heights.clear();
      for (int64_t entry = target; entry < end; ++entry) {
        const int c = rivals.classes[entry];
        const double lag = parts[c].lag(set.pull) * set.along[i];
        const double score = set.dot(i, scorer(c)) + lag + (entry != target);
        highest = std::max(highest, score);
        found -= (limit(entry) - alpha[entry]) * score;
        heights.push_back(score / q + limit(entry) - alpha[entry]);
      }
      found += costs[i] * highest;
      const double level = water_level(sorted = heights, costs[i]);
      for (int64_t entry = target; entry < end; ++entry) {
        const float next = limit(entry) - std::max(0.0, heights[entry - target] - level);
        if (std::abs(next - alpha[entry]) < 1e-12 * costs[i]) continue;
        move(i, entry, double(next) - alpha[entry]);
        alpha[entry] = next;
      }
    }
  }

  double dual = 0;
  for (int64_t i = 0; i < set.size; ++i) dual += alpha[rivals.starts[i]];
  for (int c = 0; c < rivals.n_classes; ++c) {
    dual -= set.product(scorer(c), scorer(c)) / 2;
    set.add_mean(parts[c].lag(set.pull), scorer(c));
  }
  return dual;
}

}  // namespace manyclass
