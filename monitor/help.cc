// `chaperone --help`.

#include <fmt/format.h>

#include "monitor/subcommands.h"

namespace chaperone {

int helpCommand(Words /*words*/) {
  fmt::print(R"(Runs a program under supervisors that see, change or refuse its system calls.

Usage:
  chaperone run [OPTION]... [--] COMMAND...   start a command under supervision
  chaperone confine [RULE|OPTION]... [--] COMMAND...
                                              let it use its inputs and nothing else
  chaperone learn -o PROFILE [--] COMMAND...  write the rules that a trusted sample needs
  chaperone changes DIR [--diff]              list what a run with a journal has changed
  chaperone undo DIR [--force] [PATH]...      put that back, or only these files
  chaperone attach [OPTION]... PID...         supervise running processes until Ctrl-C
  chaperone report LOG [--all] [--timeline FILE]
                                              sum up what a log of audit's shows
  chaperone model MODEL [--dot]               sum up or draw what anomaly has learned
  chaperone list [SUPERVISOR]...              show supervisors, their parameters, and profiles
  chaperone residue PID|CORE --needle-file F  count the copies of a secret in memory
  chaperone lifetime [--json] [-o FILE] [--] COMMAND...
                                              measure how long its data stays on the heap
  chaperone doctor                            show what this kernel offers
  chaperone -h | --help | --version

Options:
  -s, --supervisor NAME   a bundled name, a .sup spec or a .so; repeat it to stack
  -p, --param KEY=VALUE   a parameter of the -s before it
      --map FILE          choose a further supervisor by executable, at every exec
      --log FILE          append events to FILE as JSON Lines, not to standard error
      --stats             at the end, count the stops by call
      --no-push-down      test no argument in the kernel's filter (slower; same verdicts)

Rules for confine, which can be repeated:
      --profile NAME|FILE  the rules of a bundled profile (project, git, x11, ...)
                          or of a file, one a line: read /srv/data
      --read PATH         read and run a file or tree
      --write PATH        change a file or tree, which need not exist yet
      --read-only GLOB    keep these files as they are, even inside a --write tree
      --deny GLOB         keep these files from the command, even inside a grant
      --net HOST:PORT     reach a name, *.domain, address or block; the port may be *
      --listen [ADDR:]PORT  accept connections, on loopback unless ADDR is given
      --timeout SECONDS   end everything after that time, with status 124
      --max-memory SIZE   kill everything if it takes more, such as 2G
      --max-processes N   let it have no more at once
      --list DIR          see the names in a tree
      --create GLOB       make and use new files with such names
      --home DIR          keep the command's home directory there
      --env NAME[=VALUE]  keep or set a variable; NAME may end in *
      --keep-fd N         keep an inherited descriptor
      --except GLOB       lift --deny and --read-only, and a profile's, for these files
      --may-read PATTERN, --may-list PATTERN, --may-write PATTERN
                          for names that vary or may be missing: out/{{input.stem}}.pdf
      --protect git       keep what git would obey or run as it is
      --share WHAT        git-identity, path, wayland or x11
      --include NAME|FILE  as --profile; a name with no / or . is a bundled one

Options for confine:
      --explain           show every denial, then the rules that would allow them
      --ask               ask on the terminal before a denial
      --ask-with PROGRAM  ask that program instead, in JSON
      --journal DIR       save there what the command changes, for changes and undo
      --keep-daemons      let other processes run on when the command has ended
      --engine monitor    decide everything in the monitor, with no Landlock

learn takes the rules too, and:
  -o, --output PROFILE    the profile to write, or to add to

The exit status is the command's own; 125 if Chaperone fails, 126 if the command
cannot be run, and 127 if it is not found.

Examples:
  chaperone confine -- pdftotext invoice.pdf -
  chaperone confine --profile project -- make
  chaperone run -s audit -p calls=file -- ls
  chaperone run -s inject -p calls=write -p errno=ENOSPC -p nth=3 -- ./backup
)");
  return 0;
}

}  // namespace chaperone
