"""C libraries to build: a generated one, whose files take a sixth of a second each, and zlib."""

import os
import subprocess
import sys
from pathlib import Path

UNITS = 12
FUNCTIONS = 12
FUNCTION = """
int work{unit}_{number}(char** words, int count) {{
  int total = {number};
  for (int i = 0; i < count; ++i) {{
    char* copy = strdup(words[i]);
    for (char* at = copy; *at; ++at) total = total * {number} + (isdigit(*at) ? *at - '0' : 1);
    if (total % 7 == 3) fprintf(stderr, "%s: %d\\n", copy, total);
    free(copy);
  }}
  return total;
}}
"""
HEADERS = "".join(f"#include <{name}.h>\n" for name in ("ctype", "stdio", "stdlib", "string"))
MAKEFILE = """\
library.so: {objects}
\tgcc -shared -o $@ $^
%.o: %.c
\tgcc -O2 -g -fPIC {flags} -c $<
"""

ZLIB_UNITS = """adler32 compress crc32 deflate gzclose gzlib gzread gzwrite infback inffast inflate
inftrees trees uncompr zutil""".split()

BUILD = ["make", "-sB", f"-j{os.cpu_count()}"]


def write_c_project(directory: Path) -> None:
    objects = " ".join(f"unit{unit}.o" for unit in range(UNITS))
    (directory / "Makefile").write_text(MAKEFILE.format(objects=objects, flags=""))
    for unit in range(UNITS):
        functions = (FUNCTION.format(unit=unit, number=number) for number in range(FUNCTIONS))
        (directory / f"unit{unit}.c").write_text(HEADERS + "".join(functions))


def unpack_zlib(directory: Path) -> None:
    """The copy in GCC's sources, which the tests install anyway."""
    archive = next(Path("/usr/src/gcc-12").glob("gcc-12*.tar.xz"), None)
    if archive is None:
        sys.exit("zlib's sources are missing; install gcc-12-source")
    members = ["--wildcards", "--no-wildcards-match-slash", "*/zlib/*.[ch]"]
    tar = ["tar", "-xf", str(archive), "--strip-components=2", *members]
    subprocess.run(tar, cwd=directory, check=True)
    objects = " ".join(f"{unit}.o" for unit in ZLIB_UNITS)
    (directory / "Makefile").write_text(MAKEFILE.format(objects=objects, flags="-DHAVE_UNISTD_H"))
