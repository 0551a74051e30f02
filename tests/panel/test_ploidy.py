from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import ldjax
from ldjax import read_genotypes
from ldjax.io.vcf.writer import write_genotypes
from ldjax.panel import ABSENT, MISSING, Genotypes, Loci
from ldjax.panel.ploidy_inference import best_run

PARTS = {"autosome": 6, "PAR1": 6, "X": 24, "PAR2": 6, "Y": 12, "MT": 6}
PART = np.repeat(list(PARTS), list(PARTS.values()))
MEN = np.arange(24) % 2 == 0
LETTERS, CODES = ("chr7", "chrX", "chrY", "chrM"), ("7", "23", "24", "26")


def copies_by_sex(male):
    rows = {"X": 2 - male, "Y": male, "MT": 1}
    return np.array([np.broadcast_to(rows.get(part, 2), male.shape) for part in PART])


def cohort(names=LETTERS, seed=0):
    """Phased people who have one of two haplotypes, so that all loci are in LD."""
    rng = np.random.default_rng(seed)
    calls = (rng.integers(2, size=(len(PART), 1, 1)) ^ rng.integers(2, size=(len(MEN), 2))).astype(np.int8)
    calls[copies_by_sex(MEN) < 2, 1], calls[copies_by_sex(MEN) == 0, 0] = ABSENT, MISSING
    contig = np.repeat([0, 1, 1, 1, 2, 3], list(PARTS.values())).astype(np.int32)
    loci = Loci(names, contig, 100 * np.arange(1, 61), (".",) * 60, (("A", "C"),) * 60)
    return Genotypes(loci, tuple(f"p{i}" for i in range(len(MEN))), calls, calls[:, :, 1] != ABSENT)


def parts(*names):
    return np.flatnonzero(np.isin(PART, names))


def copies(genotypes):
    return (genotypes.calls >= 0).sum(axis=2)


def counted(model):
    owner = np.repeat(np.arange(len(model.loci)), np.diff(model.best.cell_start))
    return np.bincount(owner, model.best.cell_counts, len(model.loci))


@pytest.fixture(scope="module")
def model():
    return ldjax.baseline(cohort(), order=1)


@pytest.fixture
def settled(write_vcf):
    """Each person's calls on a contig, as one string each, and the same after reading."""

    def read(contig, *people, start=1):
        rows = enumerate(zip(*map(str.split, people), strict=True), start)
        calls = read_genotypes(
            write_vcf(*(f"{contig} {v} . A C GT {' '.join(row)}" for v, row in rows))
        ).calls
        spelt = [
            ["/".join(str(a) for a in call if a != ABSENT) for call in own] for own in calls.swapaxes(0, 1)
        ]
        return [" ".join(own).replace("-1", ".") for own in spelt]

    return read


@pytest.mark.parametrize(
    ("contig", "written", "meant"),
    [
        ("X", ["./. 1 ./. 0", "0/1 . . 1/1"], [". 1 . 0", "0/1 ./. ./. 1/1"]),
        ("X", ["1/1 0 1 0/1 0 ./1 1 1"], ["1 0 1 . 0 1 1 1"]),
        ("X", ["0/1 0/1 0/0 1 1 0 0 0/0 0/1"], None),
        ("X", ["0/1 1 1 0/0", "1/1 0 0 0/1"], None),
        ("X", ["0/1 0/0 0/0 1", "1/1 0/0 0/0 0", "0/1 0/0 0/0 1/1"], None),
        ("X", ["./. ./. ./. ./.", "0 1 1 0"], [". . . .", "0 1 1 0"]),
        ("X", ["1 1 1/1 1 1", "0 0 0/0 0 0"], ["1 1 1 1 1", "0 0 0 0 0"]),
        ("X", [" ".join(["1"] * 12 + ["0/1"] * 10 + ["0"] * 12)], None),
        ("7", ["1 0/1 0/0 0 1/1"], ["1/. 0/1 0/0 0/. 1/1"]),
        ("7", ["1 0/1 0/0", "0 1/1 0/0"], ["1/. 0/1 0/0", "0/. 1/1 0/0"]),
        ("7", ["0/1 1", *["0/0 0/1"] * 4], ["0/1 1/.", *["0/0 0/1"] * 4]),
        ("7", ["1", *["0/1"] * 4], ["1/.", *["0/1"] * 4]),
        ("X", ["1", *["0/1"] * 4], None),
        ("Z", ["0/1 0/1 1 ./. 0 1"], ["0/1 0/1 1 . 0 1"]),
        ("Y", ["1/1 0/0", "./. ./."], ["1 0", ". ."]),
        ("Y", ["1 " * 9 + "0", ". " * 9 + "1"], ["1 " * 9 + "0", ". " * 9 + "."]),
        ("24", ["1/1 0/0", "./. ./."], None),
        ("MT", ["1/1 0/0", "./. 1"], ["1 0", ". 1"]),
        ("MT", ["0/1 0/1", "1/1 0/1"], None),
    ],
)
def test_ploidy_belongs_to_a_person_and_a_segment(settled, caplog, contig, written, meant):
    assert settled(contig, *written) == (meant or written)
    assert meant or not caplog.text


def as_homozygotes(data):
    """As `plink --recode vcf` writes Y and MT, and an X whose people have no stated sex."""
    calls = np.where(data.calls == ABSENT, data.calls[:, :, :1], data.calls)
    position = np.where(PART == "MT", 0, np.select([PART == "X", PART == "PAR2"], [5 * 10**6, 156 * 10**6]))
    return replace(data, calls=calls, loci=replace(data.loci, position=data.loci.position + position))


@pytest.mark.parametrize("names", [LETTERS, CODES])
def test_men_are_known_by_their_y_where_all_is_written_as_diploid(tmp_path, names):
    truth = cohort(names)
    write_genotypes(tmp_path / "in.vcf", data := as_homozygotes(truth))
    for source in data, tmp_path / "in.vcf":
        assert np.array_equal(read_genotypes(source).calls, truth.calls)


@pytest.mark.parametrize("inbred", [True, False])
def test_homozygous_autosomes_with_plinks_numbers_stay_diploid(inbred):
    data = as_homozygotes(cohort(("7" if inbred else "27", *CODES[1:])))
    data.calls[parts("autosome"), :, 1] = data.calls[parts("autosome"), :, 1 - inbred]
    assert np.array_equal(read_genotypes(data).calls, data.calls)


def test_a_y_that_women_have_too_shows_no_man():
    data = as_homozygotes(cohort())
    data.calls[parts("Y")] = np.maximum(data.calls[parts("Y")], 0)
    assert (copies(read_genotypes(data))[parts("X")] == 2).all()


def test_one_record_of_homozygotes_makes_no_pseudoautosomal_region(settled):
    assert settled("X", "1 0 1 0/0", "0 0 1 1/1", start=5_000_000) == ["1 0 1 0", "0 0 1 1"]


def test_one_call_shows_a_pseudoautosomal_region_only_at_its_usual_edge(settled, caplog):
    assert settled("X", "0/1 1 0 1", start=2_781_479) == ["0/1 1 0 1"]
    assert settled("X", "0/1 1 0 1", start=5_000_000) == [". 1 0 1"]
    assert "1 heterozygous calls as missing" in caplog.text


@given(st.lists(st.integers(-1, 1), min_size=1, max_size=12))
def test_the_best_run_has_the_largest_sum(values):
    ends = range(len(values) + 1)
    assert sum(values[best_run(np.array(values))]) == max(sum(values[a:b]) for a in ends for b in ends)


def with_odd_calls(data, seed):
    """One of each person's calls in 8 has the other ploidy, and some are missing in either spelling."""
    rng, calls = np.random.default_rng(seed), data.calls.copy()
    odd = np.arange(len(PART))[:, None] % 8 == rng.permutation(12).repeat(2) % 8
    gone = rng.random(odd.shape) < 0.05
    calls[gone] = MISSING
    calls[gone & (rng.random(gone.shape) < 0.5), 1] = ABSENT
    odd &= ~gone
    calls[odd] = np.stack([rng.integers(2, size=odd.sum())] * 2, axis=1)
    calls[odd & (copies(data) != 1), 1] = ABSENT
    return replace(data, calls=calls), odd | gone


@given(st.integers(0, 2**32 - 1), st.sampled_from([LETTERS, CODES]))
def test_odd_calls_change_nobodys_ploidy_and_no_other_call(seed, names):
    truth = cohort(names, seed)
    data, changed = with_odd_calls(truth, seed)
    before = data.calls.copy()
    read = read_genotypes(data)
    assert np.array_equal(read.calls[~changed], truth.calls[~changed])
    assert np.array_equal(read.calls == ABSENT, truth.calls == ABSENT)
    assert not copies(read)[copies(truth) == 0].any()
    assert np.array_equal(read_genotypes(read).calls, read.calls) and np.array_equal(data.calls, before)


def test_a_file_in_small_blocks_is_read_as_its_arrays_are(tmp_path, monkeypatch):
    data, _ = with_odd_calls(cohort(), 1)
    write_genotypes(tmp_path / "odd.vcf", data)
    expected = read_genotypes(data).calls
    monkeypatch.setattr("ldjax.panel.store.BLOCK_CALLS", 5 * len(MEN))
    assert np.array_equal(read_genotypes(tmp_path / "odd.vcf").calls, expected)


def test_tables_count_the_copies_that_people_have_and_odd_calls_cut_no_edge(model):
    calls = cohort().calls
    calls[[15, 25], 0], calls[20, 2], calls[42:54, 1] = MISSING, [0, 1], MISSING
    calls[44, 3, 0] = 1
    odd = ldjax.baseline(replace(cohort(), calls=calls), order=1)
    assert counted(odd).tolist() == counted(model).tolist() == copies_by_sex(MEN).sum(axis=1).tolist()
    assert np.array_equal(odd.best.edges, model.best.edges)
    assert len(model.best.edges) == len(PART) - len(PARTS)


@pytest.mark.parametrize("learn", [ldjax.fit, ldjax.fit_network])
def test_a_model_of_y_is_one_of_men(learn):
    data = cohort().take(parts("Y"))
    found, alone = (learn(people, effort="fast") for people in (data, data.take_people(np.flatnonzero(MEN))))
    assert found.num_haplotypes == MEN.sum() and (counted(found) == MEN.sum()).all()
    assert found.score == pytest.approx(alone.score)
    assert ldjax.score(found, data).ploidy.tolist() == MEN.tolist()


def test_y_without_any_man_is_fitted_beside_the_rest():
    found = ldjax.baseline(cohort().take_people(np.flatnonzero(~MEN)), order=1)
    assert counted(found).tolist() == copies_by_sex(MEN[~MEN]).sum(axis=1).tolist()


@pytest.mark.parametrize(
    ("typed", "men_show", "has_y"),
    [
        (tuple(PARTS), True, True),
        (("X",), True, False),
        (("autosome", "PAR1", "X"), True, False),
        (("PAR2", "Y"), True, True),
        (("autosome",), False, False),
    ],
)
@pytest.mark.parametrize("window", [None, 7])
def test_imputed_people_have_the_copies_of_their_sex(model, typed, men_show, has_y, window):
    data = cohort().take(parts(*typed)[1::2])
    found, expected = ldjax.impute(model, data, window=window), copies_by_sex(MEN & men_show)
    expected[PART == "Y"] *= has_y
    assert np.array_equal(copies(found.genotypes), expected)
    assert np.array_equal(np.isnan(found.dosage), expected == 0)
    assert found.genotypes.calls[:, :, 0].min() >= MISSING
    doses = np.nansum(found.dosage, axis=1)
    np.testing.assert_allclose(found.frequency, doses / np.maximum(expected.sum(axis=1), 1), atol=1e-5)


def test_a_woman_has_neither_call_nor_dosage_on_y(model, tmp_path):
    ldjax.impute(model, cohort().take(slice(None, None, 2)), tmp_path / "out.vcf")
    rows = [
        line.split("\t") for line in (tmp_path / "out.vcf").read_text().splitlines() if line[:4] == "chrY"
    ]
    assert {cell for row in rows for cell in row[10::2]} == {".:."}
    assert {cell[:2] for row in rows for cell in row[9::2]} == {"0:", "1:"}


def test_rows_of_an_array_stay_haploid(model):
    rows = ldjax.simulate(model, 2)
    rows[:, ::2] = MISSING
    assert (copies(ldjax.impute(model, rows).genotypes) == 1).all()


@pytest.mark.parametrize("names", [LETTERS, CODES])
@pytest.mark.parametrize("recorded", [True, False], ids=["recorded", "from the counts"])
def test_simulated_people_are_men_and_women(tmp_path, caplog, names, recorded):
    calls = cohort().calls
    calls[[8, 20], 1:] = np.minimum(calls[[8, 20], 1:], MISSING)
    model = ldjax.baseline(replace(cohort(names), calls=calls), tmp_path / "model.h5", order=1)
    source = tmp_path / "model.h5" if recorded else replace(model, extras={})
    ldjax.simulate(source, len(MEN), tmp_path / "all.vcf")
    ldjax.simulate(source, len(MEN), tmp_path / "part.vcf", region=f"{names[1]}:1100-1400")
    whole, part = (read_genotypes(tmp_path / name) for name in ("all.vcf", "part.vcf"))
    assert np.array_equal(copies(whole), copies_by_sex(MEN)) and "disagree" not in caplog.text
    assert np.array_equal(part.calls, whole.calls[10:14])


@pytest.mark.parametrize(
    ("part", "expected"), [("PAR1", [2, 2]), ("X", [1, 2]), ("Y", [1, 1]), ("MT", [1, 1])]
)
def test_a_model_of_one_part_knows_which(tmp_path, part, expected):
    ldjax.baseline(cohort(CODES).take(parts(part)), tmp_path / "model.h5", order=1)
    ldjax.simulate(tmp_path / "model.h5", 2, tmp_path / "out.vcf")
    assert (copies(read_genotypes(tmp_path / "out.vcf")) == expected).all()


def test_autosomes_numbered_like_sex_chromosomes_stay_diploid(tmp_path):
    data = cohort(CODES)
    for second in np.int8(0), np.int8(ABSENT):
        calls = np.stack([np.maximum(data.calls[:, :, 0], 0), np.full(data.phased.shape, second)], axis=2)
        model = ldjax.baseline(replace(data, calls=calls, phased=np.ones_like(data.phased)), order=1)
        ldjax.simulate(model, 2, tmp_path / "out.vcf")
        assert (copies(read_genotypes(tmp_path / "out.vcf")) == 2).all()


def test_ld_counts_the_copies_that_people_have():
    data = cohort().take(parts("X", "Y"))
    calls = data.calls.copy()
    calls[3, 0, 1], calls[24:, ~MEN, 1] = calls[3, 0, 0], MISSING
    clean, odd = (ldjax.pair_ld(people) for people in (data, replace(data, calls=calls)))
    np.testing.assert_array_equal(odd.haplotypes, clean.haplotypes)
    assert set(clean.haplotypes.tolist()) == {MEN.sum(), MEN.sum() + 2 * (~MEN).sum()}
