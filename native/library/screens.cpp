// A screen's stages, with their tables and encoders.
#include "parts.h"

namespace manyclass {

Screen Parts::screen(const Record& record, const Head& head) {
  if (tag_of(record) != "screen") refuse_part(record);
  std::vector<Stage> stages;
  const Sieve* first = nullptr;
  for (const Record& part : record.at("stages")) {
    if (tag_of(part) == "sieve" && stages.empty() && !first) {
      first = &sieve(part);
    } else {
      stages.push_back(stage(part));
    }
  }
  std::optional<ClassTable> added_classes;
  if (has(record, "appendix")) {
    const Record& part = record.at("appendix");
    added_classes = ClassTable{table(part.at("table")), file_.view<int32_t>(part.at("order"))};
    if (tag_of(part) == "rigorous_appendix")
      added_classes->encoder = &keep<Balancer>(balancer(part.at("encoder")));
  }
  return {head,
          floats(record, "mean_class"),
          file_.view<int32_t>(record.at("order")),
          stages,
          added_classes,
          first};
}

const Sieve& Parts::sieve(const Record& record) {
  const auto list = [&](const char* field) { return file_.view<int32_t>(record.at(field)); };
  return keep<Sieve>(table(record.at("table")), floats(record, "norms"), list("ends"),
                     list("covered"), file_.view<int32_t, 2>(record.at("limits")),
                     number(record.at("least_magnitude")), integer(record.at("scout_planes")),
                     list("scout_limits"));
}

Stage Parts::stage(const Record& record) {
  const std::string tag = tag_of(record);
  if (tag == "route") {
    Route route{table(record.at("table")), integer(record.at("bucket_size")),
                number(record.at("margin"))};
    if (has(record, "order_margin")) route.order_margin = number(record.at("order_margin"));
    return route;
  }
  if (tag == "scan" || tag == "ranking_scan") {
    Scan scan{
        encoder(record.at("encoder")), table(record.at("table")), number(record.at("margin")), {}};
    if (has(record, "shortlist")) scan.shortlist = integer(record.at("shortlist"));
    if ((scan.ranks = tag == "ranking_scan")) scan.limit = integer(record.at("limit"));
    if (has(record, "max_spread")) scan.max_spread = number(record.at("max_spread"));
    return scan;
  }
  if (tag == "residual_signs") {
    return &keep<ResidualSigns>(file_.view<uint8_t, 2>(record.at("codes")), floats(record, "scale"),
                                floats(record, "spread"), number(record.at("margin")),
                                number(record.at("rounding_gain")));
  }
  if (tag != "refine") refuse_part(record);
  const Record& part = record.at("table");
  if (tag_of(part) != "int8_table") refuse_part(part);
  Refine refine{encoder(record.at("encoder")),
                {file_.view<uint8_t, 2>(part.at("codes")), floats(part, "scale"),
                 floats(part, "offset"), floats(part, "spread")}};
  if (has(record, "entries")) refine.entries = file_.view<int32_t>(record.at("entries"));
  if (has(record, "margin")) refine.margin = number(record.at("margin"));
  return refine;
}

InterleavedTable Parts::table(const Record& record) const {
  const bool is_packed = tag_of(record) == "packed_table" || tag_of(record) == "sign_table";
  if (!is_packed && tag_of(record) != "int8_table") refuse_part(record);
  return {file_.view<uint8_t, 4>(record.at("codes")),
          floats(record, "scale"),
          floats(record, "offset"),
          floats(record, "spread"),
          is_packed ? integer(record.at("packed")) : 0,
          is_packed ? integer(record.at("bits")) : 8};
}

Balancer Parts::balancer(const Record& record) const {
  if (tag_of(record) != "balancer") refuse_part(record);
  return {floats(record, "mean"), floats(record, "gain"), number(record.at("error_weight"))};
}

const Projecting* Parts::projector(const Record& record) {
  if (tag_of(record) == "projector") {
    return &keep<Projector>(file_.view<float, 2>(record.at("weights")), floats(record, "bias"),
                            floats(record, "spread_weights"));
  }
  if (tag_of(record) == "int16_projector") {
    return &keep<FineProjector>(floats(record, "mean"), floats(record, "gain"),
                                file_.view<int16_t, 4>(record.at("codes")), floats(record, "scale"),
                                floats(record, "spread_weights"), floats(record, "errors"));
  }
  if (tag_of(record) != "table_projector") refuse_part(record);
  return &keep<TableProjector>(balancer(record.at("balancer")), table(record.at("table")),
                               floats(record, "spread_weights"),
                               number(record.at("balanced_weight")));
}

const Encoder* Parts::encoder(const Record& record) {
  const std::string tag = tag_of(record);
  if (tag == "balancer") return &keep<Balancer>(balancer(record));
  if (tag == "int8_projector") {
    return &keep<RoundedProjector>(file_.view<int8_t, 2>(record.at("codes")),
                                   file_.view<float, 2>(record.at("grids")), floats(record, "bias"),
                                   integer(record.at("rank")));
  }
  if (tag == "sign_encoder") {
    return &keep<SignEncoder>(projector(record.at("projector")), integer(record.at("n_signs")),
                              floats(record, "dither"), number(record.at("sign_step_weight")),
                              number(record.at("step_weight")), floats(record, "size_weights"));
  }
  return projector(record);
}

}  // namespace manyclass
