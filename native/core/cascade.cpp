#include "cascade.h"

#include "flat_walk.h"
#include "routed_walk.h"
#include "sieved_walk.h"

namespace manyclass {
namespace {

template <class Rule>
void scan_added_classes(Verifier& verifier, const Rows& block, const std::vector<RowState*>& states,
                        int n_leaders) {
  const Screen& screen = verifier.screen;
  const ClassTable& class_table = *screen.added_classes;
  const FlatWalk walk(verifier, class_table);
  Scanner<Rule> scanner(verifier, class_table, n_leaders, walk.run());
  if (!class_table.encoder) return walk.lead(scanner, states);
  if (block.is_sparse()) {  // which a balancer cannot encode
    for (RowState* state : states)
      class_table.for_each([&](int, int index) { verifier.verify(*state, index); });
    return;
  }
  Queries queries(verifier.kernels, *class_table.encoder, class_table.table.width, block.size);
  queries.encode(block);
  std::vector<const Query*> shared;
  for (RowState* state : states) {
    shared.push_back(std::exchange(state->query, &queries[state->slot]));
    require(screen.in_range(*state->query), kOverflow);
  }
  walk.lead(scanner, states);
  for (std::size_t i = 0; i < states.size(); ++i) states[i]->query = shared[i];
}

template <class Walk, class Rule>
void run_blocks(Verifier& verifier) {
  const Screen& screen = verifier.screen;
  const Rows& rows = verifier.rows;
  Collector& collector = verifier.question.collector;
  const int n_leaders = std::clamp(screen.scan.shortlist.value_or(screen.scan.limit),
                                   collector.fewest(), screen.head.n_classes);

  Walk walk(verifier, screen.class_table);
  const int block_rows = std::min<int64_t>(rows.size, walk.block_rows());
  Scanner<Rule> scanner(verifier, screen.class_table, n_leaders, walk.run());
  Queries queries(verifier.kernels, *screen.scan.encoder, screen.scan.table.width, block_rows);
  std::vector<RowState> states(block_rows);
  std::vector<RowState*> screened;
  const bool is_proved = screen.is_proved();
  for (int64_t first = 0; first < rows.size; first += block_rows) {
    const Rows block = rows.slice(first, block_rows);
    queries.encode(block);
    collector.open(first, block.size);
    screened.clear();
    for (int slot = 0; slot < block.size; ++slot) {
      RowState& state = states[slot];
      state.row = first + slot;
      state.slot = slot;
      state.query = &queries[slot];
      const float ratio = queries[slot].spread / screen.scan.max_spread.value_or(INFINITY);
      state.is_unlike = ratio > 1;
      if (state.is_unlike && !traits(screen.scan.table).has_signs)
        queries[slot].spread *= ratio * ratio;
      state.shift = block.dot(verifier.kernels, slot, screen.mean_class);
      state.is_screened = screen.in_range(queries[slot]) && std::isfinite(state.shift);
      const bool may_prune = state.is_screened && is_proved;
      state.floor = state.negligible =
          std::max(may_prune ? collector.least(state.row) - state.shift : -FLT_MAX, -FLT_MAX);
      if (verifier.tail)
        collector.expect_error(state.row, verifier.tail->deviation * queries[slot].spread);
      scanner.rule.start(state);
      if (state.is_screened) screened.push_back(&state);
    }
    walk.lead(scanner, screened);
    if (screen.added_classes) scan_added_classes<Rule>(verifier, block, screened, n_leaders);
    walk.follow(scanner);
    for (int slot = 0; slot < block.size; ++slot) scanner.rule.finish(states[slot]);
  }
}

}  // namespace

Work Cascade::run(const Rows& rows, const Question& question) const {
  const bool is_routed = !screen.routes.empty() && (!question.margins || question.margins->route);
  const bool has_tail = question.collector.tail(), perturbs = question.collector.perturbs();
  require(!has_tail || !(screen.scan.shortlist || screen.scan.ranks),
          "Only the margin rule accounts for every class.");
  require(!perturbs || (!is_routed && !screen.scan.ranks && screen.scan.shortlist != 0),
          "A draw needs every class's own bound, and exact scores.");
  require(
      !question.selector.filters() || !(is_routed || screen.scan.shortlist || screen.scan.ranks),
      "A filter needs every class's own bound.");
  require(!question.selector.filters() || !has_tail, "A tail cannot be filtered.");
  Work work;
  Verifier verifier(kernels, screen, rows, question, work);
  const bool uses_residual = screen.residual && !has_tail;  // which counts by the scan's estimates
  // A sieve gives no estimate of what it drops, and knows nothing of a draw's noise.
  if (screen.sieve && !question.margins && !perturbs &&
      (!has_tail || question.collector.neglects())) {
    (uses_residual ? run_blocks<SievedWalk, ByResidual>
                   : run_blocks<SievedWalk, ByMargin>)(verifier);
  } else if (uses_residual) {
    run_blocks<FlatWalk, ByResidual>(verifier);
  } else if (is_routed) {
    run_blocks<RoutedWalk, ByMargin>(verifier);
  } else if (!screen.scan.shortlist) {
    (screen.scan.ranks ? run_blocks<FlatWalk, NearLeaders>
                       : run_blocks<FlatWalk, ByMargin>)(verifier);
  } else if (*screen.scan.shortlist) {
    run_blocks<FlatWalk, Shortlist>(verifier);
  } else {
    run_blocks<FlatWalk, Unverified>(verifier);
  }
  return work;
}

void Cascade::estimate(const Rows& rows, float margin, View<float, 2> estimates) const {
  check(rows);
  float* out = estimates.shaped(rows.size, n_classes);
  const Table& table = screen.scan.table;
  Queries queries(kernels, *screen.scan.encoder, table.width, kTileRows);
  const Scratch<float> bounds(std::size_t(std::min<int64_t>(kTileRows, rows.size)) * table.size);
  for (int64_t first = 0; first < rows.size; first += kTileRows) {
    const Rows block = rows.slice(first, kTileRows);
    queries.encode(block);
    const Query* tile[kTileRows];
    for (int r = 0; r < block.size; ++r) tile[r] = &queries[r];
    float lane_peaks[kTileRows * kLanes];
    kernels.scan(table, 0, table.size, 0, tile, block.size, margin, bounds.data(), lane_peaks);
    for (std::ptrdiff_t r = 0; r < block.size; ++r, out += n_classes) {
      const float shift = block.dot(kernels, r, screen.mean_class);
      const float* of_row = &bounds[r * table.size];
      const auto score = [&](int index) {
        out[index] = screen.head.score(kernels, block, r, index);
      };
      if (screen.n_competing < n_classes) std::fill_n(out, n_classes, -INFINITY);
      screen.class_table.for_each([&](int at, int index) { out[index] = of_row[at] + shift; });
      if (screen.added_classes)
        screen.added_classes->for_each([&](int, int index) { score(index); });
      for (int index : screen.unscreened) score(index);
    }
  }
}

void Cascade::encode(const Rows& rows, View<float, 2> rounded, View<float> spreads) const {
  check(rows);
  const int width = screen.scan.table.width;
  float *out = rounded.shaped(rows.size, width), *spread = spreads.shaped(rows.size);
  Queries queries(kernels, *screen.scan.encoder, width, rounded.side(0));
  queries.encode(rows);
  for (int row = 0; row < rows.size; ++row) {
    const Query& query = queries[row];
    const int n_signs = screen.scan.encoder->n_signs();
    for (int j = 0; j < width; ++j)
      *out++ = query.codes[j] * (j < n_signs ? query.sign_scale : query.scale);
    spread[row] = query.spread;
  }
}

}  // namespace manyclass
