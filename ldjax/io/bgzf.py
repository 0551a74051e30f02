"""The blocked gzip format that tabix and bcftools can index (SAM specification, section 4.1)."""

END_MARKER = bytes.fromhex("1f8b08040000000000ff0600424302001b0003000000000000000000")


def is_bgzf(head: bytes) -> bool:
    """Whether a file that starts with these bytes is BGZF, rather than plain gzip or anything else."""
    return head[:4] == END_MARKER[:4] and head[12:16] == END_MARKER[12:16]
