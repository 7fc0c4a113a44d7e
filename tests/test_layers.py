"""tools/check_layers.py, which `./dev lint` runs, catches each kind of breach."""

import subprocess
import sys

from harness.stage import SOURCE_ROOT

HEADERS = [
    "arch/linux/abi/registers.h",
    "arch/linux/ptrace_backend.h",
    "arch/linux/task/task.h",
    "arch/x86/frame.h",
    "ghost-emu/options.h",
    "monitor/options.h",
    "runtime/context.h",
    "runtime/include/chaperone/plugin.h",
    "supervisors/confine/rules.h",
]
ALLOWED = [
    ("arch/linux/host/a.cc", '#include "runtime/context.h"\n#include <sys/ptrace.h>\n::ptrace();'),
    ("arch/linux/names/a.cc", '#include "arch/linux/task/task.h"'),
    ("arch/linux/launch/a.cc", '#include "arch/linux/ptrace_backend.h"'),
    ("arch/x86/a.cc", '#include "arch/linux/abi/registers.h"\n#include "frame.h"'),
    ("ghost-emu/cpu/a.cc", '#include "ghost-emu/options.h"'),
    ("monitor/a.cc", '#include "arch/linux/task/task.h"'),
    ("shred/a.cc", "#include <chaperone/plugin.h>\n#include <vector>"),
    ("supervisors/learn/a.cc", '#include "../confine/rules.h"'),
]
BREACHES = [
    ("runtime/b.cc", '#include "arch/linux/task/task.h"'),
    ("runtime/spec/b.cc", "#include <linux/seccomp.h>"),
    ("runtime/include/chaperone/b.h", '#include "runtime/context.h"'),
    ("arch/linux/b.cc", '#include "arch/x86/frame.h"'),
    ("arch/linux/host/b.cc", '#include "arch/linux/task/task.h"'),
    ("arch/linux/names/b.cc", '#include "arch/linux/ptrace_backend.h"'),
    ("arch/linux/task/b.cc", "::ptrace(PTRACE_CONT, tid);"),
    ("runtime/call/b.cc", '#include "runtime/context.h"'),
    ("arch/riscv/b.cc", '#include "../x86/frame.h"'),
    ("arch/x86/b.cc", '#include "monitor/options.h"'),
    ("specc/b.cc", '#include "runtime/context.h"'),
    ("shred/b.cc", '  #  include "../runtime/context.h"'),
    ("supervisors/audit/b.cc", "#include <runtime/context.h>"),
    ("supervisors/inject/b.cc", '#include "../confine/rules.h"'),
    ("ghost-emu/stackghost/b.cc", '#include "../options.h"'),
    ("new-folder/b.cc", ""),
]


def check(tree, files):
    for name, text in [*((header, "") for header in HEADERS), *files]:
        (tree / name).parent.mkdir(parents=True, exist_ok=True)
        (tree / name).write_text(text)
    argv = [sys.executable, SOURCE_ROOT / "tools/check_layers.py", *(name for name, _ in files)]
    return subprocess.run(argv, cwd=tree, capture_output=True, text=True, check=False)


def test_what_the_rules_allow_passes(tmp_path):
    outcome = check(tmp_path, ALLOWED)
    assert (outcome.returncode, outcome.stderr) == (0, "")


def test_each_breach_is_named_with_its_line(tmp_path):
    outcome = check(tmp_path, ALLOWED + BREACHES)
    assert outcome.returncode == 1
    assert [line.split()[0] for line in outcome.stderr.splitlines()] == [f"{name}:1:" for name, _ in BREACHES]
