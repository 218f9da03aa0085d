"""Object code on disk. The cache is disposable: any entry that cannot be trusted or written is a miss.

An entry is a SHA-256 digest of the rest, one line of JSON, and the object file.
"""

from __future__ import annotations

import contextlib
import hashlib
import itertools
import json
import os
import sys
import threading
from pathlib import Path

import llvmlite
import platformdirs

from sparsa.backend.target import host
from sparsa.configuration import IS_CHECKED
from sparsa.runtime.linker import ObjectCode, Result

SUFFIX = ".kernel"
MOST_BYTES = 256 << 20
"""Past this, the entries that were used longest ago are deleted."""

_DIGEST_BYTES = 32
_STORES_BETWEEN_TRIMS = 64
_stores = itertools.count()


def directory() -> Path:
    if chosen := os.environ.get("SPARSA_CACHE_DIR"):
        return Path(chosen).expanduser()
    return platformdirs.user_cache_path("sparsa")


def _compiler_identity() -> bytes:
    """Changes with the compiler's source, LLVM, Python's ABI and the CPU."""
    digest = hashlib.sha256(repr((llvmlite.__version__, sys.version, host(), IS_CHECKED)).encode())
    package = Path(__file__).parents[1]
    for source in sorted(f"{folder}/{x}" for folder, _, names in os.walk(package) for x in names if x.endswith(".py")):
        with open(source, "rb", buffering=0) as file:
            digest.update(file.read())
    return digest.digest()


# Read on import, so that it describes the code that this process runs.
_IDENTITY = _compiler_identity()


def _path(key: str) -> Path:
    return directory() / (hashlib.sha256(_IDENTITY + key.encode(errors="surrogatepass")).hexdigest() + SUFFIX)


def load(key: str) -> ObjectCode | None:
    path = _path(key)
    try:
        with open(path, "rb") as file:
            status, data = os.fstat(file.fileno()), file.read()
    except OSError:
        return None
    # An entry is executable code, so nobody else may have been able to write it.
    if status.st_uid != os.geteuid() or status.st_mode & 0o022:
        return None
    payload = data[_DIGEST_BYTES:]
    if _digest(path, payload) != data[:_DIGEST_BYTES]:
        return None
    header, _, image = payload.partition(b"\n")
    libraries, exports, entries = json.loads(header)
    signatures = {name: tuple(Result(*result) for result in results) for name, results in entries.items()}
    return ObjectCode(image, tuple(libraries), tuple(exports), signatures)


def store(key: str, code: ObjectCode) -> None:
    path = _path(key)
    payload = json.dumps(code[1:]).encode() + b"\n" + code.image
    partial = path.with_suffix(f".{os.getpid()}.{threading.get_ident()}.partial")
    try:
        path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
        with open(partial, "xb", opener=lambda name, flags: os.open(name, flags, 0o600)) as file:
            file.write(_digest(path, payload) + payload)
        partial.replace(path)
        if next(_stores) % _STORES_BETWEEN_TRIMS == 0:
            _trim(path.parent)
    except OSError:
        with contextlib.suppress(OSError):
            partial.unlink()


def _digest(path: Path, payload: bytes) -> bytes:
    return hashlib.sha256(path.name.encode() + payload).digest()


def _trim(folder: Path) -> None:
    """Partial files, which a killed process leaves, age out with the entries."""
    files = []
    with os.scandir(folder) as listing:
        for entry in listing:
            if entry.name.endswith((SUFFIX, ".partial")):
                with contextlib.suppress(OSError):
                    status = entry.stat()
                    files.append((max(status.st_atime, status.st_mtime), status.st_size, entry.path))
    excess = sum(size for _, size, _ in files) - MOST_BYTES
    for _, size, name in sorted(files):
        if excess > 0:
            Path(name).unlink(missing_ok=True)
            excess -= size
