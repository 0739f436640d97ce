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

int signs_in(const Table& table) { return traits(table).has_signs ? table.packed : 0; }

bool suits(const Encoder* encoder, const Table& table, const Head& head) {
  return encoder && encoder->fits(head.n_features, table.width) &&
         encoder->n_signs() == signs_in(table);
}

void check(const Route& route, const Screen& screen) {
  const int size = route.bucket_size;
  require(size > 0 && size <= screen.scan.table.size && size % kLanes == 0,
          "A bucket's size is out of range.");
  require(route.table.width == screen.scan.table.width &&
              signs_in(route.table) == signs_in(screen.scan.table) && !screen.scan.shortlist &&
              !screen.scan.ranks,
          "The route does not suit its scan.");
  route.table.require_entries((screen.class_table.order.side(0) + size - 1) / size);
}

void check(const Scan& scan, const Screen& screen) {
  require(suits(scan.encoder, scan.table, screen.head), "The scan does not match its head.");
  require(scan.shortlist.value_or(0) >= 0, "A shortlist cannot be negative.");
  require(!scan.ranks || scan.margin >= 0, "A ranking's margin cannot be negative.");
}

void check(const Refine& refine, const Screen& screen) {
  require(suits(refine.encoder, refine.table, screen.head),
          "A refinement does not match its head.");
  if (!refine.entries) return;
  const int32_t* entries = refine.entries->shaped(screen.head.n_classes);
  require(std::all_of(entries, entries + screen.head.n_classes,
                      [&](int32_t entry) { return entry >= -1 && entry < refine.table.size; }),
          "A refinement's entry is out of range.");
}

// Marks the table's classes, each of which must be new.
void enter(const ClassTable& class_table, std::vector<char>& is_entered) {
  class_table.table.require_entries(class_table.order.side(0));
  for (int at = 0; at < class_table.order.side(0); ++at) {
    const int32_t index = class_table.order.data[at];
    if (index == -1 && class_table.table.offset[at] == -INFINITY) continue;
    require(uint32_t(index) < is_entered.size() && !is_entered[index],
            "The screen's order does not match its head.");
    is_entered[index] = true;
  }
}

}  // namespace

Screen::Screen(const Head& head, View<const float> mean_class, View<const int32_t> order,
               const std::vector<Stage>& stages, std::optional<ClassTable> added_classes,
               const Sieve* sieve)
    : head(head),
      mean_class(mean_class.shaped(head.n_features)),
      sieve(sieve),
      routes(routes_of(stages)),
      scan(stage_at<Scan>(stages, routes.size())),
      class_table{scan.table, order},
      added_classes(added_classes) {
  std::vector<char> is_entered(head.n_classes);
  enter(class_table, is_entered);
  if (added_classes) {
    const Encoder* encoder = added_classes->encoder ? added_classes->encoder : scan.encoder;
    require(suits(encoder, added_classes->table, head) && !scan.shortlist && !scan.ranks &&
                (added_classes->encoder || added_classes->table.width == scan.table.width),
            "The added classes do not suit their scan.");
    enter(*added_classes, is_entered);
    reach = reach_of(choose_kernels(), added_classes->table);
  }
  for (int index = 0; index < head.n_classes; ++index) {
    if (head.bars(index)) continue;
    ++n_competing;
    if (!is_entered[index]) unscreened.push_back(index);
  }
  if (scan.shortlist != 0 || !unscreened.empty()) head.with_weights();
  for (std::size_t at = routes.size() + 1; at < stages.size(); ++at) {
    const auto* signs = std::get_if<const ResidualSigns*>(&stages[at]);
    if (signs && at == routes.size() + 1) {
      residual = *signs;
    } else {
      refinements.push_back(stage_at<Refine>(stages, at));
    }
  }
  if (residual) {
    require(residual->size == order.side(0) && residual->n_signs() == signs_in(scan.table) &&
                !scan.shortlist && !scan.ranks && routes.empty() && !added_classes,
            "The residual signs do not suit their scan.");
    entries.resize(head.n_classes);
    class_table.for_each([&](int at, int index) { entries[index] = at; });
  }
  const auto admit = [&](const auto& stage) {
    check(stage, *this);
    reach = std::max(reach, reach_of(choose_kernels(), stage.table));
  };
  require(!sieve || (sieve->suits(scan.table) && routes.empty() && !scan.shortlist && !scan.ranks),
          "The sieve does not suit its scan.");
  std::for_each(routes.begin(), routes.end(), admit);
  admit(scan);
  std::for_each(refinements.begin(), refinements.end(), admit);
  const Table& table = scan.table;
  if (is_proved() && !sieve && !table.packed && table.width <= Ceilings::kMaxWidth) {
    ceilings = Ceilings(table);
  }
  for (std::size_t at = 1; at < routes.size(); ++at) {
    require(routes[at - 1].bucket_size % (int64_t(routes[at].bucket_size) * kLanes) == 0,
            "A bucket must fill whole lanes of the next route.");
  }
}

}  // namespace manyclass
