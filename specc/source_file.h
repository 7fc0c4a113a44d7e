#pragma once

#include <cstddef>
#include <string>
#include <string_view>
#include <vector>

namespace chaperone::specc {

// The text of one spec, without any byte-order mark.
class SourceFile {
 public:
  SourceFile(std::string path, std::string text);

  // Throws an Error that names the file.
  static SourceFile read(const std::string& path);

  [[nodiscard]] const std::string& path() const { return path_; }
  [[nodiscard]] std::string_view baseName() const;
  [[nodiscard]] const std::string& text() const { return text_; }

  [[nodiscard]] int lineOf(std::size_t offset) const;
  [[nodiscard]] std::size_t startOfLine(int line) const;

 private:
  std::string path_;
  std::string text_;
  std::vector<std::size_t> lineStarts_;
};

// A range of bytes.
struct Location {
  const SourceFile* file = nullptr;
  std::size_t begin = 0;
  std::size_t end = 0;

  [[nodiscard]] int line() const { return file->lineOf(begin); }
};

}  // namespace chaperone::specc
