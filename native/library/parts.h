// The core's objects, from a file's records. They borrow from the file and from these parts.
#pragma once

#include "../core/cascade.h"
#include "../core/lists.h"
#include "../manyclass.h"
#include "file.h"

namespace manyclass {

class Parts {
 public:
  // `host` is needed only while a head is made.
  Parts(const File& file, const manyclass_weights* host) : file_(file), host_(host) {}

  // These three take a `linear_head`.
  std::vector<int32_t> barred(const Record&) const;
  Head head(const Record&);
  const Search& plain_search(const Record&);

  Screen screen(const Record&, const Head&);
  std::vector<std::string> labels(const Record&) const;

  template <class T, class... Arguments>
  T& keep(Arguments&&... arguments) {
    const auto part = std::make_shared<T>(std::forward<Arguments>(arguments)...);
    kept_.push_back(part);
    return *part;
  }

 private:
  View<const float> floats(const Record& record, const char* field) const {
    return file_.view<float>(record.at(field));
  }
  template <int N>
  View<const float, N> in_float32(const Record& doubles);
  Head hosted_head(const Record&) const;
  Head low_precision_head(const Record&) const;
  const FeatureLists& feature_lists(const Record&);
  Head sparse_head(const Record&);
  InterleavedTable table(const Record&) const;
  Balancer balancer(const Record&) const;
  const Projecting* projector(const Record&);
  const Encoder* encoder(const Record&);
  Stage stage(const Record&);
  const Sieve& sieve(const Record&);

  const File& file_;
  const manyclass_weights* const host_;
  std::vector<std::shared_ptr<void>> kept_;
};

}  // namespace manyclass
