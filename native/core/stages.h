// A screen's stages. Each bounds scores from a table, and passes on what its keep rule admits.
// Tables hold classes less the mean class, whose score is added back as a row's "shift".
#pragma once

#include <optional>
#include <variant>
#include <vector>

#include "ceilings.h"
#include "encoders.h"
#include "matrices.h"
#include "residual.h"
#include "sieve.h"

namespace manyclass {

// An entry for each bucket: a run of the scan's entries. A bucket is scanned if its bound reaches
// the row's floor. It shares the scan's queries. A row takes first the buckets whose bounds at
// `order_margin` are highest. Without one, it takes a few by their bounds and the rest as they lie.
struct Route {
  InterleavedTable table;
  int bucket_size;
  float margin;
  std::optional<float> order_margin = {};
};

// An entry for each class, in the screen's order. It keeps the `shortlist` best bounds, or else
// all that reach the row's floor. With a shortlist of 0, the bounds are the answer. Where it only
// `ranks`, its bounds cannot be held against a floor, so of the `limit` best it keeps those within
// `margin` of the top. Only older files have a `max_spread`. A row whose spread is past it skips no
// bucket, and but for signs its spread grows by the square of that ratio.
struct Scan {
  const Encoder* encoder;
  InterleavedTable table;
  float margin;
  std::optional<int> shortlist;
  bool ranks = false;
  int limit = 0;
  std::optional<float> max_spread = {};
};

// At margin 1 its bounds are rigorous, so it loses no winner. A class with no entry passes it by.
struct Refine {
  const Encoder* encoder;
  GatheredTable table;
  std::optional<View<const int32_t>> entries = {};  // each class's, or -1; by default its own index
  float margin = 1;

  int entry_of(int index) const {
    return entries ? entries->data[index] : index < table.size ? index : -1;
  }
};

// A table to scan, and the class at each of its entries. A vacant entry has -1, and an offset of
// minus infinity.
struct ClassTable {
  InterleavedTable table;
  View<const int32_t> order;
  const Encoder* encoder = nullptr;  // with rigorous bounds, if it does not share the scan's

  template <class Action>
  void for_each(const Action& action) const {
    for (int at = 0; at < order.shape[0]; ++at) {
      if (order.data[at] >= 0) action(at, order.data[at]);
    }
  }
};

using Stage = std::variant<Route, Scan, const ResidualSigns*, Refine>;

// Stages that fit their head and each other: a sieve or routes with ever smaller buckets, a scan,
// any residual signs, and refinements.
struct Screen {
  Screen(const Head&, View<const float> mean_class, View<const int32_t> order,
         const std::vector<Stage>&, std::optional<ClassTable> added_classes = {},
         const Sieve* = nullptr);

  // Whether its bounds hold against any score. Fitted ones only keep a winner above its rivals.
  bool is_proved() const {
    const auto is_whole = [](const Refine& refine) { return refine.margin >= 1; };
    return routes.empty() && !scan.shortlist && !scan.ranks && scan.margin >= 1 &&
           scan.encoder->is_proved() &&
           std::all_of(refinements.begin(), refinements.end(), is_whole);
  }

  // A query whose bounds could overflow is not to be trusted.
  bool in_range(const Query& query) const {
    return (query.scale + query.norm + query.spread) * reach < 1e36f;
  }

  Head head;
  const float* mean_class;
  const Sieve* sieve;
  std::vector<Route> routes;
  Scan scan;
  const ResidualSigns* residual = nullptr;
  std::vector<int32_t> entries;  // for those: each class's entry in the scan
  std::vector<Refine> refinements;
  ClassTable class_table;  // of the scan's table
  Ceilings ceilings;       // of that table, if it is narrow and its bounds are rigorous
  std::optional<ClassTable> added_classes;  // classes that joined later, which every row scans
  std::vector<int32_t> unscreened;          // classes in neither, which every row verifies
  int n_competing = 0;                      // all classes but the barred
  float reach = 0;
};

}  // namespace manyclass
