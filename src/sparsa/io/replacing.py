"""Gives a file new contents, so that a failure loses nothing and all else about the file stays as it is."""

import errno
import os
import stat
import tempfile
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import IO

from sparsa.errors import SparsaError

_ANYONE_WRITES = stat.S_IWUSR | stat.S_IWGRP | stat.S_IWOTH
_BLOCK_BYTES = 1 << 20


class ReadOnlyError(SparsaError, PermissionError):
    """A file may not be written."""


@contextmanager
def replacing(path: str | os.PathLike[str]) -> Iterator[IO[bytes]]:
    """A draft that becomes the contents of `path` once it is complete. A device or a pipe is written directly.

    The draft is renamed if it can stand in for the old file in every respect, and is else copied into that file.
    """
    try:
        old = os.stat(path)
    except FileNotFoundError:
        old = None
    if old and not stat.S_ISREG(old.st_mode):
        with open(path, "wb") as file:
            yield file
        return
    if old:
        _check_writable(path, old)
    target = Path(os.path.realpath(path))
    beside = target.with_name(f".sparsa-{os.urandom(8).hex()}.tmp")
    with ExitStack() as cleanup:
        try:
            mode = 0o600 if old else 0o666
            draft = cleanup.enter_context(open(beside, "x+b", opener=lambda name, flags: os.open(name, flags, mode)))
            cleanup.callback(beside.unlink, missing_ok=True)
        except OSError as error:
            if not old:
                raise OSError(error.errno, error.strerror, os.fspath(path)) from None
            draft, beside = cleanup.enter_context(tempfile.TemporaryFile()), None
        yield draft
        draft.flush()
        if beside and (not old or _copy_metadata(target, old, draft.fileno())):
            os.fsync(draft.fileno())
            try:
                os.replace(beside, target)
                return
            except OSError:
                # A file that is a mount point can be written, but not replaced.
                if not old:
                    raise
        _overwrite(path, draft)


def _check_writable(path: str | os.PathLike[str], status: os.stat_result) -> None:
    """A rename asks only the folder for leave. The superuser has leave, but is held to the file's mode as well."""
    if not status.st_mode & _ANYONE_WRITES or not os.access(path, os.W_OK, effective_ids=True):
        raise ReadOnlyError(errno.EACCES, "The file is read-only", os.fspath(path))


def _copy_metadata(source: Path, old: os.stat_result, draft: int) -> bool:
    """Gives the draft the source's owner, group, mode and ACL. Returns whether it can now stand in for the source."""
    if old.st_nlink != 1:
        return False
    try:
        attributes = _extended_attributes(source)
        for name, value in attributes.items() - _extended_attributes(draft).items():
            os.setxattr(draft, name, value)
        os.chown(draft, old.st_uid, old.st_gid)
        os.chmod(draft, stat.S_IMODE(old.st_mode))
        new = os.stat(draft)
        is_alike = (new.st_uid, new.st_gid, new.st_mode) == (old.st_uid, old.st_gid, old.st_mode)
        return is_alike and _extended_attributes(draft) == attributes
    except OSError:
        return False


def _extended_attributes(file: Path | int) -> dict[str, bytes]:
    names = []
    with suppress(AttributeError, OSError):  # Not every system has them.
        names = os.listxattr(file)
    return {name: os.getxattr(file, name) for name in names}


def _overwrite(path: str | os.PathLike[str], draft: IO[bytes]) -> None:
    """Copies the draft into the file, and puts the old contents back if that fails."""
    with open(path, "r+b", buffering=0) as file, ExitStack() as cleanup:
        mode = stat.S_IMODE(os.stat(file.fileno()).st_mode)
        descriptor, backup = tempfile.mkstemp(prefix="sparsa-backup-")
        cleanup.callback(os.unlink, backup)
        with open(descriptor, "w+b") as old:
            _copy_over(file, old)
            try:
                _copy_over(draft, file)
            except BaseException:
                try:
                    _copy_over(old, file)
                except BaseException as error:
                    cleanup.pop_all()
                    error.add_note(f"The old contents of {path} are in {backup}")
                    raise
                raise
        # Writing clears the set-ID bits, and only the owner may restore them.
        with suppress(OSError):
            os.chmod(file.fileno(), mode)


def _copy_over(source: IO[bytes], target: IO[bytes]) -> None:
    """Truncates last, so that the old contents keep their room on a full disk."""
    size = 0
    while block := os.pread(source.fileno(), _BLOCK_BYTES, size):
        size += os.pwrite(target.fileno(), block, size)
    os.ftruncate(target.fileno(), size)
    os.fsync(target.fileno())
