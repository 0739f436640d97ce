#include "matrices.h"

#include <cfloat>

namespace manyclass {
namespace {

Table table_of(const uint8_t* codes, int64_t size, int64_t width, View<const float> scale,
               View<const float> offset, View<const float> spread) {
  require(size < 1 << 30 && width < 1 << 30, "A table is too large.");
  return {codes,     scale.shaped(size), offset.shaped(size), spread.shaped(size),
          int(size), int(width),         int(width)};
}

}  // namespace

template <class T>
Head::Head(StoredWeights::Type type, View<const T, 2> values, View<const float> bias)
    : n_classes(values.side(0)),
      n_features(values.side(1)),
      bias(bias.shaped(n_classes)),
      weights_{type, values.data, sizeof(T), n_features} {}

Head::Head(View<const float, 2> weights, View<const float> bias)
    : Head(StoredWeights::kFloat32, weights, bias) {}

Head::Head(View<const uint16_t, 2> halves, View<const float> bias, bool is_bfloat16)
    : Head(is_bfloat16 ? StoredWeights::kBfloat16 : StoredWeights::kFloat16, halves, bias) {}

Head::Head(View<const int8_t, 2> codes, View<const float> bias, View<const float> scale,
           View<const float> gain, View<const float> mean)
    : Head(StoredWeights::kInt8, codes, bias) {
  weights_.scale = scale.shaped(n_classes);
  weights_.gain = gain.shaped(n_features);
  weights_.mean = mean.shaped(n_features);
}

Head::Head(const Head& base, View<const int8_t, 2> fractions, View<const int32_t> fine_features)
    : Head(base) {
  weights_.n_fine = fine_features.side(0);
  require(weights_.type == StoredWeights::kInt8 && !places_ &&
              all_below(fine_features.data, weights_.n_fine, n_features),
          "The second bytes do not suit their weights.");
  weights_.fractions = fractions.shaped(n_classes, weights_.n_fine);
  weights_.fine_features = fine_features.data;
}

Head::Head(const Rows& by_class, View<const float> bias) : Head(bias.side(0), by_class.n_features) {
  require(by_class.is_sparse(), "These weights are not sparse.");
  this->bias = bias.shaped(by_class.size);
  sparse_ = by_class;
}

Head::Head(const Head& base, View<const float, 2> added, View<const int32_t> places,
           View<const float> bias)
    : Head(base.with_weights()) {
  const int64_t n_added = added.shape[0];
  require(!base.places_ && base.weights_.values && n_added < 1 << 30,
          "These weights cannot be edited.");
  added_ = {StoredWeights::kFloat32, added.shaped(n_added, n_features), sizeof(float), n_features};
  n_classes = places.side(0);
  require(all_below(places.data, n_classes, n_stored_ + n_added), "A class is out of range.");
  places_ = places.data;
  this->bias = bias.shaped(n_classes);
}

Head::Head(int n_features, HostWeights host, View<const float> bias)
    : Head(bias.side(0), n_features) {
  require(host.read, "The host's weights need a function that reads them.");
  this->bias = bias.data;
  host_ = host;
}

Head::Head(int n_classes, int n_features)
    : n_classes(n_classes), n_features(n_features), bias(nullptr), weights_{} {
  require(n_classes > 0 && n_features > 0, "A head needs classes and features.");
}

bool Head::is_in_place(int first, int n) const {
  if (sparse_ || host_) return false;
  const Place start = place(first);
  for (int c = 1; places_ && c < n; ++c) {
    const Place next = place(first + c);
    if (&next.in != &start.in || next.row != start.row + c) return false;
  }
  return start.in.type == StoredWeights::kFloat32;
}

void Head::widen(const Kernels& kernels, int index, const SparseRow* only, float* out) const {
  const Place at = place(index);
  if (host_) {
    host_->read(host_->context, index, out);
    for (int j = 0; host_->scale != 1 && j < n_features; ++j) out[j] *= host_->scale;
  } else if (sparse_) {
    if (!only) std::fill_n(out, n_features, 0.f);
    for (int64_t i = 0; only && i < only->size; ++i) out[only->indices[i]] = 0;
    const auto [features, values, n] = sparse_->sparse(index);
    for (int64_t i = 0; i < n; ++i) out[features[i]] = values[i];
  } else if (at.in.type == StoredWeights::kFloat32) {
    std::copy_n(reinterpret_cast<const float*>(at.address(0)), n_features, out);
  } else {
    kernels.widen(at.in, at.row, only, out);
  }
}

const float* Head::rows(const Kernels& kernels, int first, int n, const SparseRow* only) const {
  if (is_in_place(first, n)) return reinterpret_cast<const float*>(place(first).address(0));
  thread_local std::vector<float> wide;
  wide.resize(std::max(wide.size(), std::size_t(n) * n_features));
  for (int c = 0; c < n; ++c) widen(kernels, first + c, only, &wide[std::size_t(c) * n_features]);
  return wide.data();
}

void Head::widen(int first, View<float, 2> out) const {
  with_weights();
  require(first >= 0 && out.side(0) <= n_classes - first, "A class is out of range.");
  float* row = out.shaped(out.side(0), n_features);
  const Kernels& kernels = choose_kernels();
  for (int c = 0; c < out.side(0); ++c, row += n_features) widen(kernels, first + c, nullptr, row);
}

float Head::score(const Kernels& kernels, const Rows& X, int64_t at, int index) const {
  if (!X.is_sparse()) return X.dot(kernels, at, rows(kernels, index, 1)) + bias[index];
  const SparseRow row = X.sparse(at);
  const Place found = place(index);
  for (int64_t i = 0; weights_.values && i < row.size; ++i) prefetch(found.address(row.indices[i]));
  return kernels.score_sparse(row, rows(kernels, index, 1, &row)) + bias[index];
}

RoundedWeights rounded_by_feature(View<const int8_t, 2> codes, View<const float, 2> grids) {
  require(codes.side(1) % kLanes == 0, "Rounded weights must fill whole lanes.");
  const float* pairs = grids.shaped(codes.side(0), 2);
  return {codes.data, reinterpret_cast<const RoundedWeights::Grid*>(pairs), codes.side(1)};
}

Projection by_feature(View<const float, 2> weights, View<const float> bias) {
  const int width = weights.side(1);
  require(width % kLanes == 0, "A projection's outputs must fill whole lanes.");
  return {weights.data, bias.shaped(width), kLanes, width, weights.side(0), width / kLanes};
}

InterleavedTable::InterleavedTable(View<const uint8_t, 4> codes, View<const float> scale,
                                   View<const float> offset, View<const float> spread, int packed,
                                   int bits)
    : Table(table_of(codes.shaped(codes.side(0), codes.side(1), kLanes, 4), codes.shape[0] * kLanes,
                     codes.shape[1] * 4, scale, offset, spread)) {
  require(packed ? bits == 4 || bits == 2 || bits == 1 : bits == 8,
          "Packed codes must have 4, 2 or 1 bits.");
  require(
      packed >= 0 && packed < 1 << 16 && packed % kChunk == 0 && packed / 8 * bits <= entry_bytes,
      "Packed codes must fill whole chunks of their table.");
  this->packed = packed;
  this->bits = bits;
  width += packed - packed / 8 * bits;
  require(width % kLanes == 0, "A scanned table's width must fill whole lanes.");
  require(bits > 1 || (packed <= kMaxSigns && (width == packed || width == packed + kWholeCodes)),
          "Packed codes of 1 bit must be followed by 32 whole ones, or none.");
}

void InterleavedTable::require_entries(int n) const {
  require(size == round_up(n, kLanes), "A table does not match its head.");
  require(std::all_of(offset + n, offset + size, [](float value) { return value == -INFINITY; }),
          "A table's padding could be selected.");
}

GatheredTable::GatheredTable(View<const uint8_t, 2> codes, View<const float> scale,
                             View<const float> offset, View<const float> spread)
    : Table(table_of(codes.data, codes.side(0), codes.side(1), scale, offset, spread)) {
  require(width % 64 == 0, "A gathered table's width must fill whole cache lines.");
}

float reach_of(const Kernels& kernels, const Table& table) {
  const double n_chunks = double(table.width) / kChunk + 1;
  const double reach =
      (kernels.peak(table.scale, table.size) + traits(table).has_signs) * 0x1p16 * n_chunks +
      kernels.peak(table.spread, table.size) * 0x1p8;
  const bool has_nan = std::isnan(kernels.peak(table.offset, table.size));
  return reach < FLT_MAX && !has_nan ? float(reach) : INFINITY;
}

}  // namespace manyclass
