#include "specc/input_record.h"

#include <fmt/format.h>
#include <sys/stat.h>

#include <charconv>
#include <functional>

#include "chaperone/errors.h"
#include "runtime/base/text_file.h"
#include "specc/whole_file.h"

namespace chaperone::specc {
namespace {

constexpr std::size_t kMaxInputSize = std::size_t{64} << 20;
constexpr std::size_t kDigits = 16;

std::string digits(std::size_t number) { return fmt::format("{:016x}", number); }

// Each field is followed by its length, so the record reads from the end.
void addField(std::string& entry, std::string_view field) {
  (entry += field) += digits(field.size());
}

std::optional<std::string_view> takeField(std::string_view& entry) {
  std::size_t size = 0;
  if (entry.size() < kDigits ||
      std::from_chars(entry.end() - kDigits, entry.end(), size, 16).ptr != entry.end() ||
      size > entry.size() - kDigits) {
    return std::nullopt;
  }
  const std::string_view field = entry.substr(entry.size() - kDigits - size, size);
  entry.remove_suffix(kDigits + size);
  return field;
}

std::string stateOf(const std::optional<std::string>& text) { return text ? '+' + *text : "-"; }

std::string checksum(std::string_view bytes) {
  return digits(std::hash<std::string_view>()(bytes));
}

}  // namespace

std::optional<std::string> readInput(const std::string& path) {
  if (struct stat status{}; ::stat(path.c_str(), &status) != 0 || !S_ISREG(status.st_mode)) {
    return std::nullopt;
  }
  return withoutByteOrderMark(readWholeFile(path, kMaxInputSize));
}

std::string withRecord(std::string library, const Inputs& inputs) {
  addField(library, "");
  for (const auto& [path, text] : inputs) {
    addField(library, stateOf(text));
    addField(library, path);
  }
  addField(library, checksum(library));
  return library;
}

bool isUpToDate(std::string_view entry) {
  if (const auto sum = takeField(entry); sum != checksum(entry)) {
    return false;
  }
  try {
    while (const auto path = takeField(entry)) {
      if (path->empty()) {
        return true;
      }
      if (takeField(entry) != stateOf(readInput(std::string(*path)))) {
        return false;
      }
    }
  } catch (const Error&) {
    return false;  // the compiler will say what is wrong with the file
  }
  return false;
}

}  // namespace chaperone::specc
