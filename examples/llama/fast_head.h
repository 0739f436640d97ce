// A GGUF's output layer, searched by manyclass. The weights stay in the file, as they are
// quantised.
#pragma once

#include <fcntl.h>
#include <ggml-cpp.h>
#include <manyclass.h>
#include <sys/mman.h>
#include <unistd.h>

#include <cmath>
#include <memory>

#include "llama_model.h"

class FastHead {
 public:
  FastHead(const char* gguf_path, const char* screen_path) {
    ggml_context* shapes = nullptr;
    const gguf_context_ptr file(gguf_init_from_file(gguf_path, {true, &shapes}));
    const ggml_context_ptr owned(shapes);
    require(bool(file), std::string(gguf_path) + " is not a GGUF file.");
    const ggml_tensor* head = ggml_get_tensor(shapes, "output.weight");
    if (!head) head = ggml_get_tensor(shapes, "token_embd.weight");  // to which it is then tied
    require(head, std::string(gguf_path) + " has no output layer.");
    n_features_ = head->ne[0], row_bytes_ = head->nb[1];
    to_float_ = ggml_get_type_traits(head->type)->to_float;
    map(gguf_path, ggml_nbytes(head),
        gguf_get_data_offset(file.get()) +
            gguf_get_tensor_offset(file.get(), gguf_find_tensor(file.get(), head->name)));

    const std::string name =
        gguf_get_val_str(file.get(), gguf_find_key(file.get(), "general.architecture"));
    const int64_t cap = gguf_find_key(file.get(), (name + ".final_logit_softcapping").c_str());
    if (cap >= 0) cap_ = gguf_get_val_f32(file.get(), cap);

    const manyclass_weights weights{head->ne[1], n_features_, read, prefetch, this};
    manyclass_model* model;
    if (manyclass_open_screen(screen_path, &weights, &model)) require(false, manyclass_error());
    model_.reset(model);
  }
  FastHead(const FastHead&) = delete;  // manyclass holds its address

  // Returns the k best tokens for the last of these rows, as llama.cpp's samplers take them.
  llama_token_data_array best(const std::vector<float>& rows, int k) {
    tokens_.resize(k), logits_.resize(k), best_.clear();
    const float* row = &rows[rows.size() - n_features_];
    if (manyclass_top_k(model_.get(), row, 1, k, tokens_.data(), logits_.data()))
      require(false, manyclass_error());
    for (int i = 0; i < k; ++i) {
      const float logit = cap_ ? cap_ * std::tanh(logits_[i] / cap_) : logits_[i];
      best_.push_back({llama_token(tokens_[i]), logit, 0});
    }
    return {best_.data(), best_.size(), -1, true};
  }

 private:
  // llama.cpp maps the same file, so the two share its memory.
  void map(const char* path, size_t n_bytes, size_t offset) {
    const int file = open(path, O_RDONLY);
    const size_t skipped = offset % sysconf(_SC_PAGESIZE), size = skipped + n_bytes;
    void* start = mmap(nullptr, size, PROT_READ, MAP_SHARED, file, offset - skipped);
    close(file);
    require(start != MAP_FAILED, std::string(path) + " cannot be mapped.");
    mapping_.reset(start, [size](void* mapped) { munmap(mapped, size); });
    weights_ = static_cast<const char*>(start) + skipped;
  }

  // ggml's quantised dot product would round the row of features too, so the weights are widened.
  static void read(void* context, int64_t token, float* out) {
    const FastHead& self = *static_cast<FastHead*>(context);
    const char* row = self.weights_ + token * self.row_bytes_;
    if (self.to_float_) return self.to_float_(row, out, self.n_features_);
    std::memcpy(out, row, self.row_bytes_);  // float32 already
  }

  static void prefetch(void* context, int64_t token) {
    const FastHead& self = *static_cast<FastHead*>(context);
    const char* row = self.weights_ + token * self.row_bytes_;
    for (size_t at = 0; at < self.row_bytes_; at += 64) __builtin_prefetch(row + at, 0, 0);
    __builtin_prefetch(row + self.row_bytes_ - 1, 0, 0);
  }

  std::shared_ptr<void> mapping_;
  const char* weights_;
  int64_t n_features_;
  size_t row_bytes_;
  ggml_to_float_t to_float_;
  float cap_ = 0;
  std::unique_ptr<manyclass_model, void (*)(manyclass_model*)> model_{nullptr, manyclass_close};
  std::vector<int64_t> tokens_;
  std::vector<float> logits_;
  std::vector<llama_token_data> best_;
};
