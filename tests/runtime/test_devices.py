"""Chains and windows on several devices and in little memory, and the GPU check."""

import json
import os
import runpy
import subprocess
import sys
from pathlib import Path

import jax
import numpy as np
import on_devices
import pytest
from hypothesis import given
from hypothesis import strategies as st

from ldjax.chains import driver
from ldjax.chains.batching import steady_sum
from ldjax.runtime.errors import InputError
from ldjax.runtime.jobs.fingerprints import fingerprint

GPU_CHECK = Path(__file__).parents[2] / "scripts" / "gpu_check.py"


def test_several_devices_give_what_one_does():
    flags = "--xla_force_host_platform_device_count=3 --xla_backend_optimization_level=0"
    environment = {"XLA_FLAGS": flags, "JAX_PLATFORMS": "cpu"}
    done = subprocess.run(
        [sys.executable, on_devices.__file__], env=os.environ | environment, capture_output=True, text=True
    )
    assert done.returncode == 0, done.stderr
    told = json.loads(done.stdout)
    assert told["sharded"] == told["one"] and told["in turns"] == told["one"][1]
    assert told["chosen"] == [[[2], 2]] * 2
    assert told["shares"] == [[[0, 2], 0], [[1], 1]]
    assert done.stderr.splitlines() == [
        "device: CPU (3 JAX devices)",
        "device: CPU",
        "device: CPU (3 JAX devices)",
    ]


def test_chains_that_do_not_fit_take_turns(monkeypatch):
    def layout():
        made = driver.Chains(on_devices.WALK, 5)
        return made._width, len(made._batches), made._parked

    monkeypatch.setattr(driver, "lanes", lambda: 1)
    wide = fingerprint(on_devices.walked())
    assert layout() == (5, 1, False)
    # A GPU that cannot hold all the states keeps them on the host.
    monkeypatch.setattr(driver, "on_cpu", lambda: False)
    monkeypatch.setattr(driver, "memory", lambda: 4000)
    assert layout() == (1, 5, True)
    assert fingerprint(on_devices.walked()) == wide


@given(st.integers(0, 2**32 - 1), st.sampled_from([0, 1e-9, 1, 1e7]), st.sampled_from([0, 5]))
def test_a_steady_sum_is_close_and_has_no_order(seed, scale, mean):
    terms = (scale * np.random.default_rng(seed).normal(mean, size=999)).astype(np.float32)
    total = jax.jit(steady_sum)
    assert total(terms) == total(terms[::-1]) == pytest.approx(terms.sum(dtype=float), abs=1e-3 * scale)


def test_the_gpu_check_needs_few_libraries(tmp_path, compile_cache):
    absent = (
        "jaxtyping intervaltree isal networkx typer cyvcf2 pgenlib rich matplotlib arviz_stats psutil dask"
    )
    for name in [*absent.split(), "distributed", "ldjax"]:
        (tmp_path / f"{name}.py").write_text(f"raise ModuleNotFoundError('no {name}', name='{name}')")
    np.savez(tmp_path / "panel.npz", runpy.run_path(GPU_CHECK)["simulate"](64, 200))
    command = [sys.executable, GPU_CHECK, tmp_path / "panel.npz", "--chains", "2", "--seconds", "0.01"]
    environment = os.environ | compile_cache | {"PYTHONPATH": str(tmp_path), "JAX_PLATFORMS": "cpu"}
    done = subprocess.run([*command, "--no-gpu"], env=environment, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    assert "No GPU is used" in done.stdout and done.stdout.count("| agrees |") == 5
    assert "CPU proposals/s" in done.stdout and done.stdout.splitlines()[-1].startswith("| stand-in | 2 |")


def test_the_gpu_check_sees_a_difference_and_bad_input(capsys):
    script = runpy.run_path(GPU_CHECK)
    right = dict.fromkeys(script["TOLERANCES"], np.array([1.0, 600]))
    assert script["compare"](right, right)
    for name, wrong in ("counts", [2, 600]), ("dosages", [np.nan, 600]):
        assert not script["compare"](right, right | {name: np.array(wrong)})
    assert capsys.readouterr().out.count("DIFFERS") == 2
    with pytest.raises(InputError, match="cannot read"):
        script["read"](GPU_CHECK)
