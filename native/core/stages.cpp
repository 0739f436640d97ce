#include "stages.h"

namespace manyclass {
namespace {

template <class Kind>
const Kind& stage_at(const std::vector<Stage>& stages, std::size_t at) {
  require(at < stages.size() && std::holds_alternative<Kind>(stages[at]),
          "A screen's stages must be any routes, a scan, and then refinements.");
  return std::get<Kind>(stages[at]);
}

std::vector<Route> routes_of(const std::vector<Stage>& stages) {
  std::vector<Route> routes;
  for (const Stage& stage : stages) {
    if (!std::holds_alternative<Route>(stage)) break;
    routes.push_back(std::get<Route>(stage));
  }
  return routes;
}

void check(const Route& route, const Screen& screen) {
  const int size = route.bucket_size;
  require(size > 0 && size <= screen.scan.table.size && size % kLanes == 0,
          "A bucket's size is out of range.");
  require(
      route.table.width == screen.scan.table.width && !screen.scan.shortlist && !screen.scan.ranks,
      "The route does not suit its scan.");
  route.table.require_entries((screen.n_screened + size - 1) / size);
}

void check(const Scan& scan, const Screen& screen) {
  require(scan.encoder && scan.encoder->fits(screen.head.n_features, scan.table.width),
          "The scan does not match its head.");
  require(scan.shortlist.value_or(0) >= 0, "A shortlist cannot be negative.");
  require(!scan.ranks || scan.margin >= 0, "A ranking's margin cannot be negative.");
  scan.table.require_entries(screen.n_screened);
}

void check(const Refine& refine, const Screen& screen) {
  require(refine.encoder && refine.encoder->fits(screen.head.n_features, refine.table.width) &&
              refine.table.size == screen.n_screened,
          "A refinement does not match its head.");
}

bool is_permutation(const int32_t* order, int n) {
  if (!all_below(order, n, n)) return false;
  std::vector<char> seen(n);
  for (int i = 0; i < n; ++i) seen[order[i]] = 1;
  return std::count(seen.begin(), seen.end(), 1) == n;
}

}  // namespace

Screen::Screen(const Head& head, View<const float> mean_class, View<const int32_t> order,
               const std::vector<Stage>& stages)
    : head(head),
      mean_class(mean_class.shaped(head.n_features)),
      n_screened(order.side(0)),
      order(order.data),
      routes(routes_of(stages)),
      scan(stage_at<Scan>(stages, routes.size())) {
  require(n_screened <= head.n_classes && is_permutation(order.data, n_screened),
          "The screen's order does not match its head.");
  if (scan.shortlist != 0 || n_screened < head.n_classes) head.with_weights();
  for (std::size_t at = routes.size() + 1; at < stages.size(); ++at) {
    refinements.push_back(stage_at<Refine>(stages, at));
  }
  const auto admit = [&](const auto& stage) {
    check(stage, *this);
    reach = std::max(reach, reach_of(choose_kernels(), stage.table));
  };
  for (const Stage& stage : stages) std::visit(admit, stage);
  for (std::size_t at = 1; at < routes.size(); ++at) {
    require(routes[at - 1].bucket_size % (int64_t(routes[at].bucket_size) * kLanes) == 0,
            "A bucket must fill whole lanes of the next route.");
  }
}

}  // namespace manyclass
