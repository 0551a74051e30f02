"""`python -m ldjax`."""

from ldjax.cli import main

main()
