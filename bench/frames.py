"""Prints the cost of chaperone-clear-frames on three real programs, each built with -O2."""

import shlex
import subprocess
import tempfile
from pathlib import Path

from timing import option_parser, paired_ratio, time_interleaved

GCC_SOURCES = """tar -xf /usr/src/gcc-12/gcc-12*.tar.xz --strip-components=1 --wildcards \
  '*/zlib/*.[ch]' 'gcc-12*/libiberty/*.[ch]' --no-wildcards-match-slash 'gcc-12*/include/*.h'"""
INPUTS = """
cat /usr/include/linux/*.h /usr/include/linux/*.h >text
nm -Dj /usr/lib/*/libstdc++.so.6 | cut -d@ -f1 >some; for _ in $(seq 60); do cat some; done >symbols
"""
EVALUATOR = """#include "duktape.h"
int main(int count, char** words) { return duk_peval_string(duk_create_heap_default(), words[count - 1]); }
"""
SCRIPT = """function fib(n) { return n < 2 ? n : fib(n - 1) + fib(n - 2); } fib(26);
for (var all = [], i = 0; i < 20000; ++i) all.push({key: (i * 7919 % 10007).toString(36), n: i});
JSON.parse(JSON.stringify(all)).sort(function(a, b) { return a.key < b.key ? -1 : 1; });"""

# The sources, and the arguments.
PROGRAMS = {
    "zlib, as minigzip": ("-DHAVE_UNISTD_H $(ls zlib/*.c | grep -v example)", "<text"),
    "libiberty's demangler": (
        "-DSTANDALONE_DEMANGLER -DHAVE_STDLIB_H -DHAVE_STRING_H -DHAVE_LIMITS_H -Iinclude "
        "libiberty/{cp-demangle,dyn-string,xmalloc,xexit}.c",
        "<symbols",
    ),
    "Duktape, a JavaScript engine": (
        "-I/usr/share/duktape /usr/share/duktape/duktape.c evaluator.c -lm",
        shlex.quote(SCRIPT),
    ),
}


def main() -> None:
    options = option_parser(__doc__).parse_args()
    description = Path(options.chaperone).parent.parent / "share/pkgconfig/chaperone-clear-frames.pc"
    flags = subprocess.check_output(["pkg-config", "--libs", description], text=True).strip()
    print("| Program | Time over the usual build |\n|---|---|")
    with tempfile.TemporaryDirectory() as scratch:
        subprocess.run(["bash", "-ec", GCC_SOURCES + INPUTS], cwd=scratch, check=True)
        Path(scratch, "evaluator.c").write_text(EVALUATOR)
        for name, (sources, arguments) in PROGRAMS.items():
            build = f"gcc -O2 -w {sources} -o plain & gcc -O2 -w {sources} {flags} -o cleared; wait $!"
            subprocess.run(["bash", "-ec", build], cwd=scratch, check=True)
            same = f"cmp <(./plain {arguments}) <(./cleared {arguments})"
            subprocess.run(["bash", "-ec", same], cwd=scratch, check=True)
            commands = {each: ["sh", "-c", f"exec ./{each} {arguments} >/dev/null"] for each in ("plain", "cleared")}
            times = time_interleaved(commands, options.rounds or 21, scratch)
            ratio = paired_ratio(times["cleared"], times["plain"])
            print(f"| {name} | {ratio.median:.2f} ({ratio.low:.2f}–{ratio.high:.2f}) |", flush=True)


if __name__ == "__main__":
    main()
