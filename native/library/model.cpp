#include "model.h"

namespace manyclass {
namespace {

constexpr int64_t kBlockRows = 1536, kBlockValues = 1 << 22;

}  // namespace

Model::Model(const char* path) : file_(path) {
  const Record& record = file_.model();
  const bool is_compressed = tag_of(record) == "compressed_head";
  const Record& head = is_compressed ? record.at("head") : record;
  if (tag_of(head) != "linear_head") {
    throw std::invalid_argument("The file holds a '" + tag_of(head).substr(0, 40) +
                                "', and not a head: save an estimator's head_ or compressed_.");
  }
  // First, since a dropped head's size is only a claim until the labels bear it out.
  labels = parts_.labels(head.at("classes"));
  const auto check = [&](int n) {
    require(labels.size() == std::size_t(n), "The labels do not match their head.");
  };
  if (is_compressed && has(record, "screen")) {
    const Head weights = parts_.head(head);
    check(weights.n_classes);
    add_screened(record, weights);
  } else {
    search_ = &parts_.plain_search(head);
    check(search_->n_classes);
  }
}

void Model::add_screened(const Record& record, const Head& head) {
  const Cascade& cascade = parts_.keep<Cascade>(parts_.screen(record.at("screen"), head));
  search_ = &cascade;
  if (!has(record, "long_lists")) return;
  for (const Record& list : record.at("long_lists")) {
    require(!cascade.screen.scan.ranks, "The long lists do not suit their screen.");
    Margins margins{number(list.at("margin")), {}};
    if (has(list, "route_margin")) margins.route = number(list.at("route_margin"));
    lists_.push_back({integer(list.at("k")), margins});
  }
}

void Model::top_k(const float* rows, int64_t n_rows, int k, int64_t* indices, float* scores) const {
  require(n_rows >= 0, "The number of rows cannot be negative.");
  require(k >= 1 && std::size_t(k) <= labels.size(), "k must be from 1 to the number of classes.");
  const auto suits = [&](const ByLength& list) { return list.shortest <= k; };
  const auto margins = std::find_if(lists_.rbegin(), lists_.rend(), suits)->margins;
  const Search& search = *search_;

  const int64_t step = std::min(n_rows, std::clamp<int64_t>(kBlockValues / k, 1, kBlockRows));
  const Scratch<int32_t> found(step * k);
  const Scratch<float> unwanted(scores || k == 1 ? 0 : step * k);
  for (int64_t first = 0; first < n_rows; first += step) {
    const int64_t n = std::min(step, n_rows - first);
    const View<int32_t, 2> best{found.data(), {n, k}};
    float* out = scores ? scores + first * k : unwanted.data();
    BestK collector = scores || k > 1 ? BestK(best, {out, {n, k}}) : BestK(best);
    search.answer(Rows({rows + first * search.n_features, {n, search.n_features}}),
                  {collector, margins});
    std::copy_n(found.data(), n * k, indices + first * k);
  }
}

}  // namespace manyclass
