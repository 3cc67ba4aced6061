"""A file's bytes as text, in chunks of whole lines: unzipped, decoded, and with one kind of line end."""

import codecs
import gzip
import io
import re
import select
import sys
import zlib
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import NamedTuple, cast

from fleetdx.domain.errors import InputError
from fleetdx.domain.limits import LINE_CHARACTERS

CHUNK_BYTES = 2 * 1024 * 1024
_ENCODINGS = ("utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "cp1252")
_ODD_LINE = re.compile(rb"\A.{0,2}\0.{0,2000}|[\x80-\xff][^\n]{0,2000}", re.DOTALL)
_OTHER_SCRIPT = re.compile(rb"[\xa1-\xff]{5}|(?:[\x81-\x9f][\x40-\xfc]){4}")  # no Western word reads so


class Chunk(NamedTuple):
    line: int  # the number of the first line
    text: str  # ends with a line end

    def lines(self) -> list[str]:
        return self.text.split("\n")[:-1]

    def halves(self) -> "tuple[Chunk, Chunk] | None":
        cut = self.text.rfind("\n", 0, len(self.text) // 2) + 1
        first = Chunk(self.line, self.text[:cut])
        return (first, Chunk(self.line + first.text.count("\n"), self.text[cut:])) if cut else None


@contextmanager
def opened(path: Path) -> Iterator[io.BufferedReader]:
    """The bytes of a file, or of standard input for `-`. A gzip file is unzipped."""
    with ExitStack() as stack:
        try:
            raw = sys.stdin.buffer if str(path) == "-" else stack.enter_context(path.open("rb"))
        except OSError as error:
            raise InputError.at(path, None, str(error.strerror)) from None
        except ValueError:
            raise InputError(f"{str(path)!r} is not a path") from None
        stream = raw if isinstance(raw, io.BufferedReader) else io.BufferedReader(cast(io.RawIOBase, raw))
        if stream.peek(2).startswith(b"\x1f\x8b"):
            stream = stack.enter_context(io.BufferedReader(gzip.GzipFile(fileobj=stream)))
        try:
            yield stream
        except (EOFError, gzip.BadGzipFile, zlib.error) as error:
            raise InputError.at(path, None, f"the gzip file is damaged: {error}") from None


def chunks(
    stream: io.BufferedReader, source: object, encoding: str | None = None, lenient: bool = False
) -> Iterator[Chunk]:
    """`lenient` leaves bad lines to the reader: a bad byte becomes a surrogate, and a long line is cut."""
    line, rest = 1, ""
    try:
        for text in _decoded(_pieces(stream), encoding, "surrogateescape" if lenient else "strict"):
            if end := text.rfind("\n") + 1:
                yield Chunk(line, rest + text[:end])
                line, rest = line + text.count("\n"), ""
            rest += text[end:]
            if lenient:
                rest = rest[:LINE_CHARACTERS]
            elif len(rest) > LINE_CHARACTERS:
                raise InputError.at(
                    source, line, f"the line is over the limit of {LINE_CHARACTERS:,} characters"
                )
    except UnicodeError as error:
        if isinstance(error, UnicodeDecodeError):
            line += error.object.count(b"\n", 0, error.start)
        raise InputError.at(
            source, line, f"unreadable text ({error}); save it as UTF-8 or give --encoding"
        ) from None
    if rest:
        yield Chunk(line, rest + "\n")


def whole_text(text: Iterable[Chunk], source: object, limit: int) -> str:
    parts, size = [], 0
    for chunk in text:
        parts.append(chunk.text)
        if (size := size + len(chunk.text)) > limit:
            raise InputError.at(source, None, f"the file is over the limit of {limit:,} characters")
    return "".join(parts)


def read_text(path: Path, limit: int) -> str:
    with opened(path) as stream:
        return whole_text(chunks(stream, path), path, limit)


def _pieces(stream: io.BufferedReader) -> Iterator[bytes]:
    """A pipe that falls silent gives what it has, so that a live feed is answered as it comes."""
    while piece := stream.read1(CHUNK_BYTES):
        parts, room = [piece], CHUNK_BYTES - len(piece)
        while room and _has_more(stream) and (piece := stream.read1(room)):
            parts.append(piece)
            room -= len(piece)
        yield b"".join(parts)


def _has_more(stream: io.BufferedReader) -> bool:
    try:
        return bool(select.select([stream], [], [], 0.05)[0])
    except OSError:  # only a socket can be asked on Windows
        return True


def _decoded(pieces: Iterator[bytes], encoding: str | None, errors: str) -> Iterator[str]:
    """ASCII says nothing of the encoding, so the first piece that has more than ASCII decides."""
    line_ends = io.IncrementalNewlineDecoder(None, translate=True)
    decoder = None
    for piece in pieces:
        if decoder:
            text = decoder.decode(piece)
        elif not encoding and piece.isascii() and b"\0" not in piece[:2]:
            text = piece.decode()
        else:
            decoder = _decoder(encoding or _encoding_of(piece), errors)
            text = decoder.decode(piece).removeprefix("\ufeff")
        yield line_ends.decode(text)
    yield line_ends.decode(decoder.decode(b"", final=True) if decoder else "", final=True)


def _decoder(encoding: str, errors: str) -> codecs.IncrementalDecoder:
    try:
        "".encode(encoding)
    except LookupError:
        raise InputError(f"--encoding {encoding!r} is not an encoding; try utf-8 or windows-1251") from None
    return codecs.getincrementaldecoder(encoding)(errors)


def _encoding_of(piece: bytes) -> str:
    """The first line that is more than ASCII decides, so that later damage is reported and not guessed at."""
    import chardet

    line = _ODD_LINE.search(piece)
    found = chardet.detect(line[0] if line else piece, include_encodings=_ENCODINGS)["encoding"] or "utf-8"
    if codecs.lookup(found).name == "cp1252" and _OTHER_SCRIPT.search(piece):
        return "utf-8"  # which fails, and the error asks for --encoding
    return found
