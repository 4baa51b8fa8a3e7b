"""A file's text, whatever its encoding and line ends."""

import codecs
import json
import re
import sys
from pathlib import Path

from dangerband_core.errors import DangerbandError

MAX_NESTING = 20


def read_text(path: Path, megabytes: int | None = None) -> str:
    """Unicode with or without a byte-order mark, or else what Windows saves by default."""
    with path.open("rb") as file:
        content = file.read(-1 if megabytes is None else megabytes * 10**6 + 1)
    if megabytes is not None and len(content) > megabytes * 10**6:
        raise DangerbandError(f"{path} is larger than the limit of {megabytes} MB.")
    if content.startswith((b"PK\x03\x04", b"\xd0\xcf\x11\xe0", b"\x1f\x8b")):
        raise DangerbandError(f"{path} is a workbook or an archive, not text. Unpack it, or save it as CSV.")
    encoding = json.detect_encoding(content)
    try:
        return codecs.decode(content, encoding)
    except UnicodeDecodeError as error:
        # A file that is Unicode in part would be garbled by reading all of it another way.
        beyond_ascii = re.sub(r"[\x00-\x7f]", "", content.decode(errors="replace"))
        if encoding != "utf-8" or beyond_ascii.count("\ufffd") <= len(beyond_ascii) / 2:
            line = content[: error.start].count(b"\n") + 1
            raise DangerbandError(f"{path}, line {line}: this is not {encoding} text. Save it as UTF-8.") from None
    text = content.decode("cp1252", errors="replace")
    # Read as Western European, another script comes out as a run of accented letters.
    if garbled := re.search(r"\ufffd|[\xc0-\xff]{4}", text):
        line = text[: garbled.start()].count("\n") + 1
        raise DangerbandError(f"{path}, line {line}: this is neither UTF-8 nor Windows-1252. Save it as UTF-8.")
    print(f"{path} is not UTF-8, and is read as Windows-1252.", file=sys.stderr)
    return text
