"""ENVI headers: finding each half of a pair of files, and tidying what GDAL would misread."""

import codecs
import io
import re
from pathlib import Path
from typing import IO, Any

_DATA_SUFFIXES = ("", ".img", ".dat", ".raw", ".bil", ".bip", ".bsq", ".bin", ".envi", ".cube")
MAX_HEADER_BYTES = 10**7


def data_file(header: Path) -> Path:
    """Return the data that `header` describes."""
    found = _beside(header, [header.stem + suffix for suffix in _DATA_SUFFIXES])
    if len(found) != 1:
        listed = ", ".join(file.name for file in found) or "none"
        raise ValueError(f"one data file must have the header's name, not {listed}: give its path")
    return found[0]


def options(data: Path) -> dict[str, Any]:
    """Return rasterio's options for `data`. An untidy header is replaced as GDAL reads it."""
    tidied = {}
    for header in _beside(data, [f"{data.name}.hdr", f"{data.stem}.hdr"]):
        if header.stat().st_size > MAX_HEADER_BYTES:
            raise ValueError(f"{header.name} is over the limit of {MAX_HEADER_BYTES:,} bytes")
        text = header.read_bytes()
        # GDAL refuses anything before the first word, and silently drops a key after a tab.
        tidy = re.sub(rb"(?m)^[ \t]*\t[ \t]*", b"", text.removeprefix(codecs.BOM_UTF8).lstrip())
        if tidy != text:
            tidied[header.name.lower()] = tidy

    def opener(name: str, mode: str = "rb") -> IO[bytes]:
        tidy = tidied.get(Path(name).name.lower())
        return Path(name).open("rb") if tidy is None else io.BytesIO(tidy)

    # Through Python, GDAL reads the data more slowly.
    return {"driver": "ENVI", "opener": opener if tidied else None}


def require_clear(header: dict[str, str]) -> None:
    """Refuse a header for which GDAL would guess, and scramble the cube."""
    if "data_type" not in header:
        raise ValueError("the header has no 'data type'")
    if header.get("interleave", "").strip().lower() not in ("bil", "bip", "bsq"):
        raise ValueError("the header needs an 'interleave' of bil, bip or bsq")


def _beside(path: Path, names: list[str]) -> list[Path]:
    wanted = {name.lower() for name in names}
    return sorted(f for f in path.parent.iterdir() if f.name.lower() in wanted and f.is_file())
