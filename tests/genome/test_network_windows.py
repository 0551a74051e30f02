"""Networks in many windows. The reach is 3, so that a window can be 48 loci."""

from dataclasses import replace

import networkx as nx
import numpy as np
import pytest
from network_helpers import as_graph, lists, mosaic, plain_bde, plain_greedy, plain_score

import ldjax
from ldjax.genome import network_windows
from ldjax.model.tables import count_tables
from ldjax.network import anneal
from ldjax.network.stored import networks_of
from ldjax.network.tiles import Layout

SMALL = {"reach": 3, "max_parents": 2, "chains": 1}
# Five windows of 48, of which neighbours share 12.
LOCI = 192


@pytest.fixture(scope="module", autouse=True)
def one_shape():
    """Every window gets a tile of one length, so that all share their compiled code."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(anneal, "lay_out", lambda loci, reach: Layout(1, max(48, -(-loci // 8) * 8), 0, 8))
        yield


def chain(contig):
    """A Markov chain along each contig, in 120 haplotypes."""
    flips = (
        np.random.default_rng(0).random((len(contig), 120))
        < np.where(np.diff(contig, prepend=-1), 0.5, 0.1)[:, None]
    )
    data = ldjax.from_genotypes(
        np.logical_xor.accumulate(flips).reshape(-1, 60, 2).swapaxes(0, 1) * 1, phased=True
    )
    names = tuple(map(str, range(max(contig) + 1)))
    return replace(data, loci=replace(data.loci, contig=np.array(contig), contig_names=names))


@pytest.fixture(scope="module")
def saved(tmp_path_factory):
    path = tmp_path_factory.mktemp("windows") / "model.h5"
    ldjax.fit_network(mosaic(0, LOCI), path, window=48, **SMALL)
    return path


@pytest.mark.parametrize(("seed", "loci", "chains"), [(0, LOCI, 1), (1, 49, 2), (2, 150, 2)])
def test_the_whole_is_acyclic_and_its_numbers_are_exact(seed, loci, chains):
    panel = mosaic(seed, loci).to_panel()
    model = ldjax.fit_network(panel, window=48, seed=seed, **SMALL | {"chains": chains})
    dag = model.best.parents
    assert nx.is_directed_acyclic_graph(as_graph(dag))
    assert abs(np.diff(model.best.edges)).max() <= 3
    assert model.score == pytest.approx(plain_score(panel.alleles, dag), abs=1e-6)
    for name in "cell_start", "cell_alleles", "cell_counts":
        np.testing.assert_array_equal(getattr(model.best, name), getattr(count_tables(panel, dag), name))
    (strengths,) = networks_of(model).strengths
    for v, parents in enumerate(lists(dag)):
        order, gains = plain_greedy(panel.alleles, v, parents, 2, -np.inf)
        assert [strengths[v, parents.index(p)] for p in order] == pytest.approx(gains)


def test_many_windows_score_as_one_does(saved):
    assert ldjax.load_model(saved).score == pytest.approx(
        ldjax.fit_network(mosaic(0, LOCI), **SMALL).score, rel=0.01
    )


def test_every_link_of_a_chain_is_found_but_none_between_contigs():
    contig = np.repeat(range(6), [42, 1, 2, 39, 60, 48])
    model = ldjax.fit_network(chain(contig), window=48, **SMALL)
    assert not np.diff(contig[model.best.edges]).any()
    links = {min(edge) for edge in model.best.edges.tolist() if abs(edge[0] - edge[1]) == 1}
    assert links == set(np.flatnonzero(np.diff(contig) == 0))


def test_ploidy_may_vary_and_loci_may_be_barely_called():
    data = chain([0] * LOCI)
    calls = data.calls.copy()
    calls[40:130, :20, 1] = -2
    calls[[5, 77], 2:] = np.minimum(calls[[5, 77], 2:], -1)
    model = ldjax.fit_network(replace(data, calls=calls), window=48, **SMALL)
    dag, slots = lists(model.best.parents), calls.reshape(LOCI, -1)
    links = {min(edge) for edge in model.best.edges.tolist() if abs(edge[0] - edge[1]) == 1}
    assert not links & {4, 5, 39, 76, 77, 129}
    assert len(links) >= LOCI - 9
    assert not np.diff(np.digitize(model.best.edges, [40, 130])).any()
    scores = [plain_bde(slots[:, slots[v] >= 0], v, dag[v]) for v in range(LOCI) if v not in (5, 77)]
    assert model.score == pytest.approx(sum(scores), abs=1e-6)
    assert np.add.reduceat(model.best.cell_counts, model.best.cell_start[:-1]).tolist() == list(
        (slots >= 0).sum(1)
    )


def test_the_exact_search_takes_whole_contigs():
    data = chain(np.repeat(range(8), 4))
    one, many = (ldjax.fit_network(data, search="exact", window=window) for window in (None, 9))
    np.testing.assert_array_equal(many.best.edges, one.best.edges)
    assert many.score == pytest.approx(one.score)


def test_a_stopped_run_resumes_to_the_same_model(saved, tmp_path, monkeypatch):
    def stop(stage, done):
        if stage == "searching" and done and len(searched) >= 4:
            raise KeyboardInterrupt

    searched, search_window = [], network_windows.search_window
    monkeypatch.setattr(
        network_windows, "search_window", lambda *given: searched.append(1) or search_window(*given)
    )
    with pytest.raises(KeyboardInterrupt):
        ldjax.fit_network(mosaic(0, LOCI), tmp_path / "m.h5", window=48, progress=stop, **SMALL)
    searched.clear()
    model = ldjax.fit_network(mosaic(0, LOCI), tmp_path / "m.h5", window=48, **SMALL)
    assert len(searched) <= 3
    np.testing.assert_array_equal(model.best.parents, ldjax.load_model(saved).best.parents)
    assert [path.name for path in tmp_path.iterdir()] == ["m.h5"]


def test_the_model_serves_every_view(cli, saved):
    edges = ldjax.load_model(saved).summary.edges
    assert len(cli("pdag", saved).out.splitlines()) == edges + 1
    assert cli("export", saved, "--format", "dot").out.count("strength") == edges
    assert [b.tolist() for b in ldjax.blocks(saved, rule="network", prune=0.5).members] == list(
        map(list, ldjax.pdag(saved, prune=0.5).blocks())
    )
    one, many = (ldjax.blocks(saved, rule="network", window=window) for window in (None, 48))
    assert len(set(map(tuple, one.members)) & set(map(tuple, many.members))) >= 0.9 * len(one.members) > 5
    alleles = mosaic(0, LOCI).to_panel().alleles
    for block, found in zip(many.members, many.haplotypes, strict=True):
        seen = (found.alleles[0] == alleles[block].T).all(1).mean()
        assert found.frequency[0] == pytest.approx(seen, abs=0.25)
