"""One data set, written in many ways: each observed call reaches its locus, and no other."""

import shutil
import subprocess
from collections import Counter
from typing import NamedTuple

import numpy as np
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

import ldjax
from ldjax.panel.matching import links as matching

PEOPLE = 6
SITES = (
    ("A", "G"),
    ("A", "T"),
    ("G", "T", "C"),
    ("GT", "G", "GTT", "CT"),
    ("CAG", "C", "CTG", "CAA"),
    ("T", "C", "TA", "*"),
)
NAMES = (("1", "chr1"), ("chr2", "2"), ("X", "23"), ("chrX", "XY"), ("X", "PAR1"), ("PAR1", "chrX"))
"""Of one contig, in the model and in the data."""
HEADER = (
    '##INFO=<ID=END,Number=1,Type=Integer,Description="End">',
    '##ALT=<ID=NON_REF,Description="Any other allele">',
)


class Record(NamedTuple):
    site: int
    position: int
    alleles: tuple[str, ...]
    codes: tuple[int, ...]
    """Its allele for each of the site's."""

    def recode(self, calls):
        return np.array([*self.codes, -1])[calls[self.site]]


def trimmed(position, ref, alt):
    """As `bcftools norm` leaves a split record."""
    if alt == "*":
        return position, (ref, alt)
    while min(len(ref), len(alt)) > 1 and ref[-1] == alt[-1]:
        ref, alt = ref[:-1], alt[:-1]
    while min(len(ref), len(alt)) > 1 and ref[0] == alt[0]:
        position, ref, alt = position + 1, ref[1:], alt[1:]
    return position, (ref, alt)


def records_of(site, alleles, style, rng):
    position, alts = 100 + 10 * site, 1 + rng.permutation(len(alleles) - 1)
    # Each group of ALT alleles makes a record.
    groups = {"joined": [alts], "partly joined": [alts[:1], alts[1:]]}.get(style, alts[:, None])
    for group in filter(len, groups):
        own = [0, *group.tolist()]
        codes = tuple(own.index(allele) if allele in own else 0 for allele in range(len(alleles)))
        place = position, tuple(alleles[allele] for allele in own)
        yield Record(site, *(trimmed(position, *place[1]) if style == "trimmed" else place), codes)


def lines(contig, record, calls, phased):
    cells = [
        ("|" if own else "/").join(map(str, call if own else sorted(call)))
        for call, own in zip(calls, phased, strict=True)
    ]
    site = (
        f"{contig} {record.position} rs{record.site}_{'_'.join(map(str, record.codes))} {record.alleles[0]}"
    )
    return f"{site} {','.join(record.alleles[1:])} GT {' '.join(cells).replace('-1', '.')}"


class Study:
    """A panel and some people, each written in its own way."""

    def __init__(self, seed, write_vcf, styles=("joined", "partly joined", "split", "trimmed"), plain=False):
        rng = np.random.default_rng(seed)
        sites = [SITES[i] for i in rng.permutation([*range(len(SITES)), 0, 2])]
        (theirs, self.contig), self.write_vcf = NAMES[rng.integers(len(NAMES))], write_vcf
        sizes = np.array([len(alleles) for alleles in sites])[:, None, None]
        panel, self.calls = rng.integers(sizes, size=(2, len(sites), PEOPLE, 2))
        self.phased = (rng.random(PEOPLE) < 0.5) & (not plain)
        self.calls[rng.random(self.calls.shape[:2]) < 0.1] = -1
        in_blocks = (rng.random(len(sites)) < 0.3) & (np.arange(len(sites)) > 1) & (not plain)
        self.calls[in_blocks] = np.where(self.calls[in_blocks] < 0, -1, 0)
        if plain:
            # A ped file knows only the alleles that somebody has.
            self.calls[:, :2] = np.arange(4).reshape(2, 2) % sizes
        else:
            self.calls[(rng.random(self.calls.shape) < 0.05) & ~in_blocks[:, None, None]] = -1

        self.loci, self.rows, self.ends = [], [], {}
        for site, alleles in enumerate(sites):
            self.loci += records_of(site, alleles, rng.choice(["joined", "split", "trimmed"]), rng)
            if in_blocks[site]:
                block = Record(site, 97 + 10 * site, ("A", "<NON_REF>"), (0,))
                self.rows.append(lines(self.contig, block, block.recode(self.calls), self.phased))
                continue
            for record in records_of(site, alleles, rng.choice(styles), rng):
                self._add(record, 1 if plain else rng.integers(1, 3), not plain and rng.random() < 0.2, rng)
        self.loci.sort(key=lambda record: (record.position, record.alleles))
        everyone = np.ones(PEOPLE, bool)
        self.panel = write_vcf(
            *(lines(theirs, own, own.recode(panel), everyone) for own in self.loci), name="panel.vcf"
        )
        self.region = f"{theirs}:129-165"
        self.shuffled = rng.permutation(self.rows).tolist()

    def _add(self, record, copies, as_gvcf, rng):
        """Each person is called in at least one of the copies."""
        owner = rng.integers(copies + 1, size=PEOPLE)
        written = record._replace(alleles=record.alleles + ("<NON_REF>",) * as_gvcf)
        for copy in range(copies):
            calls = np.where(np.isin(owner, [copy, copies])[:, None], record.recode(self.calls), -1)
            self.rows.append(lines(self.contig, written, calls, self.phased))

    def target(self, rows=None, name="target.vcf"):
        path = self.write_vcf(
            *(rows or self.shuffled), name=name, header=[f"##contig=<ID={self.contig}>", *HEADER]
        )
        text = [line.split("\t") for line in path.read_text().splitlines()]
        for fields in text:
            if fields[4:5] == ["<NON_REF>"]:
                fields[7] = f"END={int(fields[1]) + 8}"
        path.write_text("".join("\t".join(fields) + "\n" for fields in text))
        return path

    def expected(self):
        return np.array([record.recode(self.calls) for record in self.loci])

    def assert_kept(self, found, loci=slice(None), complete=False):
        """Phased calls keep their order, and others their alleles. `complete` results fill in the rest."""
        expected = self.expected()[loci]
        assert found.calls.shape == expected.shape
        for v, person in np.ndindex(expected.shape[:2]):
            ours, theirs = expected[v, person], found.calls[v, person]
            known = ours >= 0 if complete else np.ones(2, bool)
            if self.phased[person]:
                assert (ours == theirs)[known].all(), (found.loci.describe(v), person)
            else:
                assert Counter(ours[known].tolist()) <= Counter(theirs.tolist()), (
                    found.loci.describe(v),
                    person,
                )


@settings(max_examples=100, suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(st.integers(0, 2**32), st.sampled_from([2, 2**15]))
def test_every_call_reaches_its_locus(write_vcf, monkeypatch, seed, stretch):
    monkeypatch.setattr(matching, "_SEGMENT_LOCI", stretch)
    study = Study(seed, write_vcf)
    loci = ldjax.read_genotypes(study.panel).loci
    found = matching.match(ldjax.read_genotypes(study.target()), loci).genotypes
    study.assert_kept(found)
    expected = study.expected()
    ordered = (expected[:, :, 0] != expected[:, :, 1]).nonzero()
    assert (found.phased[ordered] == study.phased[ordered[1]]).all()


@pytest.mark.parametrize("seed", range(4))
def test_impute_score_and_phase_do_not_depend_on_the_writing(write_vcf, tmp_path, seed):
    study = Study(seed, write_vcf)
    model, target = ldjax.baseline(study.panel, order=1), study.target()
    study.assert_kept(ldjax.impute(model, target).genotypes, complete=True)
    inside = (model.loci.position >= 129) & (model.loci.position <= 165)
    study.assert_kept(ldjax.impute(model, target, region=study.region).genotypes, inside, complete=True)

    as_in_the_model = [lines(study.contig, own, own.recode(study.calls), study.phased) for own in study.loci]
    plain = study.target(as_in_the_model, "plain.vcf")
    scores = [ldjax.score(model, path).log_likelihood for path in (target, plain)]
    assert scores[0] == pytest.approx(scores[1], rel=1e-4)

    ldjax.phase(target, tmp_path / "phased.vcf", model=model)
    before, after = map(ldjax.read_genotypes, (target, tmp_path / "phased.vcf"))
    assert np.array_equal(np.sort(before.calls), np.sort(after.calls))
    found = matching.match(after, model.loci).genotypes
    study.assert_kept(found)
    assert found.phased[(found.calls >= 0).all(axis=2) & (found.calls[:, :, 0] != found.calls[:, :, 1])].all()


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("name", ["target.bcf", "target.vcf.gz"])
def test_a_region_of_an_indexed_file_has_every_call(write_vcf, bcftools, tmp_path, name, seed):
    study, path = Study(seed, write_vcf), tmp_path / name
    bcftools("view", study.target(sorted(study.rows, key=lambda row: int(row.split()[1]))), "-o", path)
    bcftools("index", path)
    model = ldjax.baseline(study.panel, order=1)
    inside = (model.loci.position >= 129) & (model.loci.position <= 165)
    study.assert_kept(ldjax.impute(model, path, region=study.region).genotypes, inside, complete=True)


@pytest.mark.skipif(not shutil.which("plink2"), reason="PLINK 2 is not installed")
@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize(
    ("suffix", "options", "styles"),
    [
        ("pgen", ["--make-pgen"], ("joined", "partly joined", "split", "trimmed")),
        ("bed", ["--make-bed"], ("split",)),
        ("ped", ["--export", "ped"], ("split",)),
    ],
)
def test_plink_files_give_the_same_calls(write_vcf, tmp_path, suffix, options, styles, seed):
    study = Study(seed, write_vcf, styles, plain=True)
    target = study.target(sorted(study.rows, key=lambda row: int(row.split()[1])))
    (tmp_path / "sex").write_text("#IID SEX\n" + "".join(f"{name} 2\n" for name in "abcdef"))
    command = ["plink2", "--vcf", target, "--update-sex", "sex", "--out", "out", "--memory", "640", *options]
    subprocess.run(command, check=True, capture_output=True, cwd=tmp_path)
    loci = ldjax.read_genotypes(study.panel).loci
    study.assert_kept(matching.match(ldjax.read_genotypes(tmp_path / f"out.{suffix}"), loci).genotypes)
