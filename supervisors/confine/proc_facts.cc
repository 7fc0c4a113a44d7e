#include "proc_facts.h"

#include <algorithm>
#include <charconv>

#include "paths.h"

namespace confine {

std::string procOf(std::int64_t id) { return "/proc/" + std::to_string(id); }

std::string readProc(std::int64_t id, const std::string& name) {
  constexpr std::size_t kMaxSize = std::size_t{1} << 20;  // the list of groups can be long
  return readStart(joinPath(procOf(id), name), kMaxSize);
}

std::optional<std::uint64_t> numberIn(std::string_view text, std::string_view key, int base) {
  const std::size_t start = text.find("\n" + std::string(key) + ":");
  if (start == std::string_view::npos) {
    return std::nullopt;
  }
  text.remove_prefix(std::min(text.find_first_not_of(" \t", start + key.size() + 2), text.size()));
  std::uint64_t number = 0;
  const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), number, base);
  return error == std::errc{} ? std::optional(number) : std::nullopt;
}

std::optional<int> parentOfZombie(std::int64_t pid) {
  const std::string status = readProc(pid, "status");
  if (status.find("\nState:\tZ") == std::string::npos || numberIn(status, "Threads") != 1) {
    return std::nullopt;
  }
  return static_cast<int>(numberIn(status, "PPid").value_or(0));
}

}  // namespace confine
