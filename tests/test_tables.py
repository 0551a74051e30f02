"""Tables of categorical variables."""

import re

import numpy as np
import pytest

import ldjax
from ldjax import InputError, read_genotypes
from ldjax.panel.matching import match

TABLE = "id,colour,type,n\nann,red,Aa,10\nbob,grün,aa,2\ncy,red,NA,2\n"


@pytest.fixture
def read(tmp_path):
    def call(text, name="table.csv", **options):
        (tmp_path / name).write_bytes(text.encode())
        return read_genotypes(tmp_path / name, **options)

    return call


@pytest.mark.parametrize(
    "text",
    [
        TABLE,
        "\ufeff" + TABLE.replace("\n", "\r\n"),
        TABLE.replace(",", "\t").replace("\n", "\r"),
        "sep=;\n" + TABLE.replace(",", ";"),
        "\n" + TABLE.replace(",", " , ").replace("\n", ",\n,,,\n"),
        TABLE.replace("id,", '"",').replace("red", '"red"'),
        TABLE.replace("id,", ""),
        re.sub(r"\w+", r'"\g<0>"', TABLE.replace("id,", "")).replace(",", "\t"),
        TABLE.replace("2\n", "2.0\n", 1).replace("10", "1.00E+01").replace("NA", ""),
        TABLE.replace("ü", "u\u0308"),
    ],
)
def test_a_table_however_it_is_saved(read, text):
    table = read(text)
    assert (table.samples, table.loci.labels) == (("ann", "bob", "cy"), ("colour", "type", "n"))
    assert table.loci.alleles == (("grün", "red"), ("Aa", "aa"), ("2", "10"))
    assert table.calls[:, :, 0].tolist() == [[1, 0, 1], [0, 1, -1], [1, 0, 0]]
    assert not table.diploid.any()


def test_ids_never_become_categories(read, caplog):
    table = read("a,patient\n" + "".join(f"{i % 2},name{i}\n" for i in range(6)), samples="name1,name4")
    assert (table.loci.labels, table.calls[0, :, 0].tolist()) == (("a",), [1, 0])
    assert "left out 1 as IDs (patient)" in caplog.text


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("Results\n" + TABLE, "line 2: found 4 cells, but line 1 names 1"),
        ("Results\n" + "a\tb\n" * 9, "line 1: this looks like a title"),
        ("Results\n" + "a;b\n" * 9, "line 1: this looks like a title"),
        ("Results,,,\n" + TABLE, "column 2 has no name"),
        (TABLE + "Total,,,14\n", "line 5: .* totals"),
        (TABLE.replace("n\n", "n\n,,,kg\n", 1), "units"),
        (TABLE + "di,red", "line 5: found 2 cells"),
        (TABLE + 'di,"red,aa,2\n', "quote"),
        (TABLE.replace("NA", "#REF!"), "spreadsheet error #REF!"),
        ("0,1,0\n1,1,0\n", "repeats 0"),
        ("a,b\n", "no rows"),
        ("a b c\n1 2 3\n", "commas, semicolons or tabs"),
        ("pos,ann\n" + "".join(f"{i},AA\n" for i in range(6)), "a row for each site"),
        ("a,b\n" + "".join(f"{i // 2},x\n" for i in range(256)), "variable a .* 128 .* limit is 127"),
    ],
)
def test_refusals_name_the_cause(read, text, message):
    with pytest.raises(InputError, match=message):
        read(text)


def test_variables_match_by_name_and_categories_by_exact_spelling(read):
    loci = read(TABLE).loci
    matched = match(read("type,other,colour\naa,1,red\nAa,1,blue\n"), loci)
    assert matched.genotypes.calls[:, :, 0].tolist() == [[1, -1], [1, 0], [-1, -1]]
    with pytest.raises(InputError, match="names of the variables"):
        match(read("x,y\n1,2\n"), loci)


def test_a_model_of_a_table_writes_tables(cli, read, tmp_path):
    table = read("=size,note\n" + 'big,"a, b"\nsmall,=c\n' * 30)
    model, out = ldjax.baseline(table), tmp_path / "out.csv"
    assert ldjax.simulate(model, 5).shape == (5, 2)
    ldjax.simulate(model, 50, out)
    assert out.read_text().startswith("sample,'=size,note\nsim1,")
    drawn = read_genotypes(out)
    assert (drawn.num_people, drawn.loci.labels, drawn.loci.alleles) == (
        50,
        table.loci.ids,
        table.loci.alleles,
    )
    ldjax.impute(model, read("=size,note\nbig,\nsmall,=c\n,=c\n"), out)
    assert np.array_equal(read_genotypes(out).calls[:, :, 0], [[0, 1, 1], [1, 0, 0]])
    with pytest.raises(InputError, match="VCF cannot hold the category 'a, b'"):
        ldjax.simulate(model, 5, tmp_path / "out.vcf.gz")
    assert "nothing to phase" in cli("phase", out, "-o", tmp_path / "out.vcf").err
