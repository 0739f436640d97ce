// Builds the table of kernels from an instruction set's lanes. portable.cpp documents them.
#pragma once

#include "noise.h"
#include "odds.h"
#include "planes.h"
#include "project.h"
#include "quantise.h"
#include "scan.h"
#include "score.h"
#include "signs.h"
#include "widen.h"

namespace manyclass {
namespace {

template <class Isa>
constexpr Kernels make_kernels(const char* name) {
  return {name,
          peak,
          project<Isa>,
          project_sparse<Isa>,
          project_fine<Isa>,
          project_rounded<Isa>,
          weighted_norm<Isa>,
          balance,
          quantise<Isa>,
          quantise_fine<Isa>,
          tabulate<Isa>,
          scan<Isa>,
          bound_records<Isa>,
          pick<Isa>,
          bin_buckets,
          sift<Isa>,
          refine<Isa>,
          lane_peaks<Isa>,
          collect<Isa>,
          count,
          score<Isa>,
          score_panels<Isa>,
          score_sparse<Isa>,
          widen,
          add_scaled,
          to_odds,
          add_noise};
}

}  // namespace
}  // namespace manyclass
