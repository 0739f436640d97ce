// A screen's stages. Each bounds scores from a table, and passes on what its keep rule admits.
// Tables hold classes less the mean class, whose score is added back as a row's "shift".
#pragma once

#include <optional>
#include <variant>
#include <vector>

#include "encoders.h"
#include "matrices.h"

namespace manyclass {

// An entry for each bucket: a run of the scan's entries. A bucket is scanned if its bound reaches
// the row's floor. It shares the scan's queries.
struct Route {
  InterleavedTable table;
  int bucket_size;
  float margin;
};

// An entry for each class, in the screen's order. It keeps the `shortlist` best bounds, or else
// all that reach the row's floor. With a shortlist of 0, the bounds are the answer. Where it only
// `ranks`, its bounds cannot be held against a floor, so of the `limit` best it keeps those within
// `margin` of the top.
struct Scan {
  const Encoder* encoder;
  InterleavedTable table;
  float margin;
  std::optional<int> shortlist;
  bool ranks = false;
  int limit = 0;
};

// An entry for each class, in the head's order. Its bounds are rigorous, so it loses no winner.
struct Refine {
  const Encoder* encoder;
  GatheredTable table;
};

using Stage = std::variant<Route, Scan, Refine>;

// Stages that fit their head and each other: routes with ever smaller buckets, a scan, and
// refinements.
struct Screen {
  Screen(const Head&, View<const float> mean_class, View<const int32_t> order,
         const std::vector<Stage>&);

  // A query whose bounds could overflow is not to be trusted.
  bool in_range(const Query& query) const {
    return (query.scale + query.norm + query.spread) * reach < 1e36f;
  }

  Head head;
  const float* mean_class;
  int n_screened;        // any later classes were added afterwards, and are always verified
  const int32_t* order;  // the class at each of the scan's entries
  std::vector<Route> routes;
  Scan scan;
  std::vector<Refine> refinements;
  float reach = 0;
};

}  // namespace manyclass
