// A bank of scorers of which each row needs only some: a tree's nodes, or a DAG's pairs.
#include <numeric>

#include "borrower.h"

namespace manyclass {
namespace {

class Scorers {
 public:
  // Dense rows read (n_scorers, n_features) weights. Sparse rows read them transposed, with 16
  // spare columns, so that a span may start anywhere.
  Scorers(nb::handle weights, nb::handle bias, bool by_feature) : by_feature_(by_feature) {
    const auto matrix = arrays_.borrow<Array<const float, 2>>(weights);
    require(matrix.shape(0) < 1 << 30 && matrix.shape(1) < 1 << 30, "The bank is too large.");
    weights_ = matrix.data();
    bias_ = arrays_.vector(bias, matrix.shape(by_feature));
    n_features_ = matrix.shape(!by_feature);
    size_ = int(matrix.shape(by_feature)) - by_feature * kLanes;
  }

  // out[row, s, i] = the row's score by scorer starts[row, s] + i, for i below counts[row, s].
  void spans(nb::handle X, Array<const int32_t, 2> starts, Array<const int32_t, 2> counts,
             Array<float, 3> out) const {
    Borrower call;
    const Rows rows = checked_rows(call, X);
    const std::size_t per_row = starts.shape(1), width = out.shape(2);
    const int32_t *first = starts.data(), *count = counts.data();
    require(starts.size() == rows.size * per_row && counts.size() == starts.size() &&
                out.size() == starts.size() * width,
            "The spans have the wrong shape.");
    for (std::size_t at = 0; at < starts.size(); ++at) {
      require(first[at] >= 0 && std::size_t(count[at]) <= width && count[at] <= size_ - first[at],
              "A span is out of range.");
    }
    nb::gil_scoped_release released;
    // Rows that share a span are scored together, while its weights are in cache.
    std::vector<std::size_t> order(starts.size());
    std::iota(order.begin(), order.end(), 0);
    std::stable_sort(order.begin(), order.end(),
                     [&](auto a, auto b) { return first[a] < first[b]; });
    std::vector<float> scores(width + kLanes);
    for (std::size_t at : order) {
      score(rows, at / per_row, first[at], count[at], scores.data());
      std::copy_n(scores.data(), count[at], out.data() + at * width);
    }
  }

  // The scorers are the pairs (0, 1), (0, 2), ..., (1, 2), ..., positive for the second class.
  // The first class left meets the last, and rounds[row, c] is the round that c goes out in.
  void eliminate(nb::handle X, Array<float, 2> rounds) const {
    Borrower call;
    const Rows rows = checked_rows(call, X);
    const int64_t n = rounds.shape(1);
    require(int64_t(rounds.shape(0)) == rows.size && n && n * (n - 1) / 2 == size_,
            "The scorers are not the pairs of these classes.");
    nb::gil_scoped_release released;
    for (int64_t row = 0; row < rows.size; ++row) {
      int64_t low = 0, high = n - 1;
      for (int round = 0; low < high; ++round) {
        float scores[kLanes];
        score(rows, row, low * (2 * n - low - 1) / 2 + high - low - 1, 1, scores);
        rounds(row, scores[0] > 0 ? low++ : high--) = round;
      }
      rounds(row, low) = n - 1;
    }
  }

 private:
  Rows checked_rows(Borrower& call, nb::handle X) const {
    const Rows rows = call.rows(X, n_features_);
    require(rows.is_sparse() == by_feature_, "The rows do not suit these weights' layout.");
    return rows;
  }

  // `out` has room for `count` rounded up to whole lanes.
  void score(const Rows& rows, int64_t row, std::ptrdiff_t first, int count, float* out) const {
    if (by_feature_) {
      const Projection span{weights_ + first, bias_ + first, kLanes,
                            size_ + kLanes,   n_features_,   (count + kLanes - 1) / kLanes};
      return kernels_->project_sparse(span, rows.sparse(row), out);
    }
    kernels_->score(rows.dense(row), weights_ + first * n_features_, count, n_features_, out);
    for (int i = 0; i < count; ++i) out[i] += bias_[first + i];
  }

  const Kernels* kernels_ = choose_kernels();
  Borrower arrays_;
  const float *weights_, *bias_;
  int size_, n_features_;
  bool by_feature_;
};

}  // namespace

void bind_scorers(nb::module_& module) {
  nb::class_<Scorers>(module, "Scorers")
      .def(nb::init<nb::handle, nb::handle, bool>())
      .def("spans", &Scorers::spans)
      .def("eliminate", &Scorers::eliminate);
}

}  // namespace manyclass
