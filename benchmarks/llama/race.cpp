// Stock llama.cpp, the same with our head, and the same with no head, in turns on one thread.
//
// race MODEL.gguf SCREEN K STEPS_FILE < PROMPTS writes, for each step: each side's seconds, the
// search's share of ours, stock's token, our token, our k best, and the row. All are float32.
#include <chrono>
#include <fstream>
#include <iostream>

#include "fast_head.h"

constexpr int kSteps = 32, kContext = 256;

template <class Action>
float seconds(const Action& action) {
  const auto start = std::chrono::steady_clock::now();
  action();
  return std::chrono::duration<float>(std::chrono::steady_clock::now() - start).count();
}

llama_sampler_ptr sampler_for(int k) {
  llama_sampler_ptr chain(llama_sampler_chain_init(llama_sampler_chain_default_params()));
  if (k > 1) llama_sampler_chain_add(chain.get(), llama_sampler_init_top_k(k));
  llama_sampler_chain_add(chain.get(),
                          k > 1 ? llama_sampler_init_dist(0) : llama_sampler_init_greedy());
  return chain;
}

int main(int, char** argv) {
  const int k = std::atoi(argv[3]);
  const llama_model_ptr model = load_model(argv[1]);
  FastHead head(argv[1], argv[2]);
  Context ours(model.get(), kContext, 1);
  llama_context_params params = llama_context_default_params();
  params.n_ctx = kContext, params.n_threads = params.n_threads_batch = 1;
  const llama_context_ptr stock(llama_init_from_model(model.get(), params));
  const llama_sampler_ptr their_sampler = sampler_for(k), our_sampler = sampler_for(k);
  std::ofstream out(argv[4], std::ios::binary);

  int turn = 0;
  for (std::string line; std::getline(std::cin, line); ++turn) {
    std::vector<llama_token> prompt = tokenize(model.get(), line), text(kSteps + 1);
    std::vector<std::vector<float>> steps(kSteps, std::vector<float>(6));
    const auto start = [&](llama_context* context) {
      llama_memory_clear(llama_get_memory(context), false);
      llama_decode(context, llama_batch_get_one(prompt.data(), prompt.size() - 1));
    };
    const auto batch = [&](int step) { return llama_batch_get_one(&text[step], 1); };

    // We write the text, and the other two follow it, so that all three do the same work.
    start(ours.get()), text[0] = prompt.back();
    for (int step = 0; step < kSteps; ++step) {
      const std::vector<float>* row;
      llama_token_data_array best;
      std::vector<float>& found = steps[step];
      found[1] = seconds([&] { row = &ours.decode(batch(step)); });
      found[1] += found[3] = seconds([&] {
        best = head.best(*row, k);
        llama_sampler_apply(our_sampler.get(), &best);
      });
      found[5] = text[step + 1] = best.data[best.selected].id;
      for (int i = 0; i < k; ++i) found.push_back(best.data[i].id);
      found.insert(found.end(), row->begin(), row->end());
    }
    for (int side = 0; side < 2; ++side) {
      const bool is_stock = side == turn % 2;
      start(is_stock ? stock.get() : ours.get());
      for (int step = 0; step < kSteps; ++step) {
        steps[step][is_stock ? 0 : 2] = seconds([&] {
          if (!is_stock) return void(ours.decode(batch(step)));
          llama_decode(stock.get(), batch(step));
          steps[step][4] = llama_sampler_sample(their_sampler.get(), stock.get(), -1);
        });
      }
    }
    for (const std::vector<float>& found : steps)
      out.write(reinterpret_cast<const char*>(found.data()), found.size() * sizeof(float));
  }
}
