// A head from a file, with the margins that suit each length of list.
#pragma once

#include "parts.h"

namespace manyclass {

class Model {
 public:
  explicit Model(const char* path);

  int n_features() const { return search_->n_features; }
  void top_k(const float* rows, int64_t n_rows, int k, int64_t* indices, float* scores) const;

  std::vector<std::string> labels;

 private:
  struct ByLength {
    int shortest;
    std::optional<Margins> margins;
  };

  void add_screened(const Record& compressed, const Head&);

  const File file_;
  Parts parts_{file_};
  const Search* search_;
  std::vector<ByLength> lists_{{1, {}}};
};

}  // namespace manyclass
