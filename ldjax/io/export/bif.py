"""A model as a Bayesian network in the interchange format BIF."""

import re
from collections.abc import Iterator, Sequence
from itertools import product
from urllib.parse import quote

import numpy as np

from ldjax.model.graphs import parent_lists
from ldjax.model.model import Model
from ldjax.model.smoothing import conditional
from ldjax.runtime.errors import InputError

MAX_TABLE = 2**16
MAX_TOTAL = 2**24
"""Probabilities in one table, and in all. BIF lists every parent state, seen or not."""

# Readers take these for keywords, pgmpy even inside a longer name.
_KEYWORDS = re.compile("network|variable|probability|property|type|discrete|table|default")


def bif_lines(model: Model) -> Iterator[str]:
    """The best graph with its smoothed tables. A name that had to change is kept, percent-encoded."""
    loci = model.loci
    parents = model.best.parents
    states = np.maximum(loci.num_alleles, 2)
    sizes = states * np.where(parents >= 0, states[parents], 1).prod(1, dtype=float)
    if sizes.max() > MAX_TABLE or sizes.sum() > MAX_TOTAL:
        raise InputError(
            f"BIF takes at most {MAX_TABLE:,} probabilities in a table and {MAX_TOTAL:,} in all, but this"
            f" model has {sizes.max():,.0f} for {loci.labels[sizes.argmax()]} and {sizes.sum():,.0f} in all;"
            " fit it with a lower --max-parents or on a shorter --region"
        )
    # pyAgrum refuses a variable with one state, so such a locus gets a second that has probability 0.
    names = _identifiers(loci.labels)
    states = [_identifiers(alleles if len(alleles) > 1 else (*alleles, "none")) for alleles in loci.alleles]
    yield from ("network ld {", "}")
    for name, label, own, alleles in zip(names, loci.labels, states, loci.alleles, strict=True):
        yield f"variable {name} {{"
        yield f"  type discrete [ {len(own)} ] {{ {', '.join(own)} }};"
        if name != label or own[: len(alleles)] != list(alleles):
            yield f"  // {' '.join(quote(text, safe=':') for text in (label, *alleles))}"
        yield "}"
    for locus, parents in enumerate(parent_lists(model.best.parents)):
        table = conditional(model.best, loci.num_alleles, locus)
        table = np.pad(table, [(0, 0)] * len(parents) + [(0, int(table.shape[-1] == 1))])
        table = np.broadcast_to(table, np.maximum(table.shape, 2)).reshape(-1, len(states[locus]))
        given = " | " + ", ".join(names[parent] for parent in parents) if parents else ""
        yield f"probability ( {names[locus]}{given} ) {{"
        for state, row in zip(product(*(states[parent] for parent in parents)), table.tolist(), strict=True):
            numbers = ", ".join(f"{value:.12e}" for value in row)
            yield f"  ({', '.join(state)}) {numbers};" if parents else f"  table {numbers};"
        yield "}"


def _identifiers(texts: Sequence[str]) -> list[str]:
    """Distinct names that both pgmpy and pyAgrum read. Those that are fit already stay as they are."""
    safe = [
        _KEYWORDS.sub(lambda word: word[0].upper(), re.sub(r"\W", "_", text, flags=re.ASCII))
        for text in texts
    ]
    safe = [name if name[:1].isalpha() else f"x{name}" for name in safe]
    owner = {name: at for at, name in reversed(list(enumerate(texts))) if name == safe[at]}
    for at, name in enumerate(safe):
        while owner.setdefault(name, at) != at:
            name = safe[at] = f"{name}_{at}"
    return safe
