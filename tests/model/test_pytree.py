"""A model is a pytree whatever is imported first, and prints briefly."""

import subprocess
import sys
from contextlib import nullcontext
from dataclasses import replace

import jax
import numpy as np
import pytest
from small_models import random_model

import ldjax
from ldjax.model.stored import LazyModel, StoredModel

WITHOUT_JAX = """
import importlib.util, sys, ldjax
model = ldjax.load_model("model.h5")
ldjax.info("model.h5"), ldjax.freq("model.h5"), ldjax.pair_ld("model.h5")
ldjax.export("model.h5", "edges.tsv", format="edges")
ldjax.score("model.h5", ldjax.simulate("model.h5", 2))
assert importlib.util.find_spec("jax") and "jax" not in sys.modules
"""
LOADING = "import ldjax; model = ldjax.load_model('model.h5')"
CHECK = """
from ldjax.model.stored import LazyModel, StoredModel
from contextlib import nullcontext
lazy = LazyModel.of(lambda: nullcontext(StoredModel.of(model)), model.summary, model.settings)
for each in model, lazy, model.best:
    assert len(jax.tree.leaves(each)) == 6
assert jax.jit(lambda model: model.best.cell_counts.sum())(lazy) == model.best.cell_counts.sum()
"""


@pytest.fixture
def model():
    return random_model(np.random.default_rng(0), [2, 3, 2])


def lazily(model, opened):
    def opener():
        opened.append(1)
        return nullcontext(StoredModel.of(model))

    return LazyModel.of(opener, model.summary, model.settings)


@pytest.mark.parametrize(
    "steps", [(WITHOUT_JAX, "import jax"), ("import jax", LOADING)], ids=["last", "first"]
)
def test_a_model_is_a_pytree_whenever_jax_is_imported(model, tmp_path, steps):
    ldjax.save_model(model, tmp_path / "model.h5")
    script = "\n".join([*steps, CHECK])
    done = subprocess.run([sys.executable, "-c", script], cwd=tmp_path, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr


def test_a_mapped_model_keeps_its_structure_and_prints(model):
    for each in model, lazily(model, []):
        shapes = jax.tree.map(np.size, each)
        assert jax.tree.structure(shapes) == jax.tree.structure(each)
        assert "3 loci" in repr(shapes) and "int" in repr(shapes.best)
        jax.eval_shape(lambda traced: len(repr(traced) + repr(traced.best)), each)


def test_results_print_briefly_and_a_lazy_model_stays_unread(model):
    opened = []
    assert repr(lazily(model, opened)) == repr(model) and not opened
    for result in model, model.best, ldjax.impute(model, np.array([[0, -1, 1], [1, -1, 0]])):
        assert "3 loci" in repr(result) and len(repr(result)) < 200


def test_jit_traces_again_only_when_the_settings_differ(model):
    traces = []
    function = jax.jit(lambda traced: traces.append(traced.settings) or traced.best.prior_weight)
    for settings in {"reach": [1]}, {"reach": [1]}, {"reach": [2]}:
        function(replace(model, settings=settings))
    assert traces == [{"reach": [1]}, {"reach": [2]}]
