#include <sys/syscall.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <cstdio>
#include <tuple>

#include "ghost-emu/kernel/guest_process.h"
#include "ghost-emu/loader/script.h"
#include "runtime/base/printable.h"

namespace chaperone::ghost {
namespace {

constexpr const char* kUsage = R"(usage: ghost-emu [OPTION]... PROGRAM [ARG]...

Runs a 32- or 64-bit SPARC Linux program, with StackGhost guarding its return addresses.

  --protect MODE     none, kernel-xor, process-xor, encrypt or table (the default)
  -L SYSROOT         where the SPARC libraries are (default: $GHOST_EMU_SYSROOT, or else
                     /usr/sparc64-linux-gnu)
  --windows N        register windows, from 3 to 32 (default: 8)
  --stats            at the end, print instructions, spills and fills
  -s, --supervisor NAME
                     also load a supervisor that watches register windows
  -p, --param KEY=VALUE
                     set a parameter of the -s before it
  --log FILE         append events to FILE as JSON Lines, not to standard error
  --log-fd N         the same, to an open descriptor
  --argv0 NAME       the program's argv[0]
  --monitored        for 'chaperone run', which runs the supervisors' other hooks
  -h, --help, --version

The exit status is the program's; 125 is the emulator's failure, 126 not runnable, 127 not found.
)";

std::vector<std::string> guestEnvironment() {
  std::vector<std::string> variables;
  for (char** variable = environ; *variable != nullptr; ++variable) {
    const std::string_view text = *variable;
    variables.emplace_back(
        text.substr(text.starts_with(kHiddenVariablePrefix) ? kHiddenVariablePrefix.size() : 0));
  }
  return variables;
}

int emulate(const std::vector<std::string>& words) {
  Options options = parseOptions(words);
  if (options.wantsHelp || options.wantsVersion) {
    const char* text = options.wantsHelp ? kUsage : "ghost-emu " CHAPERONE_VERSION "\n";
    if (std::fputs(text, stdout) < 0 || std::fflush(stdout) != 0) {
      throw Error("cannot write to standard output");
    }
    return 0;
  }
  followInterpreters(options.program, options.program, options.arguments,
                     Sysroot(options.sysroot, true));
  ElfFile program(options.program);
  GuestProcess process(std::move(options), program);
  GuestThread& thread = process.load(std::move(program), guestEnvironment());
  process.runThread(thread);
  // Other threads go on, and need `process`.
  return static_cast<int>(::syscall(SYS_exit, 0));
}

void complain(const std::exception& error) {
  std::ignore = std::fprintf(stderr, "ghost-emu: %s\n", printable(error.what()).c_str());
}

}  // namespace
}  // namespace chaperone::ghost

int main(int argc, char** argv) {
  int status = 125;
  try {
    status = chaperone::ghost::emulate({argv + std::min(argc, 1), argv + argc});
  } catch (const chaperone::ghost::LoadError& error) {
    chaperone::ghost::complain(error);
    status = error.code() == ENOENT ? 127 : 126;
  } catch (const std::exception& error) {
    chaperone::ghost::complain(error);
  }
  // This process may be traced, which exit handlers such as LeakSanitizer's cannot bear.
  ::_exit(status);
}
