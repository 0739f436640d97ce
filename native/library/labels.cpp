// Labels of any kind as text, as Python prints them.
#include <charconv>
#include <cmath>

#include "parts.h"

namespace manyclass {
namespace {

using Labels = std::vector<std::string>;

template <class T>
std::string number_as_text(T value) {
  char text[32];
  if constexpr (std::is_integral_v<T>) {
    return {text, std::to_chars(text, std::end(text), value).ptr};
  } else {
    // Both forms have the fewest digits that tell the value apart. Python chooses by its size.
    const T size = std::abs(value);
    const bool is_plain = size == 0 || (size >= T(1e-4) && size < T(1e16));
    const auto form = is_plain ? std::chars_format::fixed : std::chars_format::scientific;
    const std::string label(text, std::to_chars(text, std::end(text), value, form).ptr);
    return is_plain && label.find('.') == label.npos ? label + ".0" : label;
  }
}

std::string as_text(const Record& label) {
  if (label.is_number_float()) return number_as_text(label.get<double>());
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
  for (int64_t i = 0; i < values.size(); ++i) labels.push_back(number_as_text(values.data[i]));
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
