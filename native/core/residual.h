// A stage that halves the error of a scan of signs, by a second bit for each coordinate: the sign
// of what the first one left (see screens/proved/residual.py). It stands in for refinement in int8.
#pragma once

#include <cmath>

#include "records.h"

namespace manyclass {

class ResidualSigns {
 public:
  // There is a row of `codes`, a scale and a spread for each of the scan's entries.
  ResidualSigns(View<const uint8_t, 2> codes, View<const float> scale, View<const float> spread,
                float margin, float rounding_gain)
      : size(codes.side(0)),
        records_(size, signs_in(codes)),
        margin_(margin),
        rounding_gain_(rounding_gain) {
    const float *scales = scale.shaped(size), *spreads = spread.shaped(size);
    for (int entry = 0; entry < size; ++entry) {
      records_.write(entry, codes.data + entry * codes.shape[1], 1, scales[entry], 0,
                     spreads[entry]);
    }
  }

  int n_signs() const { return records_.n_signs; }

  // The row's spread is mostly its norm. The rest is for rounding, which a second bit does not
  // halve.
  float spread_of(const Query& query) const {
    const double norm = query.turned_norm, rest = double(query.spread) * query.spread - norm * norm;
    return float(std::sqrt(norm * norm + rounding_gain_ * rounding_gain_ * rest));
  }

  // Writes what takes these entries' estimates from the scan to their bounds here.
  void rise(const Kernels& kernels, Query query, const int32_t* entries, int n, float* out) const {
    query.spread = spread_of(query);
    kernels.bound_records(records_, entries, n, query, margin_, out);
  }

  // How far an entry's bound here is above its estimate here, for each unit of `spread_of`.
  float doubt(int entry) const { return margin_ * records_.spread(entry); }

  const int size;

 private:
  static int signs_in(View<const uint8_t, 2> codes) {
    require(codes.side(1) <= kMaxSigns / 8 && codes.side(1) * 8 % kChunk == 0,
            "Residual signs must fill whole chunks.");
    return codes.side(1) * 8;
  }

  RecordTable records_;
  const float margin_, rounding_gain_;
};

}  // namespace manyclass
