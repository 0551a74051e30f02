"""The INFO fields that depend on who is in the file."""

import re
from collections import Counter
from collections.abc import Iterable

_RECOUNTED = (b"AC", b"AN", b"AF", b"NS")
# From the VCF specification, bcftools +fill-tags (with its suffixes for groups), GATK and gnomAD.
_OF_THE_SAMPLES = re.compile(
    rb"(?:^|;)(?:(?:AC|AN|AF|NS|MAF|HWE|ExcHet|F_MISSING|nhomalt)(?:_[^=;]*)?"
    rb"|MAC|DP|DP4|AD|ADF|ADR|MQ0|MLEAC|MLEAF|ExcessHet|InbreedingCoeff)=[^;]*"
)


def has_counts(info: bytes) -> bool:
    return bool(_OF_THE_SAMPLES.search(info))


def recounted(info: bytes, calls: Iterable[bytes] | None, num_alleles: int) -> bytes:
    """INFO with AC, AN, AF and NS true of these GT values, if any, and without other such counts."""
    copies, people = Counter[int](), 0
    for call, count in Counter(calls or ()).items():
        alleles = re.findall(rb"\d+", call)
        people += count * bool(alleles)
        for allele in alleles:
            copies[int(allele)] += count
    alts, total = [copies[allele] for allele in range(1, num_alleles)], copies.total()
    shares = [b"%.6g" % (count / total) if total else b"." for count in alts]
    values = b",".join(b"%d" % count for count in alts), b"%d" % total, b",".join(shares), b"%d" % people
    true = dict(zip(_RECOUNTED, values, strict=True)) if calls is not None else {}

    def replacement(field: re.Match[bytes]) -> bytes:
        key = field[0].partition(b"=")[0].lstrip(b";")
        return b";%b=%b" % (key, true[key]) if true.get(key) else b""

    return _OF_THE_SAMPLES.sub(replacement, info).lstrip(b";") or b"."
