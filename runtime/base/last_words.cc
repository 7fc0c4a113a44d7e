#include "runtime/base/last_words.h"

#include <sys/uio.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <tuple>

namespace chaperone {
namespace {

Rescuable* rescuable = nullptr;

}  // namespace

void setRescuable(Rescuable* buffer) { rescuable = buffer; }

void sayLastWords(std::string_view culprit, std::string_view deed) {
  if (Rescuable* buffer = std::exchange(rescuable, nullptr)) {
    buffer->rescue();
  }
  const auto parts = std::to_array<std::string_view>(
      {culprit.empty() ? "chaperone: the monitor" : "chaperone: the supervisor ", culprit, " ",
       deed, "; a program that Chaperone started is killed\n"});
  std::array<iovec, parts.size()> line{};
  std::ranges::transform(parts, line.begin(), [](std::string_view part) {
    return iovec{const_cast<char*>(part.data()), part.size()};
  });
  std::ignore = ::writev(STDERR_FILENO, line.data(), line.size());
}

}  // namespace chaperone
