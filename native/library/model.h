// A head from a file, and the questions that it answers. index/index.py is its twin.
#pragma once

#include "../core/probabilities.h"
#include "parts.h"

namespace manyclass {

// A call's arguments. `values` are scores or probabilities.
struct Call {
  const float* rows;
  int64_t n_rows;
  int k;
  const int64_t* excluded;
  int64_t n_excluded;
  int64_t* indices;
  float* values;
};

class Model {
 public:
  // The source is a path, or bytes and their size.
  template <class... Source>
  explicit Model(const manyclass_weights* host, Source... source)
      : file_(source...), parts_(file_, host) {
    read(host);
  }

  int n_features() const { return search_->n_features; }
  void top_k(const Call&) const;
  void probabilities(const Call&) const;

  std::vector<std::string> labels;

 private:
  struct ByLength {
    int shortest;
    std::optional<Margins> margins;
  };

  // Some of a call's rows, and the classes that compete for them.
  struct Block {
    Rows rows;
    Selector selector;
    int n_competing;

    Block row(int64_t at) const {
      Block one{rows.slice(at, 1), selector, n_competing};
      if (one.selector.excluded) one.selector.excluded->n_rows = 1;  // all rows have one list
      return one;
    }
  };

  // Each row's k best classes, with their scores or probabilities.
  struct Best {
    Best(int64_t n_rows, int k) : n_rows(n_rows), k(k), indices(n_rows * k), values(n_rows * k) {}
    View<int32_t, 2> index_view() { return {indices.data(), {n_rows, k}}; }
    View<float, 2> value_view() { return {values.data(), {n_rows, k}}; }

    int64_t n_rows;
    int k;
    std::vector<int32_t> indices;
    std::vector<float> values;
  };

  void read(bool is_hosted);
  void add_screened(const Record& compressed, const Head&);
  void read_link(const Record& head);

  // `answer` may give more or fewer than k classes a row. Missing ones get the value `lacking`.
  void by_block(const Call&, float lacking, const std::function<Best(const Block&)>& answer) const;
  const Search& search_for(const Block&) const;
  std::optional<Margins> margins_for(const Block&, int k) const;
  Best best(const Block&, int k, bool needs_scores = true) const;

  Best most_probable(const Block&, int k) const;
  Best in_one_search(const Block&, int k, CalibratedLink) const;
  Best in_two_passes(const Block&, int k, CalibratedLink) const;

  const File file_;
  Parts parts_;
  const Search *search_, *exact_ = nullptr;
  const Cascade* cascade_ = nullptr;
  std::vector<ByLength> lists_{{1, {}}};
  std::vector<int32_t> barred_;

  std::optional<CalibratedLink> link_;
  bool is_shared_ = true;  // whether a class's probability depends on the others' scores
  std::optional<Tail> tail_;
  int tail_depth_ = 0;
  float tolerance_ = 0;
  std::optional<float> tail_margin_;
};

}  // namespace manyclass
