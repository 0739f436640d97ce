// Continue a prompt on stock llama.cpp, with manyclass in place of its output layer.
// docs/llama.md says how to build and run it, and what it cannot do.
#include <algorithm>

#include "fast_head.h"

// llama.cpp rounds the row of features to 8 bits, so its logits are only near ours. A model that
// does more after result_norm than the screen knows of is much further off.
void require_same_logits(llama_token_data_array ours, const float* theirs, int n_tokens) {
  const auto [lowest, highest] = std::minmax_element(theirs, theirs + n_tokens);
  for (const llama_token_data* token = ours.data; token < ours.data + ours.size; ++token) {
    require(std::abs(token->logit - theirs[token->id]) <= 0.1f * (*highest - *lowest),
            "This model's logits are not those of its output layer, so it cannot be sped up.");
  }
}

int main(int argc, char** argv) try {
  require(argc >= 4 && argc <= 8,
          "Usage: generate MODEL.gguf SCREEN PROMPT [TOKENS=64] [TOP_K=40] [THREADS=1] [SEED=0]");
  const auto number = [&](int at, int usual, int least) {
    char* end = nullptr;
    const long value = at < argc ? std::strtol(argv[at], &end, 10) : usual;
    require((!end || !*end) && value >= least && value < 1 << 30, "A number is out of range.");
    return int(value);
  };
  const int n_new = number(4, 64, 1), k = number(5, 40, 1);

  const llama_model_ptr model = load_model(argv[1]);
  const llama_vocab* vocab = llama_model_get_vocab(model.get());
  FastHead head(argv[1], argv[2]);
  std::vector<llama_token> tokens = tokenize(model.get(), argv[3]);
  require(!tokens.empty(), "The prompt is empty.");
  require(int(tokens.size()) + n_new <= llama_model_n_ctx_train(model.get()),
          "The prompt and the new tokens are more than the model's context holds.");
  Context context(model.get(), tokens.size() + n_new, number(6, 1, 1));

  // The search stands in for the top-k sampler. With k = 1, decoding is greedy.
  const llama_sampler_ptr sampler(llama_sampler_chain_init(llama_sampler_chain_default_params()));
  llama_sampler_chain_add(sampler.get(), llama_sampler_init_top_p(0.95f, 1));
  llama_sampler_chain_add(sampler.get(), llama_sampler_init_temp(0.8f));
  llama_sampler_chain_add(sampler.get(), llama_sampler_init_dist(number(7, 0, 0)));

  std::fputs(argv[3], stdout);
  for (int step = 0; step < n_new; ++step) {
    const bool is_checked = step == 0;  // the one step on which llama.cpp runs its own layer too
    const llama_batch batch = llama_batch_get_one(tokens.data(), tokens.size());
    llama_token_data_array best = head.best(context.decode(batch, is_checked), k);
    if (is_checked) {
      require_same_logits(best, llama_get_logits_ith(context.get(), -1),
                          llama_vocab_n_tokens(vocab));
    }
    llama_sampler_apply(sampler.get(), &best);
    tokens = {best.data[best.selected].id};
    llama_sampler_accept(sampler.get(), tokens[0]);
    if (llama_vocab_is_eog(vocab, tokens[0])) break;

    char piece[256];
    const int n_bytes = llama_token_to_piece(vocab, tokens[0], piece, sizeof piece, 0, false);
    std::fwrite(piece, 1, std::max(n_bytes, 0), stdout);
    std::fflush(stdout);
  }
  std::puts("");
} catch (const std::exception& error) {
  std::fprintf(stderr, "%s\n", error.what());
  return 1;
}
