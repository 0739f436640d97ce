// The C interface. Every exception ends here.
#include <cstdio>

#include "../manyclass.h"
#include "model.h"

struct manyclass_model : manyclass::Model {
  using Model::Model;
};

namespace {

thread_local char last_error[1024];  // with room of its own, as the error may be a lack of memory

template <class Action>
int guarded(const char* path, const Action& action) noexcept {
  const auto fail = [&](const char* why) {
    std::snprintf(last_error, sizeof last_error, "%.600s%s%s", path ? path : "", path ? ": " : "",
                  why);
    return 1;
  };
  try {
    action();
    return 0;
  } catch (const std::bad_alloc&) {
    return fail("There is too little memory.");
  } catch (const nlohmann::json::exception&) {
    return fail("The file's description is damaged.");
  } catch (const std::exception& error) {
    return fail(error.what());
  }
}

}  // namespace

using manyclass::require;

int manyclass_open(const char* path, manyclass_model** model) {
  return manyclass_open_screen(path, nullptr, model);
}

int manyclass_open_screen(const char* path, const manyclass_weights* weights,
                          manyclass_model** model) {
  if (model) *model = nullptr;
  return guarded(path, [&] {
    require(path && model, "The path and the place for the model must not be NULL.");
    *model = new manyclass_model(weights, path);
  });
}

int manyclass_open_memory(const void* bytes, size_t n_bytes, const manyclass_weights* weights,
                          manyclass_model** model) {
  if (model) *model = nullptr;
  return guarded(nullptr, [&] {
    require(bytes && model, "The bytes and the place for the model must not be NULL.");
    *model = new manyclass_model(weights, bytes, n_bytes);
  });
}

int manyclass_top_k(const manyclass_model* model, const float* rows, int64_t n_rows, int k,
                    int64_t* indices, float* scores) {
  return manyclass_top_k_excluding(model, rows, n_rows, k, nullptr, 0, indices, scores);
}

int manyclass_top_k_excluding(const manyclass_model* model, const float* rows, int64_t n_rows,
                              int k, const int64_t* excluded, int64_t n_excluded, int64_t* indices,
                              float* scores) {
  return guarded(nullptr, [&] {
    require(model && (n_rows == 0 || (rows && indices)), "Only the scores may be NULL.");
    model->top_k({rows, n_rows, k, excluded, n_excluded, indices, scores});
  });
}

int manyclass_probabilities(const manyclass_model* model, const float* rows, int64_t n_rows, int k,
                            const int64_t* excluded, int64_t n_excluded, int64_t* indices,
                            float* probabilities) {
  return guarded(nullptr, [&] {
    require(model && (n_rows == 0 || (rows && indices && probabilities)),
            "Only the excluded classes may be NULL.");
    model->probabilities({rows, n_rows, k, excluded, n_excluded, indices, probabilities});
  });
}

int64_t manyclass_n_features(const manyclass_model* model) {
  return model ? model->n_features() : -1;
}

int64_t manyclass_n_classes(const manyclass_model* model) {
  return model ? int64_t(model->labels.size()) : -1;
}

const char* manyclass_label(const manyclass_model* model, int64_t index) {
  const int error = guarded(nullptr, [&] {
    require(index >= 0 && index < manyclass_n_classes(model), "There is no such class.");
  });
  return error ? nullptr : model->labels[index].c_str();
}

const char* manyclass_error(void) { return last_error; }

void manyclass_close(manyclass_model* model) { delete model; }
