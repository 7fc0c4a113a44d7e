#include "advice.h"

#include <algorithm>
#include <cstdint>

#include "paths.h"
#include "wide_places.h"

namespace confine {
namespace {

// A hostile program must not fill the monitor's memory.
constexpr std::size_t kMaxWanted = 200'000;
constexpr std::size_t kMaxHopeless = 20;

constexpr int kFirstEphemeralPort = 32'768;  // ip(7)

// Nothing for a port that the tree has itself, or will have once it may listen.
std::optional<std::string> withSteadyPort(Word word, const std::string& value,
                                          const Sandbox& sandbox) {
  const std::size_t start = value.rfind(':') + 1;
  const std::string host = value.substr(0, start);
  const int port = parseNumber(value.substr(start), UINT16_MAX).value_or(0);
  const bool isLocal = host.starts_with("127.") || host == "[::1]:" || host == "localhost:" ||
                       host == "0.0.0.0:" || host == "[::]:";
  if (word == Word::Net && isLocal && sandbox.sockets.hasListened(port)) {
    return std::nullopt;
  }
  // A loopback wildcard would open every local service.
  const bool isOneOff = port >= kFirstEphemeralPort && !sandbox.words.mentions(value.substr(start));
  return isOneOff && (word == Word::Listen || !isLocal) ? host + "*" : value;
}

}  // namespace

bool asksTooMuch(const Denial& denial) {
  return denial.remedy && !denial.isNew && denial.remedy->word <= Word::Write &&
         isDirectory(denial.remedy->value) && isTooWide(denial.remedy->value);
}

void Advice::add(const Denial& denial, const std::string& program) {
  if (denial.isHarmless) {
    return;
  }
  // In the next run, a pseudo-terminal's number may be that of one of the user's own.
  if (!denial.remedy || isWithin(denial.remedy->value, "/dev/pts") || size() >= kMaxWanted) {
    if (withoutRemedy_.size() < kMaxHopeless) {
      withoutRemedy_.insert(denial.message);
    }
  } else if (denial.remedy->word <= Word::Write) {
    files_.try_emplace({denial.remedy->word, denial.remedy->value},
                       FileUse{.isNew = denial.isNew,
                               .isExclusive = denial.isExclusive,
                               .isDatabase = nameOf(program) == "sqlite3",
                               .spelling = denial.spelling});
  } else {
    others_.emplace(denial.remedy->word, denial.remedy->value);
  }
}

Advice::Result Advice::conclude(const Sandbox& sandbox, const Occasion& occasion) const {
  FileAdvice advice = adviseOnFiles(files_, sandbox.words, occasion);
  for (const auto& [word, value] : others_) {
    const bool hasPort = word == Word::Net || word == Word::Listen;
    if (const auto steady = hasPort ? withSteadyPort(word, value, sandbox) : value) {
      advice.rules.emplace(word, *steady);
    }
  }
  advice.refusals.insert(withoutRemedy_.begin(), withoutRemedy_.end());
  Result result{.unanswered = {advice.refusals.begin(), advice.refusals.end()}};
  for (const auto& [word, value] : advice.rules) {
    result.rules.push_back({word, value});
  }
  return result;
}

}  // namespace confine
