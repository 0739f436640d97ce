#include "encoders.h"

#include <numeric>

namespace manyclass {
namespace {

constexpr int kRowsAtOnce = 8 * kTileRows;  // they stay in cache between check and product
constexpr int64_t kMaxPackedValues = 1 << 20;

std::vector<float> densified(const Rows& rows) {
  std::vector<float> dense(rows.size * rows.n_features);
  for (int64_t at = 0; at < rows.size; ++at) {
    const SparseRow row = rows.sparse(at);
    for (int64_t i = 0; i < row.size; ++i)
      dense[at * rows.n_features + row.indices[i]] += row.values[i];
  }
  return dense;
}

}  // namespace

void Projecting::encode(const Kernels& kernels, const Rows& rows, int width, float* values,
                        Query* queries) const {
  project(kernels, rows, width, values, queries);
  for (int row = 0; row < rows.size; ++row) {
    kernels.quantise(values + row * width, nullptr, width, queries[row]);
  }
}

Projector::Projector(View<const float, 2> weights, View<const float> bias,
                     View<const float> spread_weights)
    : projection_(by_feature(weights, bias)), spread_weights_(spread_weights.shaped(bias.size())) {
  // Dense rows want a panel in one piece. Wide sparse ones want a feature in one piece.
  if (weights.size() > kMaxPackedValues) return;
  Projection& p = projection_;
  float* out = panels_.emplace(weights.size()).data();
  for (int panel = 0; panel < p.n_panels; ++panel) {
    for (int j = 0; j < p.n_features; ++j) {
      out = std::copy_n(p.weights + panel * p.panel_stride + j * p.feature_stride, kLanes, out);
    }
  }
  p = {panels_->data(), p.bias, p.n_features * kLanes, kLanes, p.n_features, p.n_panels};
}

bool Projector::fits(int n_features, int width) const {
  return n_features == projection_.n_features && width == projection_.n_panels * kLanes;
}

void Projector::project(const Kernels& kernels, const Rows& rows, int width, float* outputs,
                        Query* queries) const {
  if (!rows.is_sparse()) kernels.project(projection_, rows.dense(0), rows.size, outputs);
  for (int row = 0; row < rows.size; ++row, outputs += width) {
    if (rows.is_sparse()) kernels.project_sparse(projection_, rows.sparse(row), outputs);
    queries[row].spread = kernels.weighted_norm(outputs, spread_weights_, width);
  }
}

RoundedProjector::RoundedProjector(View<const int8_t, 2> codes, View<const float, 2> grids,
                                   View<const float> bias, int rank)
    : weights_(rounded_by_feature(codes, grids)),
      bias_(bias.shaped(weights_.width)),
      rank_(rank),
      all_features_(codes.side(0)) {
  require(rank > 0 && rank <= weights_.width, "A projection's rank is out of range.");
  std::iota(all_features_.begin(), all_features_.end(), 0);
}

bool RoundedProjector::fits(int n_features, int width) const {
  return n_features == int(all_features_.size()) && width == weights_.width;
}

void RoundedProjector::encode(const Kernels& kernels, const Rows& rows, int width, float* values,
                              Query* queries) const {
  for (int at = 0; at < rows.size; ++at) {
    const SparseRow row = rows.is_sparse()
                              ? rows.sparse(at)
                              : SparseRow{all_features_.data(), rows.dense(at), rows.n_features};
    float middle = 0;
    for (int64_t i = 0; i < row.size; ++i) {
      prefetch(weights_.codes + row.indices[i] * weights_.width, width);
      middle += row.values[i] * weights_.grids[row.indices[i]].middle;
    }
    kernels.project_rounded(weights_, row, values);
    for (int j = 0; j < rank_; ++j) values[j] += middle + bias_[j];
    kernels.quantise(values, nullptr, width, queries[at]);
    queries[at].spread = 0;
  }
}

Balancer::Balancer(View<const float> mean, View<const float> gain, float error_weight)
    : n_features_(mean.side(0)),
      mean_(mean.data),
      gain_(gain.shaped(n_features_)),
      error_weight_(error_weight) {}

bool Balancer::fits(int n_features, int width) const {
  return n_features == n_features_ && width >= n_features;
}

void Balancer::encode(const Kernels& kernels, const Rows& rows, int width, float* values,
                      Query* queries) const {
  std::fill(values + n_features_, values + width, 0.f);
  for (int row = 0; row < rows.size; ++row) {
    Query& query = queries[row];
    kernels.balance(rows.dense(row), mean_, gain_, n_features_, values);
    kernels.quantise(values, nullptr, width, query);
    const double norm = query.norm, error = double(error_weight_) * query.error_norm;
    query.spread = float(std::sqrt(norm * norm + error * error));
  }
}

TableProjector::TableProjector(const Balancer& balancer, const InterleavedTable& table,
                               View<const float> spread_weights, float balanced_weight)
    : balancer_(balancer),
      table_(table),
      spread_weights_(spread_weights.shaped(table.size)),
      balanced_weight_(balanced_weight) {}

bool TableProjector::fits(int n_features, int width) const {
  return balancer_.fits(n_features, table_.width) && width == table_.size;
}

void TableProjector::project(const Kernels& kernels, const Rows& rows, int width, float* outputs,
                             Query* queries) const {
  if (rows.is_sparse()) {
    const std::vector<float> dense = densified(rows);
    const View<const float, 2> matrix{dense.data(), {rows.size, rows.n_features}};
    return project(kernels, Rows(matrix), width, outputs, queries);
  }
  Queries balanced(kernels, balancer_, table_.width, rows.size);
  balanced.encode(rows);
  const Query* all[kRowsAtOnce];
  for (int row = 0; row < rows.size; ++row) all[row] = &balanced[row];
  float lane_peaks[kRowsAtOnce * kLanes];
  kernels.scan(table_, 0, width, 0, all, rows.size, 0, outputs, lane_peaks);
  for (int row = 0; row < rows.size; ++row, outputs += width) {
    const float spread = kernels.weighted_norm(outputs, spread_weights_, width);
    const float rounding = balanced_weight_ * balanced[row].spread;
    queries[row].spread = std::sqrt(spread * spread + rounding * rounding);
  }
}

FineProjector::FineProjector(View<const float> mean, View<const float> gain,
                             View<const int16_t, 4> codes, View<const float> scale,
                             View<const float> spread_weights, View<const float> errors)
    : n_features_(mean.side(0)), mean_(mean.data), gain_(gain.shaped(n_features_)) {
  const int width = scale.side(0), n_inputs = round_up(n_features_, kLanes);
  require(width % kLanes == 0 && n_inputs <= kMaxSigns, "A projection's shape is out of range.");
  projection_ = {codes.shaped(width / kLanes, n_inputs / 2, kLanes, 2), scale.data, n_inputs,
                 width / kLanes};
  spread_weights_ = spread_weights.shaped(width);
  const float* weights = errors.shaped(3);
  errors_ = {weights[0], weights[1], weights[2]};
}

bool FineProjector::fits(int n_features, int width) const {
  return n_features == n_features_ && width == projection_.n_panels * kLanes;
}

void FineProjector::project(const Kernels& kernels, const Rows& rows, int width, float* outputs,
                            Query* queries) const {
  const int n_inputs = projection_.n_features;
  const Scratch<float> balanced(n_inputs);
  const Scratch<int16_t> codes(rows.size * n_inputs);
  std::fill(&balanced[n_features_], &balanced[n_inputs], 0.f);
  float steps[kRowsAtOnce];
  for (int row = 0; row < rows.size; ++row) {
    Query& query = queries[row];
    kernels.balance(rows.dense(row), mean_, gain_, n_features_, balanced.data());
    steps[row] = kernels.quantise_fine(balanced.data(), n_inputs, &codes[row * n_inputs], query);
    query.rounding = errors_.of_row_error * query.error_norm + errors_.of_row * query.norm;
    query.value_error = errors_.of_value * query.norm;
  }
  kernels.project_fine(projection_, codes.data(), steps, rows.size, outputs);
  for (int row = 0; row < rows.size; ++row, outputs += width) {
    queries[row].spread = kernels.weighted_norm(outputs, spread_weights_, width);
  }
}

SignEncoder::SignEncoder(const Projecting* projector, int n_signs, View<const float> dither,
                         float sign_step_weight, float step_weight, View<const float> size_weights)
    : projector_(projector),
      n_signs_(n_signs),
      dither_(dither),
      size_weights_(size_weights),
      sign_step_weight_(sign_step_weight),
      step_weight_(step_weight) {
  const auto is_fraction = [](float value) { return std::abs(value) < 0.5f; };
  require(projector && std::all_of(dither.data, dither.data + dither.size(), is_fraction),
          "Signs need a projector, and a dither of under a half.");
}

bool SignEncoder::fits(int n_features, int width) const {
  return projector_->fits(n_features, width) && dither_.size() == width &&
         size_weights_.size() == n_features;
}

void SignEncoder::encode(const Kernels& kernels, const Rows& rows, int width, float* values,
                         Query* queries) const {
  for (int row = 0; row < rows.size; ++row) queries[row].rounding = queries[row].value_error = 0;
  projector_->project(kernels, rows, width, values, queries);
  for (int row = 0; row < rows.size; ++row, values += width) {
    Query& query = queries[row];
    kernels.tabulate(values, dither_.data, n_signs_, query);
    Query whole{query.codes + n_signs_, query.half_sums + n_signs_ / kChunk * 2, 0, 0, 0, 0};
    kernels.quantise(values + n_signs_, dither_.data + n_signs_, width - n_signs_, whole);
    query.scale = whole.scale;
    query.norm = whole.norm + query.sign_scale;
    query.values = values;
    query.turned_norm = query.spread;
    query.rounding += kernels.weighted_norm(rows.dense(row), size_weights_.data, rows.n_features);
    const double parts[] = {query.spread, sign_step_weight_ * query.sign_scale,
                            step_weight_ * (whole.scale ? whole.scale : whole.error_norm),
                            query.rounding};
    query.spread = float(std::sqrt(std::inner_product(parts, std::end(parts), parts, 0.0)));
  }
}

Queries::Queries(const Kernels& kernels, const Encoder& encoder, int width, int capacity)
    : kernels_(kernels),
      encoder_(encoder),
      width_(width),
      n_sums_((width + kChunk - 1) / kChunk * 2),
      keeps_values_(encoder.n_signs()),
      values_(std::size_t(keeps_values_ ? capacity : std::min(capacity, kRowsAtOnce)) * width),
      codes_(std::size_t(capacity) * width),
      half_sums_(std::size_t(capacity) * n_sums_),
      tables_(std::size_t(capacity) * 4 * encoder.n_signs()),
      queries_(capacity) {
  for (std::size_t i = 0; i < std::size_t(capacity); ++i) {
    queries_[i].codes = &codes_[i * width];
    queries_[i].half_sums = &half_sums_[i * n_sums_];
    queries_[i].tables = tables_.data() + i * 4 * encoder.n_signs();
  }
}

void Queries::encode(const Rows& rows) {
  for (int64_t first = 0; first < rows.size; first += kRowsAtOnce) {
    const Rows part = rows.slice(first, kRowsAtOnce);
    part.require_finite(kernels_);
    encoder_.encode(kernels_, part, width_, &values_[keeps_values_ * first * width_],
                    &queries_[first]);
  }
}

}  // namespace manyclass
