// Working memory, and hints to the cache.
#pragma once

#include <algorithm>
#include <cstdint>
#include <memory>
#include <vector>

#if defined(__linux__)
#include <sys/mman.h>
#endif

namespace manyclass {

// To the second-level cache, which can wait on over twice as many lines as the first.
inline void prefetch([[maybe_unused]] const void* line) {
#if defined(__GNUC__)
  __builtin_prefetch(line, 0, 2);
  asm volatile("");  // or else GCC takes a function that only prefetches for one that does nothing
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

// Zeroed memory for a table that is read here and there, so on large pages where there are any.
inline Scratch<uint8_t> table_memory(std::size_t n) {
  Scratch<uint8_t> memory(n);
#if defined(MADV_HUGEPAGE)
  constexpr std::size_t kPage = 1 << 21;
  const std::size_t skipped = -reinterpret_cast<std::uintptr_t>(memory.data()) % kPage;
  if (n >= skipped + kPage) madvise(&memory[skipped], (n - skipped) / kPage * kPage, MADV_HUGEPAGE);
#endif
  std::fill_n(memory.data(), n, 0);
  return memory;
}

// A list of plain items. Unlike a vector it does not write to the room that it makes, and unlike
// push_back it lets an item be written by the field, with no stall on reading it whole.
template <class T>
class Growing {
 public:
  T* data() const { return items_.get(); }
  T* begin() const { return data(); }
  T* end() const { return data() + size_; }
  T& operator[](std::size_t i) const { return items_[i]; }
  std::size_t size() const { return size_; }
  bool empty() const { return !size_; }
  void clear() { size_ = 0; }
  void shorten(std::size_t size) { size_ = size; }

  // Returns the first of n more items.
  T* extend(std::size_t n) {
    if (size_ + n > capacity_) grow(size_ + n);
    size_ += n;
    return end() - n;
  }

 private:
  void grow(std::size_t size) {
    capacity_ = std::max({size, 2 * capacity_, std::size_t(64)});
    std::unique_ptr<T[]> larger(new T[capacity_]);
    std::copy(begin(), end(), larger.get());
    items_ = std::move(larger);
  }

  std::unique_ptr<T[]> items_;
  std::size_t size_ = 0, capacity_ = 0;
};

}  // namespace manyclass
