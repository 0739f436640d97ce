// Labels of any kind as text, as Python prints them.
#include <charconv>

#include "parts.h"

namespace manyclass {
namespace {

using Labels = std::vector<std::string>;

std::string as_text(const Record& label) {
  if (label.is_string()) return label;
  if (label.is_boolean()) return label.get<bool>() ? "True" : "False";
  if (label.is_object()) return label.at("value");
  require(!label.is_array(), "A label is damaged.");
  return label.is_null() ? "None" : label.dump();
}

template <class T>
bool read_as(const File& file, const Record& tensor, Labels& labels) {
  if (!file.holds<T>(tensor)) return false;
  const View<const T> values = file.view<T>(tensor);
  for (int64_t i = 0; i < values.size(); ++i) {
    char text[32];
    std::string& label =
        labels.emplace_back(text, std::to_chars(text, std::end(text), values.data[i]).ptr);
    if (std::is_floating_point_v<T> && label.find_first_of(".en") == label.npos) label += ".0";
  }
  return true;
}

template <class... Types>
bool read_numbers(const File& file, const Record& tensor, Labels& labels) {
  return (read_as<Types>(file, tensor, labels) || ...);
}

}  // namespace

Labels Parts::labels(const Record& record) const {
  Labels labels;
  if (tag_of(record) == "tensor" &&
      read_numbers<int8_t, int16_t, int32_t, int64_t, uint8_t, uint16_t, uint32_t, uint64_t, float,
                   double>(file_, record, labels)) {
    return labels;
  }
  const View<const uint8_t> bytes = file_.view<uint8_t>(record);
  const uint8_t *at = bytes.data, *end = at + bytes.size();
  if (tag_of(record) == "labels") {
    for (const Record& label : Record::parse(at, end)) labels.push_back(as_text(label));
  } else if (tag_of(record) == "tensor") {
    for (; at < end; ++at) labels.push_back(as_text(*at != 0));
  } else {
    const std::string type = record.at("dtype");
    require(type.rfind("|S", 0) == 0, "Labels must be text or numbers: rename these classes.");
    int width = 0;
    std::from_chars(type.data() + 2, type.data() + type.size(), width);
    for (; width > 0 && end - at >= width; at += width)
      labels.emplace_back(at, std::find(at, at + width, 0));
  }
  return labels;
}

}  // namespace manyclass
