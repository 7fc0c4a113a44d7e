#include "specc/source_file.h"

#include <fmt/format.h>

#include <algorithm>
#include <utility>

#include "chaperone/errors.h"
#include "runtime/base/text_file.h"
#include "specc/bounds.h"
#include "specc/whole_file.h"

namespace chaperone::specc {

SourceFile::SourceFile(std::string path, std::string text)
    : path_(std::move(path)), text_(withoutByteOrderMark(std::move(text))), lineStarts_{0} {
  for (std::size_t i = 0; i < text_.size(); ++i) {
    if (text_[i] == '\n' || (text_[i] == '\r' && text_[i + 1] != '\n')) {
      lineStarts_.push_back(i + 1);
    }
  }
}

SourceFile SourceFile::read(const std::string& path) {
  std::string text = readWholeFile(path, kMaxFileSize);
  if (text.starts_with("\xff\xfe") || text.starts_with("\xfe\xff")) {
    throw Error(fmt::format("{} is in UTF-16; save it as UTF-8", path));
  }
  if (text.find('\0') != std::string::npos) {
    throw Error(fmt::format("{} is not a spec: it holds NUL bytes", path));
  }
  return {path, std::move(text)};
}

std::string_view SourceFile::baseName() const {
  return std::string_view(path_).substr(path_.rfind('/') + 1);
}

int SourceFile::lineOf(std::size_t offset) const {
  return static_cast<int>(std::ranges::upper_bound(lineStarts_, offset) - lineStarts_.begin());
}

std::size_t SourceFile::startOfLine(int line) const {
  return lineStarts_.at(static_cast<std::size_t>(line - 1));
}

}  // namespace chaperone::specc
