#pragma once

#include <string>
#include <string_view>

namespace chaperone::specc {

// Collects indented lines of C++.
class CodeWriter {
 public:
  explicit CodeWriter(std::size_t depth = 0) : depth_(depth) {}

  void line(std::string_view text = {}) {
    text_.append(text.empty() ? 0 : 2 * depth_, ' ').append(text) += '\n';
  }
  void open(std::string_view head) {
    line(head.empty() ? "{" : std::string(head) + " {");
    ++depth_;
  }
  void close(std::string_view tail = "}") {
    --depth_;
    line(tail);
  }
  void reopen(std::string_view text) {
    close(text);
    ++depth_;
  }
  void append(const CodeWriter& other) { text_ += other.text_; }

  [[nodiscard]] const std::string& text() const { return text_; }

 private:
  std::string text_;
  std::size_t depth_;
};

}  // namespace chaperone::specc
