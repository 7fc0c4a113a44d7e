"""Ordinary work for a supervised program to do."""

from harness.box import Box

MAKEFILE = """\
program: main.o one.o two.o
\tgcc -o $@ $^
%.o: %.c
\tgcc -c $<
"""


def write_c_project(box: Box) -> None:
    """`make` then builds ./program, which exits with 3."""
    box.write("Makefile", MAKEFILE)
    box.write("main.c", "int one(void), two(void);\nint main(void) { return one() + two(); }\n")
    box.write("one.c", "int one(void) { return 1; }\n")
    box.write("two.c", "int two(void) { return 2; }\n")
