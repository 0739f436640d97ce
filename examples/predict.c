/* Print the best labels for rows of float32 values on standard input.
 *
 * cc predict.c $(pkg-config --cflags --libs manyclass) -o predict
 * ./predict model.safetensors 3 < rows.bin
 */
#include <manyclass.h>
#include <stdio.h>
#include <stdlib.h>

int main(int argc, char** argv) {
  manyclass_model* model;
  if (argc != 3) return fprintf(stderr, "Usage: %s MODEL K < ROWS\n", argv[0]), 2;
  if (manyclass_open(argv[1], &model)) return fprintf(stderr, "%s\n", manyclass_error()), 1;

  const int k = atoi(argv[2]);
  const size_t n_features = manyclass_n_features(model);
  float *row = calloc(n_features, sizeof *row), *scores = calloc(k, sizeof *scores);
  int64_t* best = calloc(k, sizeof *best);
  int error = 0;
  while (row && !error && fread(row, sizeof *row, n_features, stdin) == n_features) {
    error = manyclass_top_k(model, row, 1, k, best, scores);
    for (int i = 0; !error && i < k; ++i) {
      printf("%s\t%.9g%c", manyclass_label(model, best[i]), scores[i], i + 1 < k ? '\t' : '\n');
    }
  }
  if (error) fprintf(stderr, "%s\n", manyclass_error());

  free(row), free(scores), free(best);
  manyclass_close(model);
  return error;
}
