/* Opens and searches each file, and prints how many opened. */
#include <manyclass.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { kRows = 8, kMost = 60 };

int main(int argc, char** argv) {
  int n_opened = 0;
  for (int at = 1; at < argc; ++at) {
    manyclass_model* model;
    if (manyclass_open(argv[at], &model)) {
      if (model || !strstr(manyclass_error(), argv[at])) return 1;
      continue;
    }
    const int64_t n = kRows * manyclass_n_features(model);
    float *rows = malloc(n * sizeof *rows), scores[kRows * kMost];
    int64_t best[kRows * kMost];
    for (int64_t i = 0; i < n; ++i) rows[i] = (i * i * 7919 % 1009 - 504) / 256.f;
    for (int k = 1; k <= kMost; k = 3 * k + 1) {
      if (manyclass_top_k(model, rows, kRows, k, best, at % 2 ? scores : NULL)) continue;
      for (int i = 0; i < kRows * k; ++i) {
        if (!manyclass_label(model, best[i])) return 1;
      }
    }
    const int64_t excluded[] = {1, 0};
    for (int k = 1; k <= 3; k += 2) {
      manyclass_top_k_excluding(model, rows, kRows, k, excluded, 2, best, scores);
      manyclass_probabilities(model, rows, kRows, k, excluded, at % 3, best, scores);
    }
    free(rows);
    manyclass_close(model);
    ++n_opened;
  }
  printf("%d\n", n_opened);
  return 0;
}
