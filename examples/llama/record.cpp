// Save what reaches a model's output layer as it reads a text, for `manyclass compress
// --calibrate`.
#include <fstream>
#include <sstream>
#include <thread>

#include "llama_model.h"

constexpr int kPassage = 256, kMostTokens = 8192;  // more rows make no better screen

void write_npy(const char* path, const std::vector<float>& rows, size_t n_features) {
  std::string header = "{'descr': '<f4', 'fortran_order': False, 'shape': (" +
                       std::to_string(rows.size() / n_features) + ", " +
                       std::to_string(n_features) + ")}";
  header.resize(117, ' ');  // which puts the rows at byte 128
  std::ofstream file(path, std::ios::binary);
  file.write("\x93NUMPY\1\0\x76\0", 10) << header << '\n';
  file.write(reinterpret_cast<const char*>(rows.data()), rows.size() * sizeof(float));
  require(bool(file.flush()), std::string(path) + " cannot be written.");
}

int main(int argc, char** argv) try {
  require(argc == 4, "Usage: record MODEL.gguf TEXT ROWS.npy");
  std::ostringstream text;
  require(bool(text << std::ifstream(argv[2]).rdbuf()), std::string(argv[2]) + " has no text.");
  const llama_model_ptr model = load_model(argv[1]);
  std::vector<llama_token> tokens = tokenize(model.get(), text.str());
  tokens.resize(std::min<size_t>(tokens.size(), kMostTokens));
  Context context(model.get(), kPassage, std::max(1u, std::thread::hardware_concurrency()));

  std::vector<float> rows;
  std::vector<int8_t> has_output(kPassage, true);
  for (size_t first = 0; first < tokens.size(); first += kPassage) {
    llama_batch batch =
        llama_batch_get_one(&tokens[first], std::min<size_t>(kPassage, tokens.size() - first));
    batch.logits = has_output.data();
    llama_memory_clear(llama_get_memory(context.get()), false);
    const std::vector<float>& found = context.decode(batch);
    rows.insert(rows.end(), found.begin(), found.end());
  }
  write_npy(argv[3], rows, llama_model_n_embd(model.get()));
  std::printf("Saved %zu rows to %s.\n", tokens.size(), argv[3]);
} catch (const std::exception& error) {
  std::fprintf(stderr, "%s\n", error.what());
  return 1;
}
