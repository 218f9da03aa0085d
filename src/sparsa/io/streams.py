"""Opens files: compression by suffix, and progress reports."""

import bz2
import gzip
import lzma
import os
import zipfile
import zlib
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from contextvars import ContextVar
from pathlib import Path
from typing import IO, Any

from sparsa.io.errors import FileFormatError, Malformed
from sparsa.io.replacing import replacing

type PathLike = str | os.PathLike[str]

_COMPRESSORS: dict[str, Callable[..., Any]] = {
    # Without a name or a time in the header, equal arrays give equal files.
    ".gz": lambda file, mode: gzip.GzipFile("", mode, 6, file, mtime=0),
    ".bz2": bz2.BZ2File,
    ".xz": lzma.LZMAFile,
}

progress: ContextVar[Callable[[float], None]] = ContextVar("sparsa_progress", default=lambda fraction: None)
"""Is told how much of a file has been read or written."""


def format_suffix(path: PathLike) -> str:
    """The suffix that names the format: ".mtx" for "a.MTX.gz"."""
    name = Path(Path(path).name.lower())
    return name.with_suffix("").suffix if name.suffix in _COMPRESSORS else name.suffix


def _through_compressor(file: IO[bytes], path: PathLike, mode: str) -> AbstractContextManager[IO[bytes]]:
    compressor = _COMPRESSORS.get(Path(path).suffix.lower())
    return nullcontext(file) if compressor is None else compressor(file, mode)


@contextmanager
def reading(path: PathLike) -> Iterator[tuple[IO[bytes], Callable[[], None]]]:
    """The decompressed bytes, and a function that reports the progress. Errors get the file's name."""
    with open(path, "rb") as file:
        size, report = os.fstat(file.fileno()).st_size if file.seekable() else 0, progress.get()
        try:
            with _through_compressor(file, path, "rb") as stream:
                yield stream, lambda: report(file.tell() / size) if size else None
        except Malformed as error:
            place = "" if error.line is None else f", line {error.line}"
            raise FileFormatError(f"{path}{place}: {error.cause}") from None
        except (EOFError, OSError, zlib.error, lzma.LZMAError, zipfile.BadZipFile) as error:
            if getattr(error, "errno", None):
                raise
            raise FileFormatError(f"{path}: the file is damaged, or is not what its suffix says: {error}") from None


@contextmanager
def writing(path: PathLike) -> Iterator[IO[bytes]]:
    """Like `replacing`, compressed as the suffix says."""
    with replacing(path) as file, _through_compressor(file, path, "wb") as stream:
        yield stream
