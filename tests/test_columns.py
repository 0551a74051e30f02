import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from ldjax.io.columns import general, side_by_side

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
    rows = side_by_side(general(np.array(values, float), digits, b"nan", width)).reshape(len(values), -1)
    return [row.tobytes().replace(b"\0", b"").decode() for row in rows]


@pytest.mark.parametrize(("digits", "width"), [(6, 0), (4, 0), (6, 12)])
@given(st.integers(0, 10**6))
def test_numbers_are_spelt_as_python_spells_them(digits, width, seed):
    rng = np.random.default_rng(seed)
    scales = 10.0 ** rng.integers(-16, 9, 200)
    values = [*EDGES, *rng.normal(size=200) * scales, *rng.integers(-999, 999, 200) * scales]
    assert spelt(values, digits, width) == [f"{value:{width}.{digits}g}" for value in values]
