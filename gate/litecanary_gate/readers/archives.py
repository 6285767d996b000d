"""The JSON members of a zip, Zstandard ones included."""

import struct
import zlib
from collections.abc import Iterator
from pathlib import Path
from typing import Any, BinaryIO
from zipfile import ZIP_DEFLATED, ZIP_STORED, BadZipFile, ZipFile, ZipInfo

import zstandard

from litecanary.errors import InputError
from litecanary_gate.readers.files import MAX_BYTES, MAX_DOCUMENT_BYTES, check_size, parse_json
from litecanary_gate.text import brief

_ZSTANDARD = 93  # `zipfile` reads it only from Python 3.14


def json_members(path: Path, prefixes: tuple[str, ...]) -> Iterator[tuple[str, Any]]:
    check_size(path.stat().st_size)
    try:
        with path.open("rb") as file, ZipFile(file) as archive:
            # Of two members with one name, the later one stands.
            members = {info.filename: info for info in archive.infolist() if not info.is_dir()}
            wanted = [info for name, info in members.items() if name.startswith(prefixes)]
            check_size(sum(info.file_size for info in wanted), MAX_BYTES, "unpacked, the log")
            for info in wanted:
                check_size(info.file_size, MAX_DOCUMENT_BYTES, f"unpacked, {brief(info.filename)}")
            for info in wanted:
                yield info.filename, parse_json(_unpack(file, archive, info))
    except (
        BadZipFile,
        EOFError,
        UnicodeError,
        RuntimeError,
        struct.error,
        zlib.error,
        zstandard.ZstdError,
    ) as error:
        raise InputError(f"is a damaged or unfinished zip: {error}") from None


def _unpack(file: BinaryIO, archive: ZipFile, info: ZipInfo) -> bytes:
    """Never more than the member's stated size, which is what was checked against the limits."""
    if info.compress_type in (ZIP_STORED, ZIP_DEFLATED):
        with archive.open(info) as member:
            return member.read(info.file_size)
    if info.compress_type != _ZSTANDARD:
        raise BadZipFile(f"compression method {info.compress_type} is not one that Inspect writes")
    file.seek(info.header_offset + 26)  # the lengths of the name and the extra field
    file.seek(sum(struct.unpack("<HH", file.read(4))), 1)
    packed = file.read(min(info.compress_size, MAX_BYTES))
    content = zstandard.ZstdDecompressor().stream_reader(packed, read_across_frames=True).read(info.file_size)
    if zlib.crc32(content) != info.CRC:
        raise BadZipFile(f"{brief(info.filename)} fails its checksum")
    return content
