"""The command line: parse, call a public function, print.

Commands reach those functions through the lazy `ldjax` package, so `--help` imports no NumPy or JAX.
"""

from ldjax.cli.app import main

__all__ = ["main"]
