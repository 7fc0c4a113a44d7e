"""The manual's examples, for the tests that run them."""

import re
from pathlib import Path


def blocks(page: Path, language: str) -> list[str]:
    return re.findall(f"```{language}\n(.*?)```", page.read_text(), re.DOTALL)
