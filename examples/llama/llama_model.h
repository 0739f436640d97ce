// A model and a context of stock llama.cpp, which can stop before the output layer.
#pragma once

#include <llama-cpp.h>

#include <cstdio>
#include <cstring>
#include <stdexcept>
#include <string>
#include <vector>

inline void require(bool holds, const std::string& message) {
  if (!holds) throw std::runtime_error(message);
}

inline llama_model_ptr load_model(const char* path) {
  llama_log_set(
      [](ggml_log_level level, const char* text, void*) {
        if (level == GGML_LOG_LEVEL_ERROR) std::fputs(text, stderr);
      },
      nullptr);
  ggml_backend_load_all();
  llama_model_params params = llama_model_default_params();
  params.n_gpu_layers = 0;
  llama_model_ptr model(llama_model_load_from_file(path, params));
  require(bool(model), std::string(path) + " cannot be loaded.");
  return model;
}

inline std::vector<llama_token> tokenize(const llama_model* model, const std::string& text) {
  const auto into = [&](llama_token* tokens, int room) {
    return llama_tokenize(llama_model_get_vocab(model), text.data(), text.size(), tokens, room,
                          true, true);
  };
  std::vector<llama_token> tokens(-into(nullptr, 0));
  into(tokens.data(), tokens.size());
  return tokens;
}

class Context {
 public:
  Context(llama_model* model, int n_tokens, int n_threads) {
    llama_context_params params = llama_context_default_params();
    params.n_ctx = params.n_batch = n_tokens;
    params.n_threads = params.n_threads_batch = n_threads;
    params.cb_eval = watch;
    params.cb_eval_user_data = this;
    own_.reset(llama_init_from_model(model, params));
    require(bool(own_), "The context cannot be made.");
  }
  Context(const Context&) = delete;  // llama.cpp holds its address

  // Returns the output layer's input for each token that has an output, one after another. Unless
  // `with_head` is set, that layer is never computed, and llama.cpp's logits mean nothing.
  const std::vector<float>& decode(llama_batch batch, bool with_head = false) {
    rows_.clear();
    with_head_ = with_head;
    require(!llama_decode(own_.get(), batch), "llama.cpp could not decode the tokens.");
    require(!rows_.empty(), "This model has no tensor named result_norm in float32.");
    return rows_;
  }

  llama_context* get() const { return own_.get(); }

 private:
  // llama.cpp first asks which tensors are wanted, and then shows each. Returning false stops it.
  static bool watch(ggml_tensor* tensor, bool is_asking, void* context) {
    if (is_asking)
      return !std::strcmp(tensor->name, "result_norm") && tensor->type == GGML_TYPE_F32;
    Context& self = *static_cast<Context*>(context);
    const size_t n_before = self.rows_.size();
    self.rows_.resize(n_before + ggml_nelements(tensor));
    ggml_backend_tensor_get(tensor, self.rows_.data() + n_before, 0, ggml_nbytes(tensor));
    return self.with_head_;
  }

  llama_context_ptr own_;
  std::vector<float> rows_;
  bool with_head_ = false;
};
