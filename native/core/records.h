// Signs laid out by class, for a stage that reads a few classes here and there.
#pragma once

#include <cstring>

#include "kernels/kernels.h"
#include "memory.h"
#include "validation.h"

namespace manyclass {

class RecordTable : public SignRecords {
 public:
  RecordTable(int n_entries, int n_signs)
      : SignRecords{nullptr, round_up(n_signs / 8 + 3 * sizeof(float), 32), n_signs},
        memory_(table_memory(std::size_t(n_entries) * stride)) {
    bytes = memory_.data();
  }

  // Sign j is bit j % 8 of `codes[j / 8 * step]`.
  void write(int entry, const uint8_t* codes, int step, float scale, float offset, float spread) {
    uint8_t* record = &memory_[std::size_t(entry) * stride];
    for (int start = 0; start < n_signs / 8; start += 4) {
      uint32_t word = 0;
      for (int i = 0; i < 8; ++i) {
        word |= spread_out(codes[(start + i / 2) * step] >> i % 2 * 4 & 15) << i;
      }
      std::memcpy(record + start, &word, sizeof word);
    }
    const float columns[] = {scale, offset, spread};
    std::memcpy(record + n_signs / 8, columns, sizeof columns);
  }

  float spread(int entry) const {
    float columns[3];
    std::memcpy(columns, bytes + std::size_t(entry) * stride + n_signs / 8, sizeof columns);
    return columns[2];
  }

 private:
  // Bit j of a nibble becomes bit 0 of byte j.
  static uint32_t spread_out(uint32_t nibble) { return nibble * 0x00204081 & 0x01010101; }

  Scratch<uint8_t> memory_;
};

}  // namespace manyclass
