// A head from a file, with the search that suits each length of list.
#pragma once

#include "parts.h"

namespace manyclass {

class Model {
 public:
  explicit Model(const char* path);

  int n_features() const { return searches_.front().search->n_features; }
  void top_k(const float* rows, int64_t n_rows, int k, int64_t* indices, float* scores) const;

  std::vector<std::string> labels;

 private:
  struct ByLength {
    int shortest;
    const Search* search;
  };

  void add_screened(const Record& compressed, const Head&);

  const File file_;
  Parts parts_{file_};
  std::vector<ByLength> searches_;
};

}  // namespace manyclass
