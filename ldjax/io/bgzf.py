"""The blocked gzip format that tabix and bcftools can index (SAM specification, section 4.1)."""

import struct

from isal import isal_zlib

END_MARKER = bytes.fromhex("1f8b08040000000000ff0600424302001b0003000000000000000000")
_HEADER = END_MARKER[:16]
_BLOCK_BYTES = 0xFF00
"""As in htslib: a block then fits in 64 KiB even if it does not compress."""


def is_bgzf(head: bytes) -> bool:
    """Whether a file that starts with these bytes is BGZF, rather than plain gzip or anything else."""
    return head[:4] == _HEADER[:4] and head[12:16] == _HEADER[12:16]


def compress(text: bytes) -> bytes:
    """Text as whole BGZF blocks, so that pieces can be compressed side by side and then joined."""
    view = memoryview(text)
    parts: list[bytes] = []
    for start in range(0, len(view), _BLOCK_BYTES):
        block = view[start : start + _BLOCK_BYTES]
        # On genotypes, ISA-L's level 1 is over three times as fast as zlib's, and no larger.
        deflated = isal_zlib.compress(block, 1, wbits=-15)
        size_less_one = struct.pack("<H", len(_HEADER) + len(deflated) + 9)
        parts += _HEADER, size_less_one, deflated, struct.pack("<II", isal_zlib.crc32(block), len(block))
    return b"".join(parts)
