#include "verifier.h"

namespace manyclass {
namespace {

constexpr std::size_t kWorthRefining = 4, kPrefetchAhead = 8, kLikeliest = 8;

// The first few classes often end the search, so it fetches further ahead only as it goes on.
std::size_t looking_ahead(std::size_t n_verified) {
  return std::min<std::size_t>(2 + n_verified / 2, Verifier::kFetchedAhead);
}

constexpr auto by_estimate = [](const Pending& a, const Pending& b) {
  return Better{}({b.estimate, b.index}, {a.estimate, a.index});
};

}  // namespace

void Verifier::drop_hopeless(RowState& state) {
  if (tail) {
    dropped_.clear();
    for (const Pending& candidate : state.pending) {
      if (!(candidate.score >= state.floor)) dropped_.push_back(candidate.estimate);
    }
    pass_over(state, dropped_.data(), dropped_.size());
  }
  std::size_t kept = 0;
  for (const Pending candidate : state.pending) {
    state.pending[kept] = candidate;
    kept += candidate.score >= state.floor;
  }
  state.pending.shorten(kept);
}

void Verifier::settle(RowState& state) {
  Growing<Pending>& pending = state.pending;
  drop_hopeless(state);
  for (std::size_t stage = 0; stage < screen.refinements.size(); ++stage) {
    if (pending.size() >= kWorthRefining && !rows.is_sparse()) refine(state, stage);
  }
  const auto worse = [](Candidate a, Candidate b) { return Better{}(b, a); };
  std::make_heap(pending.begin(), pending.end(), worse);
  // Those that have left the heap lie behind it, best last, while their weights are fetched.
  std::size_t n_heaped = pending.size();
  for (std::size_t n_verified = 0; !pending.empty(); ++n_verified) {
    const std::size_t ahead = looking_ahead(n_verified);
    while (n_heaped && pending.size() - n_heaped < ahead && pending[0].score >= state.floor) {
      if (n_verified || n_heaped < pending.size()) fetch(pending[0].index);
      std::pop_heap(pending.begin(), pending.begin() + n_heaped--, worse);
    }
    const Pending next = pending.end()[-1];
    if (n_heaped == pending.size() || !(next.score >= state.floor)) break;
    pending.shorten(pending.size() - 1);
    verify(state, next.index);
  }
  drop_hopeless(state);
}

void Verifier::finish(RowState& state) {
  settle(state);
  state.scouted.clear();
  if (state.is_screened && question.collector.close(state.row, 0)) return;
  for (int index = 0; index < screen.head.n_classes; ++index) verify(state, index);
  require(question.collector.close(state.row, 0), kOverflow);
}

void Verifier::refine(RowState& state, std::size_t stage) {
  const Refine& refinement = screen.refinements[stage];
  queries_.resize(screen.refinements.size());
  std::optional<Queries>& queries = queries_[stage];
  if (!queries) queries.emplace(kernels, *refinement.encoder, refinement.table.width, 1);
  queries->encode(rows.slice(state.row, 1));
  Query query = (*queries)[0];
  if (!screen.in_range(query)) return;
  query.spread *= refinement.margin;

  if (traits(screen.scan.table).has_signs) raise_floor(state, refinement, query);
  refine(state, refinement, query, 0, state.pending.size());
  drop_hopeless(state);
}

// Signs' estimates are so rough that the leaders are often not the best. Until those are known,
// several times too many classes reach the floor.
void Verifier::raise_floor(RowState& state, const Refine& refinement, const Query& query) {
  Growing<Pending>& pending = state.pending;
  const std::size_t k = question.collector.most(), n = kLikeliest + k + pending.size() / 32;
  if (pending.size() < 3 * n) return;
  const std::size_t first = pending.size() - n;
  std::nth_element(pending.begin(), &pending[first], pending.end(), by_estimate);
  refine(state, refinement, query, first, pending.size());
  verify_last(state, first, &Pending::score);
  drop_hopeless(state);
}

void Verifier::verify_last(RowState& state, std::size_t first, float Pending::*worth) {
  Growing<Pending>& pending = state.pending;
  std::sort(pending.begin() + first, pending.end(), by_estimate);
  std::size_t fetched = pending.size() - 1, n_verified = 0;
  while (pending.size() > first && pending.end()[-1].*worth >= state.floor) {
    while (fetched > first && pending.size() - fetched < looking_ahead(n_verified))
      fetch(pending[--fetched].index);
    verify(state, pending.end()[-1].index);
    pending.shorten(pending.size() - 1), ++n_verified;
  }
}

void Verifier::refine(RowState& state, const Refine& refinement, const Query& query,
                      std::size_t first, std::size_t end) {
  const Table& table = refinement.table;
  Growing<Pending>& pending = state.pending;
  const auto fetch_entry = [&](std::size_t i) {
    if (i >= end) return;
    const std::ptrdiff_t entry = std::max(refinement.entry_of(pending[i].index), 0);
    prefetch(table.codes + entry * table.width, table.width);
    for (const float* column : {table.scale, table.offset, table.spread}) prefetch(column + entry);
  };
  for (std::size_t i = 0; i < kPrefetchAhead; ++i) fetch_entry(first + i);
  for (std::size_t i = first; i < end; ++i) {
    fetch_entry(i + kPrefetchAhead);
    const int entry = refinement.entry_of(pending[i].index);
    if (entry < 0) continue;
    float bound = kernels.refine(table, entry, query);
    perturb(state, &pending[i].index, 1, &bound);
    pending[i].score = std::min(pending[i].score, bound);
    pending[i].estimate = bound - table.spread[entry] * query.spread;
  }
  work.refined += end - first;
}

}  // namespace manyclass
