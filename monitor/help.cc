// `chaperone --help`.

#include <fmt/core.h>

#include "monitor/subcommands.h"

namespace chaperone {

int helpCommand(Words /*words*/) {
  fmt::print(R"(Runs a program under supervisors that see, change or refuse its system calls.

Usage:
  chaperone run [OPTION]... [--] COMMAND...   start a command under supervision
  chaperone attach [OPTION]... PID            supervise a running process until Ctrl-C
  chaperone list [SUPERVISOR]...              show supervisors and their parameters
  chaperone doctor                            show what this kernel offers
  chaperone --help | --version

Options:
  -s, --supervisor NAME   a bundled name or a .so file; repeat it to stack them
  -p, --param KEY=VALUE   a parameter of the -s before it
      --map FILE          choose a further supervisor by executable, at every exec
      --log FILE          append events to FILE as JSON Lines, not to standard error
      --no-push-down      test no argument in the kernel's filter (slower; same verdicts)

The exit status is the command's own; 125 if Chaperone fails, 126 if the command
cannot be run, and 127 if it is not found.

Examples:
  chaperone run -s audit -p calls=file -- ls
  chaperone run -s inject -p calls=write -p errno=ENOSPC -p nth=3 -- ./backup
)");
  return 0;
}

}  // namespace chaperone
