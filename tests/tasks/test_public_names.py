"""What the API reference is made from, and what a user sees at the prompt."""

import dataclasses
import inspect
import re
from annotationlib import Format
from functools import cache

import numpy as np
import pytest

import ldjax

PUBLIC = {name: getattr(ldjax, name) for name in ldjax.__all__ if name != "kernels"}
PUBLIC |= {name: getattr(ldjax.kernels, name) for name in ("decomposable", "interval", "constrained")}


def section(documented, title):
    found = re.search(rf"^{title}:\n((?:(?: .*)?\n)*)", f"{inspect.getdoc(documented)}\n", re.MULTILINE)
    return found[1] if found else ""


def entries(text):
    return set(re.findall(r"^    \**(\w+):", text, re.MULTILINE))


@pytest.mark.parametrize("name", PUBLIC)
def test_a_public_name_documents_its_parts_and_has_an_example(name):
    public = PUBLIC[name]
    assert ">>> " in section(public, "Examples")
    if dataclasses.is_dataclass(public) or hasattr(public, "_fields"):
        fields = getattr(public, "_fields", None) or [field.name for field in dataclasses.fields(public)]
        assert {field for field in fields if field[0] != "_"} <= entries(section(public, "Attributes"))
    elif not (inspect.isclass(public) and issubclass(public, Exception)):
        signature = inspect.signature(public, annotation_format=Format.STRING)
        assert entries(section(public, "Args")) == set(signature.parameters)
        assert inspect.isclass(public) or signature.return_annotation == "None" or section(public, "Returns")


@cache
def results():
    """One of each public class, on enough loci and people that printing their arrays would be long."""
    alleles = np.random.default_rng(0).integers(0, 2, (40, 6)).repeat(2, axis=1)
    genotypes = ldjax.from_genotypes(alleles.reshape(20, 2, -1).transpose(0, 2, 1), phased=True)
    model, network = ldjax.baseline(genotypes), ldjax.fit_network(genotypes, search="k2")
    kernel = ldjax.kernels.decomposable(genotypes)
    trace = ldjax.sample(kernel, chains=2, draws=8)
    study = ldjax.mixing(genotypes, samplers="decomposable-paper", chains=2, proposals=40, effort="none")
    return [
        *(genotypes, genotypes.loci, model, network, ldjax.pdag(network), ldjax.Written(20, 12)),
        *(ldjax.score(model, alleles), ldjax.impute(model, alleles), ldjax.freq(model, top=100)),
        *(ldjax.pair_ld(genotypes), ldjax.blocks(genotypes, rule="spine"), ldjax.tags(genotypes)),
        *(kernel, trace, ldjax.diagnose(trace), study, ldjax.Chains(kernel, 2), ldjax.InputError("why")),
    ]


@pytest.mark.parametrize("name", [name for name, public in PUBLIC.items() if inspect.isclass(public)])
def test_a_result_prints_as_a_few_lines(name):
    printed = [repr(result) for result in results() if isinstance(result, PUBLIC[name])]
    assert printed
    for text in printed:
        assert len(text) <= 600 and text.count("\n") < 8
        assert " at 0x" not in text and "array(" not in text.lower()
