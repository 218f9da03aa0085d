"""Object code on disk. The cache is disposable: any entry that cannot be trusted or written is a miss.

An entry is a SHA-256 digest of the rest, one line of JSON, and the object file.
"""

import contextlib
import hashlib
import itertools
import os
import re
import stat
import sys
import threading
from collections.abc import Iterable, Iterator
from pathlib import Path

import llvmlite

from sparsa.backend.target import host
from sparsa.configuration import IS_CHECKED
from sparsa.runtime.linker import EntryResult, ObjectCode

SUFFIX = ".kernel"
MOST_BYTES = 256 << 20
"""Past this, the entries that were used longest ago are deleted."""

_FILE_NAME = re.compile(rf"[0-9a-f]{{64}}({re.escape(SUFFIX)}|\.\d+\.\d+\.partial)")
_DIGEST_BYTES = 32
_STORES_BETWEEN_TRIMS = 64
_stores = itertools.count()


def directory() -> Path:
    """The folder of the cache."""
    if chosen := os.environ.get("SPARSA_CACHE_DIR"):
        return Path(chosen).expanduser()
    import platformdirs  # Like json below, it would slow `import sparsa`.

    return platformdirs.user_cache_path("sparsa")


def _compiler_identity() -> bytes:
    """Changes with the compiler's source (and so its version), LLVM and Python's ABI."""
    digest = hashlib.sha256(repr((llvmlite.__version__, sys.version, IS_CHECKED)).encode())
    for name, contents in _modules():
        digest.update(b"%s %d %s" % (os.fsencode(name), len(contents), contents))
    return digest.digest()


def _modules() -> Iterator[tuple[str, bytes]]:
    """The name and contents of each of this package's files of source or bytecode, in a folder or a zip archive."""

    def chosen(names: Iterable[str]) -> list[str]:
        return sorted(name for name in names if name.endswith((".py", ".pyc")) and "__pycache__/" not in name)

    package = Path(__file__).parents[1]
    if archive := getattr(__spec__.loader, "archive", None):
        import zipfile

        prefix = f"{package.relative_to(archive)}/"
        with zipfile.ZipFile(archive) as members:
            for name in chosen(name for name in members.namelist() if name.startswith(prefix)):
                yield name.removeprefix(prefix), members.read(name)
        return
    paths = []
    for folder, subfolders, names in os.walk(package, followlinks=True):
        subfolders[:] = [name for name in subfolders if name != "__pycache__"]
        paths += [f"{folder}/{name}" for name in names]
    for path in chosen(paths):
        with open(path, "rb", buffering=0) as file:
            yield path.removeprefix(f"{package}/"), file.read()
    if not os.path.isfile(__file__):
        # Another importer hides the code, so no other process may be taken to run the same.
        yield "", os.urandom(16)


# Read on import, so that it describes the code that this process runs.
_IDENTITY = _compiler_identity()


def _path(key: str) -> Path:
    digest = hashlib.sha256(_IDENTITY + f"{host()}\n{key}".encode(errors="surrogatepass"))
    return directory() / (digest.hexdigest() + SUFFIX)


def load(key: str) -> ObjectCode | None:
    """The code that is stored under this key, if it can be trusted."""
    import json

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
    signatures = {name: tuple(EntryResult(*result) for result in results) for name, results in entries.items()}
    return ObjectCode(image, tuple(libraries), tuple(exports), signatures)


def store(key: str, code: ObjectCode) -> None:
    """Writes an entry, or nothing if the disk refuses it."""
    import json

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


def stored_files() -> list[tuple[Path, os.stat_result]]:
    """This user's entries, and the partial files that a killed process leaves. The folder may hold other files too."""
    return [(path, status) for path, status in _named_like_entries(directory()) if _is_written_by_store(path)]


def _named_like_entries(folder: Path) -> list[tuple[Path, os.stat_result]]:
    found = []
    with contextlib.suppress(FileNotFoundError, NotADirectoryError), os.scandir(folder) as listing:
        for entry in listing:
            if _FILE_NAME.fullmatch(entry.name):
                with contextlib.suppress(FileNotFoundError):
                    status = entry.stat(follow_symlinks=False)
                    if stat.S_ISREG(status.st_mode) and status.st_uid == os.geteuid():
                        found.append((Path(entry.path), status))
    return found


def _is_written_by_store(path: Path) -> bool:
    """Whether the file begins as an entry does, or is blank, which is how a crash may leave one."""
    try:
        with open(path, "rb") as file:
            start = file.read(_DIGEST_BYTES + 2)
            return start[_DIGEST_BYTES:] == b"[[" or not (any(start) or any(file.read()))
    except OSError:
        return False


def _trim(folder: Path) -> None:
    """Opens only the files that are to go."""
    files = _named_like_entries(folder)
    excess = sum(status.st_size for _, status in files) - MOST_BYTES
    for path, status in sorted(files, key=lambda file: max(file[1].st_atime, file[1].st_mtime)):
        if excess > 0:
            if _is_written_by_store(path):
                path.unlink(missing_ok=True)
            excess -= status.st_size
