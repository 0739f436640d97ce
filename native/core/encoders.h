// Rows as the int8 queries that a table is multiplied with.
#pragma once

#include <optional>

#include "matrices.h"
#include "memory.h"
#include "rows.h"

namespace manyclass {

class Encoder {
 public:
  virtual ~Encoder() = default;
  virtual bool fits(int n_features, int width) const = 0;
  virtual bool takes_sparse_rows() const = 0;
  // How many of its first codes are for signs, and so have tables.
  virtual int n_signs() const { return 0; }
  // Whether its spreads bound every error, for any row.
  virtual bool is_rigorous() const { return false; }
  // Whether they do so but for a chance that no row can raise.
  virtual bool is_proved() const { return is_rigorous(); }
  // Fills a query for each row. `values` has room for `width` floats a row.
  virtual void encode(const Kernels&, const Rows&, int width, float* values, Query*) const = 0;
};

// Rows as the outputs of pseudo-classifiers.
class Projecting : public Encoder {
 public:
  bool takes_sparse_rows() const override { return true; }
  void encode(const Kernels&, const Rows&, int width, float* values, Query*) const override;
  // Whether any row's outputs are true, but for an error that its spread covers.
  virtual bool bounds_its_errors() const { return true; }
  // Writes the outputs to `values`, and fills only the queries' spreads.
  virtual void project(const Kernels&, const Rows&, int width, float* values, Query*) const = 0;
};

// In float32. A row's spread is the norm of its outputs times `spread_weights`.
class Projector final : public Projecting {
 public:
  Projector(View<const float, 2> weights, View<const float> bias, View<const float> spread_weights);

  bool fits(int n_features, int width) const override;
  void project(const Kernels&, const Rows&, int width, float* values, Query*) const override;

 private:
  Projection projection_;
  const float* spread_weights_;
  std::optional<Scratch<float>> panels_;
};

// The same from weights in int8, of which a long sparse row reads a quarter of the bytes. It
// gives no spread. Outputs from `rank` on are padding.
class RoundedProjector final : public Encoder {
 public:
  RoundedProjector(View<const int8_t, 2> codes, View<const float, 2> grids, View<const float> bias,
                   int rank);

  bool fits(int n_features, int width) const override;
  bool takes_sparse_rows() const override { return true; }
  void encode(const Kernels&, const Rows&, int width, float* values, Query*) const override;

 private:
  RoundedWeights weights_;
  const float* bias_;
  int rank_;
  std::vector<int32_t> all_features_;  // a dense row's indices
};

// Rows at full width, with a spread that bounds every rounding (see index/screen/full_width.py).
class Balancer final : public Encoder {
 public:
  Balancer(View<const float> mean, View<const float> gain, float error_weight);

  bool fits(int n_features, int width) const override;
  bool takes_sparse_rows() const override { return false; }
  bool is_rigorous() const override { return true; }
  void encode(const Kernels&, const Rows&, int width, float* values, Query*) const override;

 private:
  int n_features_;
  const float *mean_, *gain_;
  float error_weight_;
};

// Rows at low rank for a quarter of the bytes and a fraction of the time: each row is balanced and
// rounded, and the pseudo-classifiers are a table that it scans. The balancer's spread, which is
// mostly its rounding error, counts toward the row's by `balanced_weight`.
class TableProjector final : public Projecting {
 public:
  TableProjector(const Balancer&, const InterleavedTable&, View<const float> spread_weights,
                 float balanced_weight);

  bool bounds_its_errors() const override { return false; }
  bool fits(int n_features, int width) const override;
  void project(const Kernels&, const Rows&, int width, float* values, Query*) const override;

 private:
  Balancer balancer_;
  Table table_;
  const float* spread_weights_;
  float balanced_weight_;
};

// In int16, for half the bytes and time of float32, with a bound on all that this rounds away
// (see screens/int16_projection.py). Each weight is for one of the balanced row's norms.
class FineProjector final : public Projecting {
 public:
  struct Errors {
    float of_row_error, of_row, of_value;
  };

  FineProjector(View<const float> mean, View<const float> gain, View<const int16_t, 4> codes,
                View<const float> scale, View<const float> spread_weights,
                View<const float> errors);

  bool fits(int n_features, int width) const override;
  bool takes_sparse_rows() const override { return false; }
  void project(const Kernels&, const Rows&, int width, float* values, Query*) const override;

 private:
  int n_features_;
  const float *mean_, *gain_;
  FineProjection projection_;
  const float* spread_weights_;
  Errors errors_;
};

// Rows for a table of signs (see index/screen/signs.py). The projector's outputs are rounded at
// random, by `dither`. To its spread come each part's step, and the row's size for float32's sake.
class SignEncoder final : public Encoder {
 public:
  SignEncoder(const Projecting*, int n_signs, View<const float> dither, float sign_step_weight,
              float step_weight, View<const float> size_weights);

  bool fits(int n_features, int width) const override;
  bool takes_sparse_rows() const override { return false; }
  int n_signs() const override { return n_signs_; }
  bool is_proved() const override {
    return projector_->bounds_its_errors() && n_signs_ >= size_weights_.size();
  }
  void encode(const Kernels&, const Rows&, int width, float* values, Query*) const override;

 private:
  const Projecting* projector_;
  int n_signs_;
  View<const float> dither_, size_weights_;
  float sign_step_weight_, step_weight_;
};

// Memory for a block of queries.
class Queries {
 public:
  Queries(const Kernels&, const Encoder&, int width, int capacity);

  Query& operator[](int slot) { return queries_[slot]; }
  // Refuses rows that are not finite.
  void encode(const Rows&);

 private:
  const Kernels& kernels_;
  const Encoder& encoder_;
  int width_, n_sums_;
  bool keeps_values_;  // of every row, for a sieve
  Scratch<float> values_;
  Scratch<int8_t> codes_;
  Scratch<int16_t> half_sums_;
  Scratch<uint8_t> tables_;
  Scratch<Query> queries_;
};

}  // namespace manyclass
