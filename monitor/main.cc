#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <cstdio>
#include <cstring>
#include <tuple>
#include <vector>

#include "arch/linux/launch/command.h"
#include "monitor/subcommands.h"
#include "runtime/base/printable.h"

namespace chaperone {
namespace {

constexpr int kFailureStatus = 125;

int versionCommand(Words /*words*/) {
  fmt::print("chaperone {}\n", CHAPERONE_VERSION);
  return 0;
}

struct Subcommand {
  std::string_view name;
  int (*run)(Words);
};

constexpr auto kSubcommands = std::to_array<Subcommand>({
    {"run", runCommand},
    {"confine", confineCommand},
    {"learn", learnCommand},
    {"attach", attachCommand},
    {"report", reportCommand},
    {"changes", changesCommand},
    {"undo", undoCommand},
    {"model", modelCommand},
    {"list", listCommand},
    {"residue", residueCommand},
    {"lifetime", lifetimeCommand},
    {"doctor", doctorCommand},
    {"help", helpCommand},
    {"--help", helpCommand},
    {"-h", helpCommand},
    {"--version", versionCommand},
});

int dispatch(Words words) {
  constexpr std::string_view kChoices =
      "use run, confine, learn, changes, undo, attach, report, model, list, residue, lifetime, "
      "doctor or "
      "--help";
  if (words.empty()) {
    throw Error(fmt::format("no subcommand; {}", kChoices));
  }
  const auto* found = std::ranges::find(kSubcommands, words.front(), &Subcommand::name);
  if (found == kSubcommands.end()) {
    throw Error(fmt::format("unknown subcommand '{}'; {}", words.front(), kChoices));
  }
  const bool wantsHelp = words.size() > 1 && (words[1] == "--help" || words[1] == "-h");
  const int status = wantsHelp ? helpCommand({}) : found->run(words.subspan(1));
  if (std::fflush(stdout) != 0) {
    throw Error(fmt::format("cannot write to standard output: {}", std::strerror(errno)));
  }
  return status;
}

void complain(const std::exception& error) {
  std::ignore = std::fflush(stdout);
  std::ignore = std::fprintf(stderr, "chaperone: %s\n", printable(error.what()).c_str());
}

}  // namespace
}  // namespace chaperone

int main(int argc, char** argv) {
  int status = chaperone::kFailureStatus;
  try {
    return chaperone::dispatch(std::vector<std::string>(argv + std::min(argc, 1), argv + argc));
  } catch (const chaperone::CommandError& error) {
    chaperone::complain(error);
    status = error.exitStatus();
  } catch (const std::exception& error) {
    chaperone::complain(error);
  }
  // This process may be traced by now, which exit handlers such as LeakSanitizer's cannot bear.
  std::_Exit(status);
}
