// A head's weights, in each of their stored forms.
#include <numeric>

#include "../core/exhaustive.h"
#include "parts.h"

namespace manyclass {
namespace {

// For the heads that float32 would spoil. Scores are offered less the best, to keep their order.
class Float64Search final : public Search {
 public:
  Float64Search(View<const double, 2> weights, View<const double> bias)
      : Search(weights.side(0), weights.side(1)),
        weights_(weights.data),
        bias_(bias.shaped(n_classes)) {}

 private:
  bool takes(const Rows& rows) const override { return !rows.is_sparse(); }

  Work run(const Rows& rows, const Question& question) const override {
    rows.require_finite(kernels);
    std::vector<double> scores(n_classes);
    for (int64_t row = 0; row < rows.size; ++row) {
      const float* x = rows.dense(row);
      for (std::size_t c = 0; c < scores.size(); ++c) {
        scores[c] =
            std::inner_product(x, x + n_features, weights_ + c * n_features, 0.0) + bias_[c];
      }
      for (int c = 0; c < n_classes; ++c) {
        if (!question.selector.admits(row, c)) scores[c] = -INFINITY;
      }
      const double best = *std::max_element(scores.begin(), scores.end());
      question.collector.open(row, 1);
      for (int c = 0; c < n_classes; ++c)
        question.collector.offer(row, {to_float(scores[c] - best), c});
      require(question.collector.close(row, to_float(best)), kOverflow);
    }
    return {};
  }

  const double *weights_, *bias_;
};

}  // namespace

Head Parts::head(const Record& record) {
  const Record& weights = record.at("weights");
  const std::string tag = tag_of(weights);
  if (tag == "hosted_weights") return hosted_head(weights);
  if (tag == "tensor" && file_.holds<double>(weights)) {
    return {in_float32<2>(weights), in_float32<1>(record.at("bias"))};
  }
  if (tag == "tensor") return {file_.view<float, 2>(weights), floats(record, "bias")};
  if (tag == "dropped_weights") {
    return {integer(weights.at("n_classes")), integer(weights.at("n_features"))};
  }
  if (tag == "edited_weights") {
    return {low_precision_head(weights.at("base")), file_.view<float, 2>(weights.at("added")),
            file_.view<int32_t>(weights.at("places")), floats(weights, "bias")};
  }
  return tag == "sparse_weights" ? sparse_head(weights) : low_precision_head(weights);
}

std::vector<int32_t> Parts::barred(const Record& record) const {
  const Record& owner = has(record, "bias") ? record : record.at("weights");
  std::vector<int32_t> classes;
  const auto find = [&](auto bias) {
    for (int index = 0; index < bias.side(0); ++index) {
      if (bias.data[index] == -INFINITY) classes.push_back(index);
    }
  };
  if (!has(owner, "bias")) return classes;  // which a dropped head lacks
  const Record& bias = owner.at("bias");
  file_.holds<double>(bias) ? find(file_.view<double>(bias)) : find(file_.view<float>(bias));
  return classes;
}

const Search& Parts::plain_search(const Record& record) {
  const Record& weights = record.at("weights");
  if (tag_of(weights) == "sparse_weights") return feature_lists(weights);
  if (tag_of(weights) != "tensor" || !file_.holds<double>(weights))
    return keep<DenseSearch>(head(record));
  return keep<Float64Search>(file_.view<double, 2>(weights), file_.view<double>(record.at("bias")));
}

template <int N>
View<const float, N> Parts::in_float32(const Record& doubles) {
  const View<const double, N> wide = file_.view<double, N>(doubles);
  auto& values = keep<std::vector<float>>(wide.size());
  std::transform(wide.data, wide.data + wide.size(), values.begin(), to_float);
  return {values.data(), wide.shape};
}

Head Parts::low_precision_head(const Record& record) const {
  if (tag_of(record) == "half_weights") {
    const std::string kind = record.at("kind");
    require(kind == "float16" || kind == "bfloat16", "The kind of half precision is unknown.");
    return {file_.view<uint16_t, 2>(record.at("bits")), floats(record, "bias"), kind == "bfloat16"};
  }
  const bool is_fine = tag_of(record) == "fine_int8_weights";
  if (!is_fine && tag_of(record) != "int8_weights") refuse_part(record);
  const Head head(file_.view<int8_t, 2>(record.at("codes")), floats(record, "bias"),
                  floats(record, "scale"), floats(record, "gain"), floats(record, "centre"));
  if (!is_fine) return head;
  return {head, file_.view<int8_t, 2>(record.at("fractions")),
          file_.view<int32_t>(record.at("fine_features"))};
}

const FeatureLists& Parts::feature_lists(const Record& record) {
  const Record &starts = record.at("starts"), &classes = record.at("classes"),
               &values = record.at("values");
  auto& wide = keep<std::vector<int64_t>>();
  const auto widen = [&](auto stored) { wide.assign(stored.data, stored.data + stored.size()); };
  file_.holds<int32_t>(starts) ? widen(file_.view<int32_t>(starts))
                               : widen(file_.view<int64_t>(starts));
  using Classes = FeatureLists::Classes;
  using Values = FeatureLists::Values;
  return keep<FeatureLists>(
      View<const int64_t>{wide.data(), {int64_t(wide.size())}},
      file_.holds<uint16_t>(classes) ? Classes(file_.view<uint16_t>(classes))
                                     : file_.view<int32_t>(classes),
      file_.holds<int8_t>(values) ? Values(file_.view<int8_t>(values)) : file_.view<float>(values),
      has(record, "scales") ? std::optional(floats(record, "scales")) : std::nullopt,
      floats(record, "bias"));
}

// A screen verifies a class at a time, so the lists are transposed.
Head Parts::sparse_head(const Record& record) {
  const FeatureLists& lists = feature_lists(record);
  auto& starts = keep<std::vector<int64_t>>(lists.n_classes + 2);
  lists.for_each([&](int index, int, float) { ++starts[index + 2]; });
  std::partial_sum(starts.begin(), starts.end(), starts.begin());
  const int64_t n = starts.back();
  auto& features = keep<std::vector<int32_t>>(n);
  auto& values = keep<std::vector<float>>(n);
  lists.for_each([&](int index, int feature, float weight) {
    const int64_t at = starts[index + 1]++;
    features[at] = feature, values[at] = weight;
  });
  const Rows rows({values.data(), {n}}, {features.data(), {n}},
                  {starts.data(), {lists.n_classes + 1}}, lists.n_features);
  return {rows, floats(record, "bias")};
}

}  // namespace manyclass
