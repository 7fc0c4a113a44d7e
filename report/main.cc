// `chaperone report`.

#include <fcntl.h>
#include <fmt/format.h>

#include <array>
#include <cerrno>
#include <cstring>

#include "chaperone/errors.h"
#include "report/log_reader.h"
#include "report/summary.h"
#include "report/timeline.h"
#include "runtime/base/command_line.h"
#include "runtime/base/companion.h"
#include "runtime/base/printable.h"

namespace chaperone::report {
namespace {

// With its two names swapped, the command would destroy the log that it was meant to read.
void rejectLogAsTimeline(const std::string& path) {
  constexpr std::string_view kStart = R"({"v":)";
  const Descriptor file(::open(path.c_str(), O_RDONLY | O_NONBLOCK | O_NOCTTY | O_CLOEXEC));
  std::string start(kStart.size() + 3, '\0');
  if (::pread(file.get(), start.data(), start.size(), 0) > 0 &&
      start.find(kStart) != std::string::npos) {
    throw Error(fmt::format("{} is a log; give --timeline another name", path));
  }
}

int run(Words words) {
  constexpr std::array kOptions{KnownOption{"timeline", Takes::Value},
                                KnownOption{"all", Takes::Nothing}};
  constexpr const char* kUsage = "report takes one log, and perhaps --all and --timeline FILE";
  const CommandLine line = parseCommandLine(words, {.options = kOptions, .advice = kUsage});
  if (line.operands.size() != 1) {
    throw Error(kUsage);
  }
  const std::string& name = line.operands.front();
  const Descriptor log(name == "-" ? ::dup(STDIN_FILENO) : ::open(name.c_str(), O_RDONLY));
  if (!log) {
    throw Error(fmt::format("cannot read {}: {}", name, std::strerror(errno)));
  }
  bool showsAll = false;
  std::optional<Timeline> timeline;
  for (const GivenOption& option : line.options) {
    showsAll |= option.name == "all";
    if (option.name == "timeline") {
      rejectLogAsTimeline(option.value);
      timeline.emplace(option.value);
    }
  }

  Summary summary;
  const std::vector<std::string> remarks = readLog(log.get(), name, [&](const Entry& entry) {
    summary.take(entry);
    if (timeline) {
      timeline->take(entry);
    }
  });
  if (timeline) {
    timeline->finish();
  }
  for (const std::string& remark : remarks) {
    fmt::print(stderr, "chaperone: {}: {}\n", printable(name), remark);
  }
  fmt::print("{}", summary.finish(showsAll));
  return 0;
}

}  // namespace
}  // namespace chaperone::report

int main(int argc, char** argv) {
  return chaperone::runCompanion(argc, argv, chaperone::report::run);
}
