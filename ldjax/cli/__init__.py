"""The command line: parse, call a public function, print.

Commands reach those functions through the lazy `ldjax` package, so `--help` imports no NumPy or JAX.
They are grouped in `fit`, `use`, `ld`, `network` and `mixing`. A new one goes in one of those, declares its
own options under the names of its function's parameters, and takes the rest from `options.command`.
"""

from ldjax.cli.app import main as main
