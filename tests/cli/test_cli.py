import inspect
import json
import os
import signal
import stat
import subprocess
import sys
import time
from annotationlib import Format
from pathlib import Path

import pytest
from typer.main import get_command

import ldjax
from ldjax.cli.app import app
from ldjax.cli.runtime import private_cache

CONFIGS = Path(__file__).parents[2] / "configs"


@pytest.fixture
def fit_call(monkeypatch):
    """The arguments with which the command calls the public function."""
    seen = {}

    def spy(data, output, **options):
        seen.update(options, output=output)
        raise ldjax.InputError("enough")

    monkeypatch.setattr(ldjax, "fit", spy)
    return seen


def python(code, **environment):
    done = subprocess.run(
        [sys.executable, "-c", code], capture_output=True, text=True, env=os.environ | environment
    )
    assert (done.returncode, done.stderr) == (0, "")
    return done.stdout


def test_help_needs_no_numerical_library():
    code = "import sys; from ldjax.cli.app import run; run(['fit', '--help']); print(sorted(sys.modules))"
    printed = python(code)
    assert "--max-clique" in printed
    assert not any(f"'{name}'" in printed for name in ("numpy", "jax", "h5py", "matplotlib"))


def test_every_public_name_loads_and_none_changes_jax():
    code = """if True:
        import os, jax
        before = dict(jax.config.values), dict(os.environ)
        import ldjax
        loaded = [getattr(ldjax, name) for name in ldjax.__all__]
        print(before == (jax.config.values, dict(os.environ)), all(loaded))
    """
    assert python(code).split() == ["True", "True"]


@pytest.mark.parametrize("command", get_command(app).commands.values(), ids=lambda command: command.name)
def test_a_command_has_the_options_and_defaults_of_its_function(command):
    renamed = {"ld": "pair_ld", "network": "fit_network", "mixing-pool": "pool_mixing"}
    function = getattr(ldjax, renamed.get(command.name, command.name.replace("-", "_")))
    parameters = inspect.signature(function, annotation_format=Format.STRING).parameters
    wanted = {name: each.default for name, each in parameters.items() if each.kind == each.KEYWORD_ONLY}
    wanted.pop("progress", None)
    offered = {option.name: option.default for option in command.params}
    assert "config" in offered
    assert {name: offered[name] for name in wanted} == wanted


def test_the_command_line_wins_over_a_table_and_a_table_over_the_top(cli, fit_call, tmp_path):
    config = tmp_path / "run.toml"
    config.write_text(
        '\ufeffseed = 1\nmaf = 0.1\npeople = 9\noutput = "out.h5"\n'
        '[fit]\nseed = 2\nmax_clique = 3\nreach = 4\npenalty = 1.5\nsamples = ["a", "b"]\n'
        "[phase]\nmaf = 0.2\n"
    )
    cli("fit", "in.vcf", "--reach", 5, "--config", config)
    wanted = dict(seed=2, maf=0.1, max_clique=3, reach=5, penalty=1.5, samples="a,b", output="out.h5")
    assert {name: fit_call[name] for name in wanted} == wanted


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("raech = 3", "no command has the option raech"),
        ("[fit]\npeople = 3", "[fit] has no option people"),
        ("[fitt]\nreach = 3", "[fitt] is not a command"),
        ("reach = ", "not valid TOML"),
        ("chains = 2.5", "--chains"),
        ("chains = true", "--chains"),
    ],
)
def test_bad_configs(cli, fit_call, tmp_path, text, message):
    (tmp_path / "run.toml").write_text(text)
    done = cli("fit", "in.vcf", "-o", "out.h5", "--config", tmp_path / "run.toml")
    assert done.status != 0 and message in done.err and not fit_call


@pytest.mark.parametrize("config", sorted(CONFIGS.glob("*.toml")), ids=lambda path: path.name)
def test_the_shipped_configs_name_only_real_options(cli, fit_call, config):
    assert cli("fit", "in.vcf", "-o", "out.h5", "--config", config).err == "ldjax: error: enough\n"


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("fit absent.vcf -o old.h5", "cannot read absent.vcf"),
        ("fit empty -o old.h5", "empty is empty"),
        ("fit input.vcf -o old.h5 --region 7", "any contig here: 1"),
        ("fit input.vcf -o old.h5 --samples x,y", "x, y"),
        ("fit input.vcf -o old.h5 --graph tree", "graph must be one of"),
        ("fit input.vcf -o old.h5 --penalty -1", "penalty must be"),
        ("fit input.vcf -o old.h5 --maf nan", "maf must be"),
        ("fit input.vcf -o old.h5 --config absent.toml", "cannot read absent.toml"),
        ("fit absent.vcf -o nowhere/model.h5", "cannot write nowhere/model.h5"),
        ("fit input.vcf -o .", "names a folder"),
        ("fit input.vcf -o ./input.vcf", "it is an input"),
        ("fit input.vcf -o old.h5 --samples old.h5", "it is an input"),
        ("fit input.vcf -o empty --config empty", "it is an input"),
        ("baseline input.vcf -o old.h5 --order -1", "order must be"),
        ("info input.vcf", "not an ldjax model"),
        ("export old.h5 --format pdf", "format must be one of edges"),
        ("export old.h5 -o old.h5", "it is an input"),
        ("simulate old.h5 -n 0 -o out.vcf", "number of people"),
        ("simulate old.h5 -n 1 -o out.bcf", "name it .vcf.gz"),
        ("impute old.h5 input.vcf -o input.vcf", "it is an input"),
        ("phase input.vcf --model old.h5 -o old.h5", "it is an input"),
        ("freq old.h5 --region 1 --snps a", "not both"),
        ("demo -o empty", "cannot make the folder"),
    ],
)
def test_bad_input_gets_one_line_and_changes_no_file(
    cli, write_vcf, tmp_path, monkeypatch, arguments, message
):
    monkeypatch.chdir(tmp_path)
    write_vcf("1 5 . A C GT 0|1")
    Path("empty").touch()
    Path("old.h5").write_text("a")
    before = {path: path.read_bytes() for path in tmp_path.iterdir()}
    done = cli(*arguments.split())
    assert (done.status, done.out, done.err.count("\n")) == (1, "", 1)
    assert message in done.err
    assert {path: path.read_bytes() for path in tmp_path.iterdir()} == before


def test_the_cache_folder_is_private_or_not_used(tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))
    assert private_cache() == tmp_path / "ldjax" / "jax"
    assert stat.S_IMODE((tmp_path / "ldjax").stat().st_mode) == 0o700
    (tmp_path / "ldjax").chmod(0o777)
    assert private_cache() is None


def test_the_cache_is_hit_and_mends_itself_in_silence(tmp_path, monkeypatch):
    monkeypatch.delenv("JAX_COMPILATION_CACHE_DIR", raising=False)
    code = """if True:
        from ldjax.cli.runtime import prepare_process
        prepare_process()
        import jax
        events = []
        jax.monitoring.register_event_listener(lambda name, **_: events.append(name))
        jax.jit(lambda x: x + 1)(1)
        print(any(name.endswith("cache_hits") for name in events))
    """
    assert python(code, XDG_CACHE_HOME=str(tmp_path)) == "False\n"
    (entry,) = (tmp_path / "ldjax" / "jax").iterdir()
    entry.write_bytes(entry.read_bytes()[:100])
    assert [python(code, XDG_CACHE_HOME=str(tmp_path)) for _ in range(2)] == ["False\n", "True\n"]


@pytest.mark.parametrize("stop", [signal.SIGINT, signal.SIGTERM])
def test_a_stopped_run_leaves_the_old_output(examples, tmp_path, stop):
    model, folder = tmp_path / "model.h5", tmp_path / "out"
    ldjax.baseline(examples / "eur1k_train.vcf.gz", model, order=0)
    folder.mkdir()
    output = folder / "people.vcf.gz"
    output.write_text("old")
    # A shell has its background jobs ignore SIGINT, and a child would inherit that.
    code = """if True:
        import runpy, signal
        signal.signal(signal.SIGINT, signal.SIG_DFL)
        runpy.run_module("ldjax", run_name="__main__")
    """
    process = subprocess.Popen(
        [sys.executable, "-c", code, "simulate", model, "-n", "1000000", "-o", output],
        stderr=subprocess.PIPE,
        env=os.environ | {"XDG_CACHE_HOME": str(tmp_path)},
    )
    while process.poll() is None and not any(map(_is_being_written, folder.glob(".ldjax-*"))):
        time.sleep(0.01)
    process.send_signal(stop)
    assert b"Traceback" not in process.communicate()[1]
    assert (process.returncode, list(folder.iterdir()), output.read_text()) == (128 + stop, [output], "old")


@pytest.mark.parametrize(
    "swallowed",
    [
        "with contextlib.suppress(BaseException): signal.raise_signal(signal.SIGTERM)",
        "type('Brief', (), dict(__del__=lambda _: signal.raise_signal(signal.SIGTERM)))()",
    ],
)
def test_a_swallowed_request_to_stop_comes_again_in_silence(swallowed):
    code = f"""if True:
        import contextlib, signal, sys, time
        from ldjax.cli.runtime import prepare_process
        prepare_process()
        sys.stderr = sys.stdout
        {swallowed}
        try:
            time.sleep(20)
        except SystemExit as stop:
            signal.setitimer(signal.ITIMER_REAL, 0)
            print(stop.code)
    """
    assert python(code, JAX_COMPILATION_CACHE_DIR="") == "143\n"


def _is_being_written(path):
    try:
        return path.stat().st_size > 0
    except FileNotFoundError:
        return False


def test_json_is_alone_on_standard_output(cli, examples, tmp_path):
    model = tmp_path / "model.h5"
    made = cli("baseline", examples / "eur1k_train.vcf.gz", "--order", 0, "--maf", 0.2, "-o", model)
    assert made.out == "" and "with MAF below 0.2" in made.err
    assert json.loads(cli("info", model, "--json").out)["haplotypes"] == 600
