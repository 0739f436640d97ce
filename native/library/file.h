// A model file in format 2, read whole and verified (docs/model-format.md).
#pragma once

#include <functional>
#include <nlohmann/json.hpp>
#include <optional>
#include <string>
#include <type_traits>

#include "../core/memory.h"
#include "../core/validation.h"

namespace manyclass {

using Record = nlohmann::json;

std::string tag_of(const Record&);
// Whether a field is there, and not null.
bool has(const Record&, const char* field);
int integer(const Record&);
float to_float(double);  // what float32 cannot hold becomes infinite
float number(const Record&);
[[noreturn]] void refuse_part(const Record&);

class File {
 public:
  explicit File(const char* path);
  File(const void* bytes, std::size_t size);

  const Record& model() const { return description_.at("model"); }

  template <class T>
  bool holds(const Record& tensor) const {
    const char* kind = std::is_floating_point_v<T> ? "F" : std::is_signed_v<T> ? "I" : "U";
    return type_of(tensor) == kind + std::to_string(8 * sizeof(T));
  }
  std::string type_of(const Record& tensor) const { return entry(tensor).at("dtype"); }

  // The view lasts as long as the file does.
  template <class T, int N = 1>
  View<const T, N> view(const Record& tensor) const {
    require(holds<T>(tensor) || (std::is_same_v<T, uint8_t> && type_of(tensor) == "BOOL"),
            "A tensor is of the wrong type.");
    View<const T, N> view{};
    view.data = reinterpret_cast<const T*>(place(tensor, sizeof(T), view.shape.data(), N));
    return view;
  }

 private:
  // `read` fills its first argument with the next bytes, of `size` in all.
  void load(uint64_t size, const std::function<void(void*, uint64_t)>& read);
  const Record& entry(const Record& tensor) const {
    return header_.at(tensor.at("name").get<std::string>());
  }
  View<const uint8_t> bytes(const Record& entry) const;
  const uint8_t* place(const Record& tensor, int item_bytes, int64_t* shape, int n_axes) const;

  Record header_, description_;
  std::optional<Scratch<uint8_t>> data_;
  int64_t n_bytes_;
};

}  // namespace manyclass
