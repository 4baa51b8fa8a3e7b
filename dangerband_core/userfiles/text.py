"""A file's text, whatever its encoding and line ends."""

import math
import sys
from pathlib import Path

from charset_normalizer import from_bytes

from dangerband_core.errors import DangerbandError

MAX_NESTING = 20
ENCODINGS = ["utf_8", "utf_16", "utf_16_le", "utf_16_be", "cp1252"]
GARBLED = 0.08
"""Western text scores well below this. Another script, or a file that is UTF-8 in part, scores above."""


def read_text(path: Path, megabytes: int | None = None) -> str:
    """Unicode with or without a byte-order mark, or else what Windows saves by default."""
    with path.open("rb") as file:
        content = file.read(-1 if megabytes is None else megabytes * 10**6 + 1)
    if megabytes is not None and len(content) > megabytes * 10**6:
        raise DangerbandError(f"{path} is larger than the limit of {megabytes} MB.")
    if content.startswith((b"PK\x03\x04", b"\xd0\xcf\x11\xe0", b"\x1f\x8b")):
        raise DangerbandError(f"{path} is a workbook or an archive, not text. Unpack it, or save it as CSV.")
    readings = from_bytes(content, cp_isolation=ENCODINGS, threshold=math.inf)
    # By looks alone, a short UTF-8 file with one € can pass for either of the others.
    best = min(readings, key=lambda r: ("\0" in str(r), "16" in r.encoding, r.encoding == "cp1252"), default=None)
    if best is None or (best.encoding != "utf_8" and not best.bom and best.chaos > GARBLED):
        raise DangerbandError(f"{path} is not UTF-8, UTF-16 or Windows-1252 text. Save it as UTF-8.")
    if best.encoding == "cp1252":
        print(f"{path} is not UTF-8, and is read as Windows-1252.", file=sys.stderr)
    return str(best)
