"""Run the `>>>` examples of the public docstrings, and check that the API reference lists every public name.

    python scripts/docstring_examples.py docs/reference.md

doc_examples.py starts this in a folder that has the files which the examples read.
"""

import doctest
import re
import sys
from operator import attrgetter
from pathlib import Path

import jax
import numpy as np

import ldjax


def main() -> None:
    names = re.findall(r"^::: ldjax\.(\S+)", Path(sys.argv[1]).read_text(encoding="utf-8"), re.MULTILINE)
    if lacking := set(ldjax.__all__) - {name.partition(".")[0] for name in names}:
        sys.exit(f"{sys.argv[1]} lacks {sorted(lacking)}")
    runner = doctest.DocTestRunner(optionflags=doctest.ELLIPSIS | doctest.NORMALIZE_WHITESPACE)
    imported = {"jax": jax, "ldjax": ldjax, "np": np}
    for name in names:
        for test in doctest.DocTestFinder().find(attrgetter(name)(ldjax), f"ldjax.{name}", globs=imported):
            runner.run(test)
    sys.exit(runner.summarize().failed > 0)


if __name__ == "__main__":
    main()
