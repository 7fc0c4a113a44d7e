#include "record.h"

namespace journal {

Record Record::parse(std::string_view line) {
  constexpr int kHex = 16;
  Record record;
  record.fields_.emplace_back();
  for (std::size_t i = 0; i < line.size(); ++i) {
    unsigned char byte = 0;
    if (line[i] == ' ') {
      record.fields_.emplace_back();
    } else if (line[i] != '%') {
      record.fields_.back() += line[i];
    } else if (i + 2 < line.size() &&
               std::from_chars(&line[i + 1], &line[i + 2] + 1, byte, kHex).ptr ==
                   &line[i + 2] + 1) {
      record.fields_.back() += static_cast<char>(byte);
      i += 2;
    } else {
      throw chaperone::Error("an escape is malformed");
    }
  }
  return record;
}

std::string Record::line() const {
  constexpr std::string_view kDigits = "0123456789ABCDEF";
  std::string line;
  for (const std::string& field : fields_) {
    for (const char letter : field) {
      const auto byte = static_cast<unsigned char>(letter);
      if (byte > ' ' && byte <= '~' && byte != '%') {
        line += letter;
      } else {
        line += {'%', kDigits[byte >> 4U], kDigits[byte & 0xFU]};
      }
    }
    line += ' ';
  }
  line.back() = '\n';
  return line;
}

const std::string& Record::text(std::size_t index) const {
  if (index >= fields_.size()) {
    throw chaperone::Error("a field is missing");
  }
  return fields_[index];
}

}  // namespace journal
