"""A small C library to build: each file takes the compiler about a sixth of a second."""

import os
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
\tgcc -O2 -g -fPIC -c $<
"""

BUILD = ["make", "-sB", f"-j{os.cpu_count()}"]


def write_c_project(directory: Path) -> None:
    objects = " ".join(f"unit{unit}.o" for unit in range(UNITS))
    (directory / "Makefile").write_text(MAKEFILE.format(objects=objects))
    for unit in range(UNITS):
        functions = (FUNCTION.format(unit=unit, number=number) for number in range(FUNCTIONS))
        (directory / f"unit{unit}.c").write_text(HEADERS + "".join(functions))
