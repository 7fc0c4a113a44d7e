"""Sorts C++ sources into batches that can be compiled, or linted, as one translation unit.

Most of a compiler's time goes to the standard headers, which a batch visits only once.

usage: source_batches.py SOURCE...    prints a number for each source's batch, as a CMake list
"""

import re
import sys
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path

BATCH_SIZE = 16

UNNAMED_NAMESPACE = re.compile(r"^namespace \{$(.*?)^\}  // namespace$", re.M | re.S)
DECLARED_NAME = re.compile(r"^(?!TEST|template)[\w\[][^\n]*?(\w+)(?:\(| ?\{| =| : |;)", re.M)
MACRO = re.compile(r"^#define (\w+)", re.M)
COMMENT_OR_STRING = re.compile(r'//.*|"(?:\\.|[^"\\\n])*"')
WORD = re.compile(r"(?<![.\w])(?<!->)(?<!std::)\w+")


@dataclass
class Batch:
    sources: list[Path] = field(default_factory=list)
    private_names: set[str] = field(default_factory=set)
    words: set[str] = field(default_factory=set)


def private_names(text: str) -> set[str]:
    """Found from the layout that clang-format gives."""
    blocks = re.sub(r"(?m)^using [\w: ]+;$", "", "".join(UNNAMED_NAMESPACE.findall(text)))
    return {*DECLARED_NAME.findall(blocks), *MACRO.findall(text)}


def split_into_batches(sources: Sequence[Path]) -> list[list[Path]]:
    """A source never meets one that mentions a private name of its, which might be taken for it."""
    folders: dict[Path, list[Batch]] = {}
    for source in sources:
        text = source.read_text(encoding="utf-8")
        names, words = private_names(text), set(WORD.findall(COMMENT_OR_STRING.sub("", text)))
        batches = folders.setdefault(source.parent, [])
        for batch in batches:
            if len(batch.sources) < BATCH_SIZE and not (names & batch.words or words & batch.private_names):
                break
        else:
            batches.append(batch := Batch())
        batch.sources.append(source)
        batch.private_names |= names
        batch.words |= words
    return [batch.sources for batches in folders.values() for batch in batches]


def main(sources: list[Path]) -> None:
    numbers = {source: number for number, batch in enumerate(split_into_batches(sources)) for source in batch}
    print(*(numbers[source] for source in sources), sep=";", end="")


if __name__ == "__main__":
    main([Path(name) for name in sys.argv[1:]])
