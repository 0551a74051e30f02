"""Recognising genetic files that have rows and columns, but are not tables of categorical variables."""

from __future__ import annotations

import re
from typing import TYPE_CHECKING

import numpy as np

if TYPE_CHECKING:
    from jaxtyping import UInt


CONVERT = "if the file holds genotypes, convert it to VCF or bed (for 23andMe's, with plink --23file)"
_ROWS_SEEN = 1000
_FEWEST_DISTINCT = 5
# The headings of a .raw, .psam or .sample file, or a line of a .fam or .ped file.
_PEDIGREE = re.compile(
    r"#?(fid )?iid (sid )?pat mat|id_1 id_2 missing|(?!(\d ){4})(\S+ ){4}[012] (-9|[012])( |$)", re.I
)
_VARIANT_ID = re.compile(r"(rs|ss)\d+([_:;].*)?|((chr)?(\d\d?|[XYM]|MT):|chr\w\w?_)\d{4,}([_:].*)?", re.I)
# The columns of a list of sites: the usual headings, without punctuation, and what the values look like.
_SITE_COLUMNS = {
    "variant": (r"(snp|rs|marker|variant|locus)(id|name|number)?[ab]?", r".+"),
    "position": (r"(pos(ition)?|physical(pos(ition)?)?|basepair(location)?|genpos)(bp|b\d\d|[ab])?", r"\d+"),
    "base pair": (r"bp[ab]?", r"\d{4,}"),  # Not blood pressure.
    "contig": (r"(chr|chrom|chromosome|contig)(name|[ab])?", r".+"),
    "allele": (
        r"(a|allele)[012ab]|ref|alt|n?ea|(effect|other|ref|alt)allele|alleles|counted",
        r"[acgtdi0/.-]+",
    ),
    "statistic": (r"p|pval(ue)?|log10p|beta|se|stderr|standarderror|zscore", r"-?\d*\.\d+.*|\de-\d+"),
}


def why_not_a_table(
    header: list[str], codes: UInt[np.ndarray, "columns rows"], names: list[str]
) -> str | None:
    """A message if a file has a row for each site, or is one of PLINK's; else None. `codes` index `names`."""
    if _PEDIGREE.match(" ".join(header)):
        return f"this looks like a PLINK .raw, .ped or sample file, not a table; {CONVERT}"
    signs: dict[str, str] = {}
    for number, (heading, column) in enumerate(zip(header, codes[:, :_ROWS_SEEN], strict=True)):
        seen = np.unique(column)
        varied = len(seen) >= max(_FEWEST_DISTINCT, 0.9 * len(column))
        values = [names[code] for code in seen.tolist()]
        # A heading that numbers its column is a name; any other number above positions is one of them.
        headless = heading.isdecimal() and int(heading) > number + 1 and len(seen) > len(column) / 2
        if _most_match(_VARIANT_ID, values) and (len(seen) > len(column) / 2 or _VARIANT_ID.match(heading)):
            return _a_row_for_each_site(values[0])
        if headless and len(heading) > 2 and (varied or len(heading) > 4) and _most_match(r"\d{3,}", values):
            return _a_row_for_each_site(heading)
        bare = re.sub(r"[\W_]", "", heading.lower())
        for role, (headings, spelling) in _SITE_COLUMNS.items():
            if re.fullmatch(headings, bare) and _most_match(f"(?i){spelling}", values):
                if varied and role in ("variant", "position", "base pair"):
                    return _a_row_for_each_site(heading)
                signs[role] = heading
    return _a_row_for_each_site(" beside ".join(signs.values())) if len(signs) > 1 else None


def _most_match(pattern: str | re.Pattern[str], values: list[str]) -> bool:
    return sum(bool(re.fullmatch(pattern, value)) for value in values) > len(values) / 2


def _a_row_for_each_site(sign: str) -> str:
    return f"{sign} suggests a row for each site, but a table needs a column for each; {CONVERT}"
