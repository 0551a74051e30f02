import json
from dataclasses import replace
from itertools import product
from pathlib import Path

import networkx as nx
import numpy as np
import pytest
from network_helpers import as_dag, linked_panel, plain_score
from small_models import enumerate_model

import ldjax
from ldjax.inference.likelihood import haplotype_log_likelihood
from ldjax.model.tables import count_tables
from ldjax.panel import Panel

NAMES = ('a"b\\N', "=1+$x$", "<b>&amp;", "variable_table", "1:2;x", "1_2_x", "rs7")
ALLELES = (("A", "C"), ("A", "<DEL>", "*"), ("A", "AT"), ("G", "T"), ("C",), ("A", "G"), ("T", "C"))
EVERY = np.array(list(product(*(range(len(each)) for each in ALLELES))), np.int8)


@pytest.fixture(scope="module")
def panel():
    plain = linked_panel(2, [2, 3, 2, 2, 1, 2, 2], haplotypes=60, noise=0.15)
    return Panel(replace(plain.loci, ids=NAMES, alleles=ALLELES), plain.alleles)


@pytest.fixture(scope="module")
def saved(panel, tmp_path_factory):
    path = tmp_path_factory.mktemp("network") / "model.h5"
    ldjax.fit_network(panel, path, search="k2ga", generations=10)
    return path


@pytest.fixture(scope="module")
def probabilities(saved):
    model = ldjax.load_model(saved)
    return np.exp(haplotype_log_likelihood(model.distribution, model.loci.num_alleles, EVERY.T))


def table(done):
    assert done.status == 0, done.err
    header, *rows = (line.split("\t") for line in done.out.splitlines())
    return [dict(zip(header, row, strict=True)) for row in rows]


def test_the_file_reports_the_bde_score_of_its_graph(cli, panel, saved):
    info = json.loads(cli("info", saved, "--json").out)
    assert (info["graph"], info["loci"], info["haplotypes"]) == ("network", 7, 60)
    edges = [(int(row["from"]), int(row["to"])) for row in table(cli("export", saved))]
    assert info["score"] == pytest.approx(plain_score(panel.alleles, as_dag(7, edges)))


def test_a_network_is_an_ordinary_model(panel, saved, probabilities):
    assert probabilities.sum() == pytest.approx(1)
    of = dict(zip(map(tuple, EVERY.tolist()), probabilities, strict=True))
    expected = np.mean([np.log(of[tuple(row)]) for row in panel.alleles.T.tolist()])
    assert ldjax.score(saved, panel).mean_log_likelihood == pytest.approx(expected, abs=1e-4)

    common, observed = ldjax.freq(saved), enumerate_model(ldjax.load_model(saved), observed=True)[1]
    np.testing.assert_allclose(common.frequency, np.sort(observed)[::-1][: len(common.frequency)])

    drawn = ldjax.simulate(saved, people=5000)
    np.testing.assert_allclose(drawn.mean(0), probabilities @ EVERY, atol=0.03)

    typed = [0, 3, 6]
    imputed = ldjax.impute(saved, panel.take(np.array(typed)))
    weights = probabilities * (EVERY[None, :, typed] == panel.alleles[typed].T[:, None]).all(2)
    per_haplotype = weights @ (EVERY[:, 5] == 1) / weights.sum(1)
    np.testing.assert_allclose(imputed.dosage[imputed.alt_start[5]], per_haplotype, atol=0.01)


def test_pgmpy_reads_the_bif_with_the_same_probabilities(saved, probabilities, tmp_path):
    readwrite = pytest.importorskip("pgmpy.readwrite")
    ldjax.export(saved, tmp_path / "model.bif", format="bif")
    reader = readwrite.BIFReader(str(tmp_path / "model.bif"))
    network, names = reader.get_model(), reader.variable_names
    assert names[5:] == ["x1_2_x_5", "rs7"]
    theirs = [
        cpd.values[tuple(EVERY[:, names.index(v)] for v in cpd.variables)] for cpd in network.get_cpds()
    ]
    np.testing.assert_allclose(np.prod(theirs, axis=0), probabilities, rtol=1e-9)


def test_pyagrum_reads_the_bif_with_the_same_probabilities(saved, probabilities, tmp_path):
    gum = pytest.importorskip("pyagrum")
    ldjax.export(saved, tmp_path / "model.bif", format="bif")
    network = gum.loadBN(str(tmp_path / "model.bif"))
    state = network.completeInstantiation()
    for haplotype, expected in zip(EVERY.tolist(), probabilities, strict=True):
        for locus, allele in enumerate(haplotype):
            state.chgVal(network.variable(locus), allele)
        assert network.jointProbability(state) == pytest.approx(expected, rel=1e-5)


def test_bif_refuses_a_huge_table_and_writes_nothing(saved, tmp_path):
    panel = linked_panel(0, [2] * 20)
    tables = count_tables(panel, as_dag(20, [(u, 19) for u in range(19)]))
    model = replace(ldjax.load_model(saved), loci=panel.loci, best=tables)
    with pytest.raises(ldjax.InputError, match="1,048,576"):
        ldjax.export(model, tmp_path / "model.bif", format="bif")
    assert not list(tmp_path.iterdir())


@pytest.mark.filterwarnings("ignore::DeprecationWarning:pydot")
def test_graphml_and_dot_keep_edges_strengths_and_names(cli, saved):
    model = ldjax.load_model(saved)
    strengths = model.extras["network/strengths"][0][model.best.parents >= 0]
    expected = dict(zip(map(tuple, model.best.edges.tolist()), strengths, strict=True))
    graph = nx.parse_graphml(cli("export", saved, "--format", "graphml").out, node_type=int)
    assert graph.is_directed()
    assert tuple(label for _, label in graph.nodes(data="label")) == NAMES
    assert nx.get_edge_attributes(graph, "strength") == expected

    [dot] = pytest.importorskip("pydot").graph_from_dot_data(cli("export", saved, "--format", "dot").out)
    read = {
        (int(e.get_source()), int(e.get_destination())): float(e.get("strength")[1:-1])
        for e in dot.get_edges()
    }
    assert read == pytest.approx(expected, abs=1e-6)
    assert [node.get("label") for node in dot.get_nodes()][:3] == [r'"a\"b\\N"', '"=1+$x$"', '"<b>&amp;amp;"']


def test_a_markov_graph_exports_undirected_and_has_no_pdag(cli, saved, tmp_path):
    model = replace(ldjax.load_model(saved), settings={"graph": "decomposable"}, extras={})
    ldjax.save_model(model, path := tmp_path / "markov.h5")
    assert not nx.parse_graphml(cli("export", path, "--format", "graphml").out).is_directed()
    assert cli("export", path, "--format", "dot").out.count(" -- ") == len(model.best.edges)
    assert "no Bayesian network" in cli("pdag", path).err


def test_pdag_views_agree(cli, saved):
    def show(view, *options):
        return table(cli("pdag", saved, "--show", view, *options))

    structure, edges = ldjax.pdag(saved), show("edges")
    assert sum(int(row["networks"]) for row in show("pdags")) == len(structure.networks.dags)
    assert int(show("pdags")[0]["edges"]) == len(edges) > len(show("edges", "--prune", 0.5))
    assert {row["edges_unlike_markov"] for row in show("pdags", "--classes", "markov")} == {"0"}
    assert sum(int(row["outgoing"]) for row in show("tags")) == sum(row["directed"] == "yes" for row in edges)
    assert "'=1+$x$" in [row["id"] for row in show("tags")]
    assert len(show("pairs")) == structure.associations().sum() // 2
    assert [int(row["loci"]) for row in show("blocks")] == list(map(len, structure.blocks()))
    assert [row["generation"] for row in show("fitness")] == list(map(str, range(11)))
    assert cli("pdag", saved, "--show", "dot").out.count("dir=none") == (~structure.chosen.directed).sum()


@pytest.mark.parametrize(
    "option", [("--show", "x"), ("--classes", "x"), ("--number", 999), ("--prune", "nan")]
)
def test_pdag_refuses_bad_options(cli, saved, option):
    done = cli("pdag", saved, *option)
    assert (done.status, done.out) == (1, "")
    assert f"{option[0][2:]} must be" in done.err


@pytest.mark.parametrize("name", ["dags", "strengths", "fitness"])
def test_a_model_that_lost_an_array_is_refused(saved, name):
    model = ldjax.load_model(saved)
    extras = {key: array for key, array in model.extras.items() if key != f"network/{name}"}
    with pytest.raises(ldjax.InputError, match="damaged"):
        ldjax.pdag(replace(model, extras=extras))


def test_figures(panel, saved, tmp_path):
    paths = ldjax.network_figures(saved, panel, tmp_path / "figures")
    assert {path.stem for path in paths} == {"pdag", "ld", "associations", "fitness"}
    assert all(path.read_bytes().startswith(b"\x89PNG") for path in paths)
    with pytest.raises(ldjax.InputError, match="not the model's"):
        ldjax.network_figures(saved, panel.take(np.arange(6)), tmp_path / "new")
    assert not (tmp_path / "new").exists()
    with pytest.raises(ldjax.InputError, match="cannot make the folder"):
        ldjax.network_figures(saved, tmp_path / "never read.vcf", paths[0])


def test_the_config_holds_the_defaults_of_k2ga(cli, write_vcf, tmp_path):
    vcf = write_vcf("1 1 . A C GT 0|1 1|1 0|0", "1 2 . A C GT 0|1 1|1 0|0")
    config = Path(__file__).parents[2] / "configs" / "network-k2ga.toml"
    assert cli("network", vcf, "-o", tmp_path / "m.h5", "--config", config).status == 0
    model = ldjax.load_model(tmp_path / "m.h5")
    assert model.settings == ldjax.fit_network(vcf, search="k2ga").settings
    assert ldjax.pdag(model).chosen.directed.tolist() == [False]


@pytest.mark.parametrize("search", ["auto", "k2ga", "k2"])
def test_one_locus_of_one_person(search):
    model = ldjax.fit_network(np.array([[0], [1]]), search=search)
    assert model.score == pytest.approx(np.log(1 / 8))
    assert ldjax.pdag(model).blocks() == ldjax.blocks(model, rule="network").members == []


def test_unphased_input_is_phased_first_with_a_notice(cli, write_vcf, tmp_path):
    # Read in written order, the heterozygotes would hide that the two loci are proxies.
    first, second = "0/0 1/1 " * 8 + "0/1 " * 8, "0/0 1/1 " * 8 + "1/0 " * 7 + "./."
    vcf = write_vcf(f"1 1 . A C GT {first}", f"1 2 . A C GT {second}")
    done = cli("network", vcf, "-o", tmp_path / "m.h5")
    assert done.status == 0
    assert "phasing it first" in done.err
    assert ldjax.pdag(tmp_path / "m.h5").chosen.strength[0] > 20
