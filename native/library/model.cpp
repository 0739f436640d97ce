#include "model.h"

#include "../core/exhaustive.h"

namespace manyclass {
namespace {

constexpr int64_t kBlockRows = 1536, kBlockValues = 1 << 22;

std::vector<int32_t> sorted_classes(const Call& call, int n_classes) {
  require(call.n_excluded >= 0 && (call.excluded || !call.n_excluded),
          "The excluded classes are missing.");
  std::vector<int32_t> classes;
  for (const int64_t* at = call.excluded; at < call.excluded + call.n_excluded; ++at) {
    require(*at >= 0 && *at < n_classes, "An excluded class is out of range.");
    classes.push_back(int32_t(*at));
  }
  std::sort(classes.begin(), classes.end());
  classes.erase(std::unique(classes.begin(), classes.end()), classes.end());
  return classes;
}

}  // namespace

void Model::read(bool is_hosted) {
  const Record& record = file_.model();
  const bool is_compressed = tag_of(record) == "compressed_head";
  const Record& head = is_compressed ? record.at("head") : record;
  if (tag_of(head) != "linear_head") {
    throw std::invalid_argument("The file holds a '" + tag_of(head).substr(0, 40) +
                                "', and not a head: save an estimator's head_ or compressed_.");
  }
  require(!is_hosted || tag_of(head.at("weights")) == "hosted_weights",
          "The file has weights of its own: open it without any, or compress with --screen-only.");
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
    search_ = exact_ = &parts_.plain_search(head);
    check(search_->n_classes);
  }
  barred_ = parts_.barred(head);
  require(barred_.size() < labels.size(), "Every class is barred.");
  read_link(head);
}

void Model::add_screened(const Record& record, const Head& head) {
  search_ = cascade_ = &parts_.keep<Cascade>(parts_.screen(record.at("screen"), head));
  if (head.has_weights()) exact_ = &parts_.keep<DenseSearch>(head);
  if (has(record, "tail")) {
    const Record& tail = record.at("tail");
    tail_ = {number(tail.at("margin")), number(tail.at("bucket_weight"))};
    if (has(tail, "deviation")) tail_->deviation = number(tail.at("deviation"));
    tail_depth_ = integer(tail.at("depth"));
  }
  if (has(record, "tolerance")) tolerance_ = number(record.at("tolerance"));
  if (has(record, "tail_margin")) tail_margin_ = number(record.at("tail_margin"));
  // An earlier release trusted an exact scan's estimates that no rows had tried.
  if (cascade_->screen.scan.encoder->is_rigorous() && !has(record, "usual") &&
      !has(record.at("report"), "probability_error")) {
    tail_margin_.reset();
  }
  if (!has(record, "long_lists")) return;
  for (const Record& list : record.at("long_lists")) {
    require(!cascade_->screen.scan.ranks, "The long lists do not suit their screen.");
    Margins margins{number(list.at("margin")), {}};
    if (has(list, "route_margin")) margins.route = number(list.at("route_margin"));
    lists_.push_back({integer(list.at("k")), margins});
  }
}

void Model::by_block(const Call& call, float lacking,
                     const std::function<Best(const Block&)>& answer) const {
  const int k = call.k, n_classes = labels.size();
  require(call.n_rows >= 0, "The number of rows cannot be negative.");
  require(k >= 1 && k <= n_classes, "k must be from 1 to the number of classes.");
  const std::vector<int32_t> excluded = sorted_classes(call, n_classes);
  const auto is_barred = [&](int32_t index) {
    return std::binary_search(barred_.begin(), barred_.end(), index);
  };
  const int n_competing = n_classes - barred_.size() - excluded.size() +
                          std::count_if(excluded.begin(), excluded.end(), is_barred);

  const int64_t step = std::clamp<int64_t>(kBlockValues / k, 1, kBlockRows);
  std::vector<int64_t> spans;
  for (int64_t first = 0; first < call.n_rows; first += step) {
    const int64_t n = std::min(step, call.n_rows - first);
    Block block{Rows({call.rows + first * n_features(), {n, n_features()}}), {}, n_competing};
    if (const int64_t size = excluded.size()) {
      while (int64_t(spans.size()) < 2 * n) spans.insert(spans.end(), {0, size});
      block.selector.excluded = Lists({excluded.data(), {size}}, {spans.data(), {n, 2}});
    }
    const Best found = n_competing ? answer(block) : Best(n, 0);
    for (int64_t row = 0, at = first * k; row < n; ++row) {
      for (int i = 0; i < k; ++i, ++at) {
        call.indices[at] = i < found.k ? found.indices[row * found.k + i] : -1;
        if (call.values) call.values[at] = i < found.k ? found.values[row * found.k + i] : lacking;
      }
    }
  }
}

// The best class that a filter leaves may be far down its row, where no promise was measured.
const Search& Model::search_for(const Block& block) const {
  if (!block.selector.filters() || !cascade_ || cascade_->screen.is_proved()) return *search_;
  require(exact_, "Excluding classes needs the head's weights, which this file lacks.");
  return *exact_;
}

std::optional<Margins> Model::margins_for(const Block& block, int k) const {
  if (block.selector.filters()) return {};
  const auto suits = [&](const ByLength& list) { return list.shortest <= k; };
  return std::find_if(lists_.rbegin(), lists_.rend(), suits)->margins;
}

Model::Best Model::best(const Block& block, int k, bool needs_scores) const {
  Best found(block.rows.size, std::min(k, block.n_competing));
  BestK collector =
      needs_scores ? BestK(found.index_view(), found.value_view()) : BestK(found.index_view());
  search_for(block).answer(block.rows, {collector, margins_for(block, k), block.selector});
  return found;
}

void Model::top_k(const Call& call) const {
  by_block(call, -INFINITY,
           [&](const Block& block) { return best(block, call.k, call.values || call.k > 1); });
}

}  // namespace manyclass
