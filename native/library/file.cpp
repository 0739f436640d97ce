#include "file.h"

#include <cfloat>
#include <climits>
#include <cmath>
#include <cstring>
#include <filesystem>
#include <fstream>

namespace manyclass {
namespace {

constexpr int kFormat = 2;
constexpr uint64_t kMaxHeaderBytes = 100'000'000;

// zlib's, eight bytes a step. It is here so that the library needs nothing but C++'s own.
uint32_t crc32(const uint8_t* bytes, std::size_t n) {
  static const auto tables = [] {
    std::array<std::array<uint32_t, 256>, 8> tables;
    for (uint32_t byte = 0; byte < 256; ++byte) {
      uint32_t sum = byte;
      for (auto& table : tables) {
        for (int bit = 0; bit < 8; ++bit) sum = sum >> 1 ^ (sum & 1 ? 0xedb88320 : 0);
        table[byte] = sum;
      }
    }
    return tables;
  }();
  uint32_t sum = ~0u;
  for (; n >= 8; n -= 8, bytes += 8) {
    uint32_t next = 0;
    for (int i = 0; i < 8; ++i) next ^= tables[7 - i][bytes[i] ^ uint8_t(uint64_t(sum) >> 8 * i)];
    sum = next;
  }
  for (; n; --n) sum = sum >> 8 ^ tables[0][*bytes++ ^ uint8_t(sum)];
  return ~sum;
}

int64_t count(const Record& value) {
  require(value.is_number_unsigned() && value.get<uint64_t>() <= INT64_MAX, "A count is damaged.");
  return value.get<int64_t>();
}

}  // namespace

std::string tag_of(const Record& record) { return record.at("type"); }

bool has(const Record& record, const char* field) {
  return record.contains(field) && !record.at(field).is_null();
}

int integer(const Record& value) {
  require(count(value) < 1 << 30, "A count is too large.");
  return value.get<int>();
}

float to_float(double value) {
  return std::abs(value) > FLT_MAX ? std::copysign(INFINITY, value) : float(value);
}

float number(const Record& value) {
  if (value.is_object()) return std::strtof(value.at("value").get<std::string>().c_str(), nullptr);
  return to_float(value.get<double>());
}

void refuse_part(const Record& record) {
  throw std::invalid_argument("The file has a part of type '" + tag_of(record).substr(0, 40) +
                              "' where this release knows none.");
}

File::File(const char* path) {
  std::error_code error;
  const std::filesystem::path name = std::filesystem::u8path(path);
  const uint64_t size = std::filesystem::file_size(name, error);
  if (error) throw std::invalid_argument(error.message() + ".");
  std::ifstream file(name, std::ios::binary);
  require(file.is_open(), "The file cannot be read.");
  load(size, [&](void* into, uint64_t n) {
    require(bool(file.read(static_cast<char*>(into), n)), "The file is truncated.");
  });
}

File::File(const void* bytes, std::size_t size) {
  const char* next = static_cast<const char*>(bytes);
  load(size, [&](void* into, uint64_t n) {
    std::memcpy(into, next, n);
    next += n;
  });
}

void File::load(uint64_t size, const std::function<void(void*, uint64_t)>& read) {
  uint64_t length = 0;
  char opening = 0;
  require(size > sizeof length, "The file is truncated.");
  read(&length, sizeof length), read(&opening, 1);
  require(length && length <= kMaxHeaderBytes && opening == '{', "This is not a manyclass model.");
  require(length <= size - sizeof length, "The file is truncated.");
  std::string text(length, opening);
  read(&text[1], length - 1);
  header_ = Record::parse(text);
  require(has(header_, "__metadata__") && has(header_.at("__metadata__"), "manyclass"),
          "This is not a manyclass model: give it to manyclass compress.");
  const Record& metadata = header_.at("__metadata__");
  description_ = Record::parse(text = metadata.at("manyclass").get<std::string>());
  const int format = integer(description_.at("format"));
  require(format >= kFormat, "The file is in format 1: load it in Python, and save it again.");
  require(format == kFormat, "The file is in a newer format than this release reads.");
  const uint32_t sum = crc32(reinterpret_cast<const uint8_t*>(text.data()), text.size());
  require(metadata.at("manyclass.crc32") == std::to_string(sum),
          "The file's description fails its checksum.");

  n_bytes_ = size - sizeof length - length;
  read(data_.emplace(table_memory(n_bytes_)).data(), n_bytes_);
  for (const auto& [name, listed] : description_.at("tensors").items()) {
    const View<const uint8_t> stored = bytes(header_.at(name));
    require(crc32(stored.data, stored.size()) == count(listed.at("crc32")),
            "A tensor fails its checksum.");
  }
}

View<const uint8_t> File::bytes(const Record& entry) const {
  const Record& offsets = entry.at("data_offsets");
  const int64_t start = count(offsets.at(0)), end = count(offsets.at(1));
  require(start <= end && end <= n_bytes_, "The file is truncated.");
  return {data_->data() + start, {end - start}};
}

const uint8_t* File::place(const Record& tensor, int item_bytes, int64_t* shape, int n_axes) const {
  const Record &placed = entry(tensor), &sides = placed.at("shape");
  const Record& listed = description_.at("tensors").at(tensor.at("name").get<std::string>());
  require(sides.size() == std::size_t(n_axes) && listed.at("dtype") == type_of(tensor),
          "A tensor is of the wrong shape or type.");
  double n_bytes = item_bytes;  // which cannot overflow
  for (int axis = 0; axis < n_axes; ++axis) {
    n_bytes *= shape[axis] = count(sides.at(axis));
    require(shape[axis] == count(listed.at("shape").at(axis)) && shape[axis] <= n_bytes_,
            "A tensor is of the wrong shape.");
  }
  const View<const uint8_t> stored = bytes(placed);
  require(n_bytes == stored.size() && (stored.data - data_->data()) % item_bytes == 0,
          "A tensor is out of place.");
  return stored.data;
}

}  // namespace manyclass
