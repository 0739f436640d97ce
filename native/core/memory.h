// Working memory, and hints to the cache.
#pragma once

#include <algorithm>
#include <cstdint>
#include <memory>
#include <vector>

namespace manyclass {

// To the second-level cache, which can wait on over twice as many lines as the first.
inline void prefetch([[maybe_unused]] const void* line) {
#if defined(__GNUC__)
  __builtin_prefetch(line, 0, 2);
#endif
}

inline void prefetch(const void* start, std::size_t bytes) {
  for (std::size_t at = 0; at < std::min<std::size_t>(bytes, 4096); at += 64) {
    prefetch(static_cast<const char*>(start) + at);
  }
}

// Uninitialised memory that starts on a cache line.
template <class T>
class Scratch {
 public:
  explicit Scratch(std::size_t n) : bytes_(new char[n * sizeof(T) + 63]) {}
  T* data() const {
    return reinterpret_cast<T*>((reinterpret_cast<std::uintptr_t>(bytes_.get()) + 63) / 64 * 64);
  }
  T& operator[](std::size_t i) const { return data()[i]; }

 private:
  std::unique_ptr<char[]> bytes_;
};

// Makes room for n more. push_back would stall on reading whole an item written by the field.
template <class T>
T* extend(std::vector<T>& items, std::size_t n) {
  items.resize(items.size() + n);
  return items.data() + items.size() - n;
}

}  // namespace manyclass
