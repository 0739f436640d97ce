/* Search a manyclass model from C, or from any language that can call C.
 *
 * A function that returns int returns 0, or an error that manyclass_error() explains. Any number
 * of threads may share a model. */
#ifndef MANYCLASS_H
#define MANYCLASS_H

#include <stddef.h>
#include <stdint.h>

#if defined(_WIN32) && defined(MANYCLASS_BUILDING)
#define MANYCLASS_API __declspec(dllexport)
#elif defined(__GNUC__)
#define MANYCLASS_API __attribute__((visibility("default")))
#else
#define MANYCLASS_API
#endif

#ifdef __cplusplus
extern "C" {
#endif

typedef struct manyclass_model manyclass_model;

/* Reads and verifies a plain or compressed head in format 2. The path is UTF-8. On an error,
 * *model is NULL. */
MANYCLASS_API int manyclass_open(const char* path, manyclass_model** model);

/* The weights of a program that has its own copy, in any form. `read` writes one class's
 * n_features weights. `prefetch` may be NULL: it is told of a class that is about to be read. Both
 * are called on the threads that search, and `context` must last until the model is closed. */
typedef struct {
  int64_t n_classes, n_features;
  void (*read)(void* context, int64_t index, float* weights);
  void (*prefetch)(void* context, int64_t index);
  void* context;
} manyclass_weights;

/* Opens what `manyclass compress --screen-only` wrote. Each class's weights are read once, and any
 * that the screen was not made for are refused. */
MANYCLASS_API int manyclass_open_screen(const char* path, const manyclass_weights* weights,
                                        manyclass_model** model);

/* Opens either kind of file from its bytes, which are copied. For a whole head, `weights` is NULL.
 */
MANYCLASS_API int manyclass_open_memory(const void* bytes, size_t n_bytes,
                                        const manyclass_weights* weights, manyclass_model** model);

/* Writes each row's k best classes and their scores, best first. `rows` holds n_rows * n_features
 * values, a row after another. `indices` and `scores` take n_rows * k; `scores` may be NULL. */
MANYCLASS_API int manyclass_top_k(const manyclass_model* model, const float* rows, int64_t n_rows,
                                  int k, int64_t* indices, float* scores);

/* The same among all but the `excluded` classes, which hold for every row of the call and may come
 * in any order. A place that no class fills has the index -1, and a score of minus infinity. */
MANYCLASS_API int manyclass_top_k_excluding(const manyclass_model* model, const float* rows,
                                            int64_t n_rows, int k, const int64_t* excluded,
                                            int64_t n_excluded, int64_t* indices, float* scores);

/* The same with probabilities, which are shared among the classes that are not excluded. A place
 * that no class fills has 0. With no exclusions, `excluded` may be NULL. */
MANYCLASS_API int manyclass_probabilities(const manyclass_model* model, const float* rows,
                                          int64_t n_rows, int k, const int64_t* excluded,
                                          int64_t n_excluded, int64_t* indices,
                                          float* probabilities);

/* These are -1 for no model. */
MANYCLASS_API int64_t manyclass_n_features(const manyclass_model* model);
MANYCLASS_API int64_t manyclass_n_classes(const manyclass_model* model);

/* A class's label in UTF-8, which lasts until the model is closed; or NULL if there is none. */
MANYCLASS_API const char* manyclass_label(const manyclass_model* model, int64_t index);

/* This thread's last error, which lasts until its next one. */
MANYCLASS_API const char* manyclass_error(void);

/* No other thread may be using the model. NULL is ignored. */
MANYCLASS_API void manyclass_close(manyclass_model* model);

#ifdef __cplusplus
}
#endif

#endif
