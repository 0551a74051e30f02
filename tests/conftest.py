import os
import shutil
import subprocess
from pathlib import Path
from types import SimpleNamespace

import pytest
from hypothesis import settings

from ldjax.cli.app import run

ROOT = Path(__file__).parents[1]

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=30, database=None)
settings.load_profile("seeded")


@pytest.fixture(scope="session")
def shared_data():
    """A folder of real data that is too large, or not ours, to ship."""
    folder = ROOT.parent / "shared" / "data"
    if not folder.is_dir():
        pytest.skip("there is no ../shared/data beside the checkout")
    return folder


@pytest.fixture(scope="session")
def examples():
    """The folder with eur1k_train.vcf.gz and eur1k_test.vcf.gz."""
    return ROOT / "ldjax" / "data"


@pytest.fixture(scope="session")
def bcftools():
    """Runs bcftools, which must succeed without a warning, and gives what it printed."""
    if not shutil.which("bcftools"):
        pytest.skip("bcftools is not installed")

    def call(*arguments):
        done = subprocess.run(["bcftools", *map(str, arguments)], capture_output=True, text=True)
        assert (done.returncode, done.stderr) == (0, "")
        return done.stdout

    return call


@pytest.fixture
def cli(capfd):
    """Runs a command in this process, and gives its `status`, `out` and `err`."""

    def call(*arguments):
        capfd.readouterr()
        status = run([str(argument) for argument in arguments])
        out, err = capfd.readouterr()
        return SimpleNamespace(status=status, out=out, err=err)

    return call


@pytest.fixture
def write_vcf(tmp_path):
    """Writes a VCF from records such as "1 100 rs1 A C GT 0|1 1|1", for people named a, b, c, ..."""

    def write(*records, name="input.vcf", header=(), samples=None):
        rows = [record.split() for record in records]
        samples = samples or "abcdefghijklmnopqrstuvwxyz"[: len(rows[0]) - 6]
        columns = ["#CHROM", "POS", "ID", "REF", "ALT", "QUAL", "FILTER", "INFO", "FORMAT", *samples]
        lines = [
            "##fileformat=VCFv4.2",
            '##FORMAT=<ID=GT,Number=1,Type=String,Description="Genotype">',
            *header,
            "\t".join(columns),
            *("\t".join([*row[:5], ".", ".", ".", *row[5:]]) for row in rows),
        ]
        path = tmp_path / name
        path.write_text("\n".join(lines) + "\n", encoding="utf-8")
        return path

    return write


@pytest.fixture(scope="session")
def compile_cache(tmp_path_factory):
    """The environment in which subprocesses compile in haste, and share what they compile."""
    folder = os.environ.get("JAX_COMPILATION_CACHE_DIR") or str(tmp_path_factory.mktemp("compiled"))
    return {
        "JAX_COMPILATION_CACHE_DIR": folder,
        "JAX_PERSISTENT_CACHE_MIN_COMPILE_TIME_SECS": "0",
        "XLA_FLAGS": "--xla_backend_optimization_level=0",
    }
