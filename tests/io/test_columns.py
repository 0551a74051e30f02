import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from ldjax.io.export.columns import Phrases, general, lines

EDGES = [
    0,
    1,
    -1,
    0.5,
    1e-4,
    9.9999e-5,
    9.999999e-5,
    0.99999996,
    9999.4,
    9999.6,
    100,
    120000,
    1e6,
    -1e-14,
    np.nan,
]


def spelt(values, digits, width):
    return lines(general(np.array(values, float), digits, "nan", "\n", width)).tobytes().decode().splitlines()


@given(st.integers(0, 10**6), st.lists(st.sampled_from([0, 1, 5, 17, 300]), min_size=1, max_size=5))
def test_lines_equal_a_plain_join(seed, longest):
    rng = np.random.default_rng(seed)
    tables = [
        [
            "".join(rng.choice([*"ab\0é\n"], size))
            for size in rng.integers(most // 2 * (seed % 2), most + 1, 6)
        ]
        for most in longest
    ]
    rows = rng.integers(6, size=(rng.integers(1, 40), len(tables)))
    fields = [Phrases.of(table).take(column) for table, column in zip(tables, rows.T, strict=True)]
    assert lines(fields).tobytes().decode() == "".join(
        tables[k][i] for row in rows for k, i in enumerate(row)
    )


@pytest.mark.parametrize(("digits", "width"), [(6, 0), (4, 0), (6, 12)])
@given(st.integers(0, 10**6))
def test_numbers_are_spelt_as_python_spells_them(digits, width, seed):
    rng = np.random.default_rng(seed)
    scales = 10.0 ** rng.integers(-16, 9, 200)
    values = [*EDGES, *rng.normal(size=200) * scales, *rng.integers(-999, 999, 200) * scales]
    assert spelt(values, digits, width) == [f"{value:{width}.{digits}g}" for value in values]
