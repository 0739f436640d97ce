// Which runs of the table each row of a block visits. Rows share passes over the table, but each
// meets its classes in an order that no other row affects, so no answer depends on its batch.
// A walk leads with the runs that give rows a floor, and follows with any others.
#pragma once

#include <utility>

#include "scanner.h"

namespace manyclass {

// All of it, a segment at a time, but for any whose ceiling is too low for the row.
class FlatWalk {
 public:
  int block_rows() const { return 96; }

  FlatWalk(Verifier& verifier, const ClassTable& class_table)
      : question_(verifier.question),
        table_(class_table.table),
        ceilings_(verifier.screen.ceilings),
        has_ceilings_(&class_table == &verifier.screen.class_table && !ceilings_.empty() &&
                      verifier.margin == 1 && !verifier.perturbs),
        run_(std::min(table_.size,
                      has_ceilings_ ? Ceilings::kRun
                                    : std::max(1, kSegmentBytes / table_.entry_bytes / 64) * 64)) {}

  int run() const { return run_; }

  template <class Scanner>
  void lead(Scanner& scanner, const std::vector<RowState*>& rows) const {
    for (int first = 0; first < table_.size; first += run_) {
      if (!question_.has_run(first / run_)) continue;
      const int next = std::min<int64_t>(first + int64_t(run_) * question_.n_parts, table_.size);
      RowState* tile[kTileRows];
      int n = 0;
      for (RowState* const& row : rows) {
        if (!has_ceilings_ || !(ceilings_.of(first, *row->query) < row->negligible))
          tile[n++] = row;
        if (n == kTileRows || (n && &row == &rows.back())) {
          scanner.scan(first, next, tile, std::exchange(n, 0));
        }
      }
    }
  }

  template <class Scanner>
  void follow(Scanner&) const {}

 private:
  static constexpr int kSegmentBytes = 192 * 1024;  // to stay in the second-level cache

  const Question& question_;
  const Table& table_;
  const Ceilings& ceilings_;
  const bool has_ceilings_;
  const int run_;
};

}  // namespace manyclass
