import csv
import json
import os
import re
import subprocess
import sys
from itertools import combinations, compress, product
from pathlib import Path

import h5py
import networkx as nx
import numpy as np
import pytest

import ldjax
from ldjax.markov.sampler_settings import SAMPLERS
from ldjax.tasks.study import run as mixing_run

SCRIPTS = Path(__file__).parents[2] / "scripts"
FILES = ["edges.tsv", "report.html", "summary.json", "summary.tsv", "traces.h5"]
QUICK = dict(samplers="decomposable-paper", proposals=2000, draws=100, temperature=2.0, effort="none")
HAPLOTYPES = (np.random.default_rng(1).random((40, 4)) < [0.5, 0.3, 0.3, 0.3]).cumsum(axis=1) % 2


def flags(**options):
    return [word for name, value in options.items() for word in (f"--{name.replace('_', '-')}", str(value))]


def read_table(path):
    with path.open(encoding="utf-8", newline="") as stream:
        return list(csv.DictReader(stream, dialect="excel-tab"))


def contents(folder):
    return {path.name: path.read_bytes() for path in folder.iterdir()}


@pytest.fixture
def vcf(write_vcf):
    ids = "=cmd()", "<script>$x$", "rs3", "."
    records = (
        f"c&d$1$ {100 * (v + 1)} {ids[v]} A C GT " + " ".join(f"{a}|{b}" for a, b in alleles.reshape(-1, 2))
        for v, alleles in enumerate(HAPLOTYPES.T)
    )
    return write_vcf(*records, name="secret-cohort.vcf", samples=[f"patient{i}" for i in range(20)])


def test_a_study_of_all_samplers(cli, vcf, tmp_path):
    folder = tmp_path / "new" / "study"
    options = QUICK | dict(samplers="all", effort="fast", samples=",".join(f"patient{i}" for i in range(20)))
    done = cli("mixing", vcf, "-o", folder, *flags(**options))
    assert done.status == 0 and all(name in done.out for name in SAMPLERS)
    assert sorted(contents(folder)) == FILES
    assert not any(
        word in text for text in contents(folder).values() for word in (b"patient1", b"secret-cohort")
    )

    summary, table = json.loads((folder / "summary.json").read_text()), read_table(folder / "summary.tsv")
    assert [row["sampler"] for row in table] == list(summary["samplers"]) == list(SAMPLERS)
    assert [
        (known["graph"], known["reach"]) for known in summary["references"] if known["source"] == "exact"
    ] == [("constrained", 3)]
    with h5py.File(folder / "traces.h5") as file:
        for row, (name, figures) in zip(table, summary["samplers"].items(), strict=True):
            trace = {key: array[()] for key, array in file[name]["trace"].items()}
            assert trace["score"].shape == (100, 4) and set(trace["temperature"]) == {2.0}
            assert float(row["best_score"]) == pytest.approx(trace["score"].max())
            assert float(row["accepted"]) == pytest.approx(trace["accepted"].sum() / trace["proposals"].sum())
            assert 2000 <= figures["proposals"] < 4000 and file[name]["edges"].attrs["graphs"] == 50
            assert figures["best_gap"] < 0.01 < figures["final_gap"]

    assert {row["first_id"] for row in read_table(folder / "edges.tsv")} == {"'=cmd()", "<script>$x$", "rs3"}
    page = (folder / "report.html").read_text(encoding="utf-8")
    assert "c&amp;d$1$:100-400" in page and "<script" not in page
    assert re.findall(r'(?:src|href)="([^,"]*)', page) == ["data:image/png;base64"] * 4


def test_edge_probabilities_are_those_of_the_target():
    def clique_score(loci):
        counts = np.unique(HAPLOTYPES[:, list(loci)], axis=0, return_counts=True)[1]
        return (counts * np.log(counts / 40)).sum() - 0.5 * np.log(40) * (2 ** len(loci) - 1)

    pairs, weights, graphs = list(combinations(range(4), 2)), [], []
    for chosen in product([0, 1], repeat=6):
        graph = nx.empty_graph(4)
        graph.add_edges_from(compress(pairs, chosen))
        if nx.is_chordal(graph):
            tree = nx.junction_tree(graph)
            signs = {
                node: 1 if kind == "clique" else 1 - tree.degree[node] for node, kind in tree.nodes("type")
            }
            weights.append(np.exp(sum(sign * clique_score(node) for node, sign in signs.items()) / 2))
            graphs.append(chosen)
    study = ldjax.mixing(HAPLOTYPES, **QUICK | dict(proposals=200_000, draws=2000, edge_draws=1000))
    assert study.summary["samplers"]["decomposable-paper"]["verdict"] == "converged"
    expected = np.average(graphs, axis=0, weights=weights)
    np.testing.assert_allclose(study.edges["decomposable-paper"].probability, expected, atol=0.04)


def test_annealing_cools_to_zero_and_claims_no_convergence(tmp_path):
    study = ldjax.mixing(HAPLOTYPES, tmp_path, **QUICK | dict(anneal=True))
    with h5py.File(tmp_path / "traces.h5") as file:
        temperature = file["decomposable-paper/trace/temperature"][()]
    assert temperature[0] == 2 and temperature[-1] == 0 and (np.diff(temperature) <= 0).all()
    assert study.summary["samplers"]["decomposable-paper"]["verdict"] == "annealed"
    assert study.edges["decomposable-paper"].graphs == 1


def test_a_time_on_the_command_line_wins_over_a_configs_length(cli, vcf, tmp_path):
    (config := tmp_path / "run.toml").write_text(
        '[mixing]\nproposals = 10\nsamplers = ["decomposable-paper"]\n'
    )
    done = cli(
        "mixing", vcf, "-o", tmp_path, "--config", config, *flags(seconds=0.1, effort="none", edge_draws=0)
    )
    figures = json.loads((tmp_path / "summary.json").read_text())["samplers"]["decomposable-paper"]
    with h5py.File(tmp_path / "traces.h5") as file:
        spent = np.cumsum(file["decomposable-paper/trace/seconds"])
    assert done.status == 0 and np.count_nonzero(spent >= 0.1) == 1 and figures["mean_edges"] is None


def test_a_failed_run_leaves_things_as_they_were(tmp_path, monkeypatch):
    ldjax.mixing(HAPLOTYPES, tmp_path / "old", **QUICK | dict(proposals=1, chains=1))
    before = contents(tmp_path / "old")

    def interrupt(study):
        raise KeyboardInterrupt

    monkeypatch.setattr("ldjax.plots.mixing_report.report", interrupt)
    for folder in "old", "new/study":
        with pytest.raises(KeyboardInterrupt):
            ldjax.mixing(HAPLOTYPES, tmp_path / folder, **QUICK)
    assert contents(tmp_path / "old") == before and not (tmp_path / "new").exists()


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ("--samplers gibbs", "no sampler gibbs"),
        ("--samplers ,", "no sampler was named"),
        ("--proposals 10 --seconds 1", "not both"),
        ("--proposals 0", "proposals must be"),
        ("--seconds nan", "seconds must be"),
        ("--temperature 0", "temperature must be"),
        ("--chains 4096 --draws 100000", "keep fewer draws"),
        ("--seconds 1 --part 1", "need one length"),
        ("--effort huge", "effort must be"),
        ("--positions genetic", "positions must be"),
        ("--region c&d$1$:100-100", "polymorphic"),
        ("-o secret-cohort.vcf", "cannot make the folder"),
    ],
)
def test_bad_input_gets_one_message_and_no_folder(cli, vcf, tmp_path, monkeypatch, options, message):
    monkeypatch.chdir(tmp_path)
    done = cli("mixing", vcf, "-o", "study", *options.split())
    assert done.status == 1 and message in done.err and done.err.count("\n") == 1
    assert list(tmp_path.iterdir()) == [vcf]


def test_graphs_are_fetched_a_bounded_number_of_times(monkeypatch):
    fetched, plus = [], mixing_run.EdgeCounts.plus
    monkeypatch.setattr(
        mixing_run.EdgeCounts, "plus", lambda *both: fetched.append(len(both[1])) or plus(*both)
    )
    monkeypatch.setattr(mixing_run, "WATCHED", 3)
    ldjax.mixing(HAPLOTYPES, **QUICK | dict(draws=2000, edge_draws=7))
    assert fetched == [3] * 7


def test_pooling_sets_chains_side_by_side_and_refuses_runs_that_do_not_belong(tmp_path, monkeypatch):
    monkeypatch.setattr("ldjax.tasks.study.folder.WRITERS", {})
    monkeypatch.setattr("ldjax.tasks.study.pool.BLOCK", 250)
    monkeypatch.setattr("ldjax.io.traces.BUFFER", 30)
    monkeypatch.chdir(tmp_path)
    runs = {"a": {}, "again": {}, "b": dict(part=1), "hot": dict(part=2, temperature=3.0)}
    for name, options in runs.items():
        ldjax.mixing(HAPLOTYPES, name, **QUICK | options)
    ldjax.mixing(HAPLOTYPES[:, ::-1], "other", **QUICK, part=3)
    study = ldjax.pool_mixing(["a", "b"], "both")

    def read(folder, name="score"):
        with h5py.File(f"{folder}/traces.h5") as file:
            return file["decomposable-paper/trace"][name][()]

    assert np.array_equal(read("a"), read("again")) and not np.array_equal(read("a"), read("b"))
    assert np.array_equal(read("both"), np.hstack([read("a"), read("b")]))
    assert np.array_equal(read("both", "seconds"), np.maximum(read("a", "seconds"), read("b", "seconds")))
    assert study.summary["settings"]["chains"] == len(study.edges["decomposable-paper"].counts) == 8
    refusals = {
        "again": "same chains",
        "both": "same chains",
        "hot": "differ in temperature",
        "none": "missing",
    }
    for other, message in (refusals | {"other": "different data"}).items():
        with pytest.raises(ldjax.InputError, match=message):
            ldjax.pool_mixing(["a", other])
    with pytest.raises(ldjax.InputError, match="it is an input"):
        ldjax.pool_mixing(["a", "b"], "a")


def test_the_launcher_pools_its_workers(vcf, tmp_path):
    config = SCRIPTS.parent / "configs" / "mixing-cpu.toml"
    command = [
        sys.executable,
        SCRIPTS / "launch_mixing.py",
        vcf,
        "-o",
        tmp_path / "study",
        "--cpu-workers",
        "2",
    ]
    environment = os.environ | {"XDG_CACHE_HOME": str(tmp_path / "cache")}
    subprocess.run([*command, "--config", config, *flags(**QUICK)], check=True, env=environment)
    before = contents(tmp_path / "study")
    summary = json.loads(before["summary.json"])
    assert sorted(before) == FILES and summary["samplers"]["decomposable-paper"]["chains"] == 4
    assert subprocess.run([*command, "--chains", "0"], env=environment).returncode == 1
    assert contents(tmp_path / "study") == before


def test_the_launcher_keeps_to_the_gpus_that_the_job_was_given(monkeypatch):
    monkeypatch.syspath_prepend(SCRIPTS)
    from launch_mixing import environments

    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "4,7")
    assert [each["CUDA_VISIBLE_DEVICES"] for each in environments(None, None)] == ["4", "7"]
    assert environments("1", None) == [{"JAX_PLATFORMS": "cuda", "CUDA_VISIBLE_DEVICES": "7"}]
    for wanted in "2", "0,0":
        with pytest.raises(ldjax.InputError, match="from 0 to 1"):
            environments(wanted, None)
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "")
    with pytest.raises(ldjax.InputError, match="no GPU"):
        environments(None, None)


def test_a_full_disk_is_one_error_and_no_crash(tmp_path):
    code = """if True:
        import resource, sys
        import numpy as np
        from ldjax.runtime.errors import InputError
        from ldjax.io.traces import create_traces

        for limit in range(1000, 200_000, 20_000):
            resource.setrlimit(resource.RLIMIT_FSIZE, (limit, resource.getrlimit(resource.RLIMIT_FSIZE)[1]))
            try:
                with create_traces(f"{sys.argv[1]}/{limit}.h5") as traces:
                    for score in np.random.default_rng(0).random((1000, 64)):
                        traces.append("sampler", {"score": score})
            except InputError as error:
                print(error)
    """
    done = subprocess.run([sys.executable, "-c", code, tmp_path], capture_output=True, text=True)
    assert (done.returncode, done.stderr) == (0, "")
    wanted = [f"cannot write {tmp_path}/{limit}.h5: File too large" for limit in range(1000, 200_000, 20_000)]
    assert done.stdout.splitlines() == wanted
