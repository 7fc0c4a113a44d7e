#pragma once

#include <charconv>
#include <concepts>
#include <string>
#include <string_view>
#include <vector>

#include "chaperone/errors.h"

namespace journal {

// One line of a journal's log: a word and its fields. docs/undo.md lists them.
class Record {
 public:
  template <class... Fields>
  explicit Record(std::string_view word, const Fields&... fields) {
    add(word);
    (add(fields), ...);
  }
  static Record parse(std::string_view line);  // throws Error

  void add(std::string_view field) { fields_.emplace_back(field); }
  void add(std::integral auto number) { fields_.push_back(std::to_string(number)); }

  [[nodiscard]] std::string line() const;
  [[nodiscard]] const std::string& word() const { return fields_.front(); }
  [[nodiscard]] std::size_t size() const { return fields_.size(); }

  // The word is field 0. Both throw Error.
  [[nodiscard]] const std::string& text(std::size_t index) const;
  template <std::integral Number>
  [[nodiscard]] Number number(std::size_t index) const {
    const std::string& digits = text(index);
    Number value = 0;
    const auto [end, error] = std::from_chars(digits.data(), digits.data() + digits.size(), value);
    if (error != std::errc{} || end != digits.data() + digits.size()) {
      throw chaperone::Error("a number is malformed");
    }
    return value;
  }

 private:
  Record() = default;

  std::vector<std::string> fields_;
};

}  // namespace journal
