// `chaperone --help`.

#include <fmt/core.h>

#include "monitor/subcommands.h"

namespace chaperone {

int helpCommand(Words /*words*/) {
  fmt::print(R"(Runs a program under supervisors that see, change or refuse its system calls.

Usage:
  chaperone run [OPTION]... [--] COMMAND...   start a command under supervision
  chaperone confine [RULE|OPTION]... [--] COMMAND...
                                              let it use its inputs and nothing else
  chaperone learn -o PROFILE [--] COMMAND...  write the rules that a trusted sample needs
  chaperone attach [OPTION]... PID            supervise a running process until Ctrl-C
  chaperone list [SUPERVISOR]...              show supervisors and their parameters
  chaperone residue PID|CORE --needle-file F  count the copies of a secret in memory
  chaperone doctor                            show what this kernel offers
  chaperone -h | --help | --version

Options:
  -s, --supervisor NAME   a bundled name, a .sup spec or a .so; repeat it to stack
  -p, --param KEY=VALUE   a parameter of the -s before it
      --map FILE          choose a further supervisor by executable, at every exec
      --log FILE          append events to FILE as JSON Lines, not to standard error
      --no-push-down      test no argument in the kernel's filter (slower; same verdicts)

Rules for confine; each but --home can be repeated:
      --read PATH         read and run a file or tree
      --write PATH        change a file or tree, which need not exist yet
      --read-only GLOB    keep these files as they are, even inside a --write tree
      --deny GLOB         keep these files from the command, even inside a grant
      --net HOST:PORT     reach a name, an address or a CIDR block; the port may be *
      --listen [ADDR:]PORT  accept connections, on loopback unless ADDR is given
      --list DIR          see the names in a tree
      --create GLOB       make and use new files with such names
      --home DIR          keep the command's home directory there
      --env NAME[=VALUE]  keep or set a variable; NAME may end in *
      --keep-fd N         keep an inherited descriptor

Options for confine:
      --profile FILE      take rules from a file, one a line: read /srv/data
      --explain           show every denial, then the rules that would allow them
      --keep-daemons      let other processes run on when the command has ended
      --engine monitor    decide everything in the monitor, with no Landlock

learn takes the rules too, and:
  -o, --output PROFILE    the profile to write, or to add to

The exit status is the command's own; 125 if Chaperone fails, 126 if the command
cannot be run, and 127 if it is not found.

Examples:
  chaperone confine -- pdftotext invoice.pdf -
  chaperone run -s audit -p calls=file -- ls
  chaperone run -s inject -p calls=write -p errno=ENOSPC -p nth=3 -- ./backup
)");
  return 0;
}

}  // namespace chaperone
