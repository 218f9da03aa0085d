"""`write` changes a file's contents and nothing else, and a failure leaves them as they were."""

import errno
import os
import tempfile
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from pathlib import Path

import numpy as np
import pytest
import scipy.io

import sparsa as sa

DENSE = np.array([[1.5, 0], [0, 2]])
SOMEONE = 12345
needs_root = pytest.mark.skipif(os.geteuid() != 0, reason="changes owners")


@pytest.fixture
def path():
    """An old file, in a folder that other users can reach."""
    with tempfile.TemporaryDirectory() as folder:
        os.chmod(folder, 0o777)
        sa.write(path := Path(folder, "a.mtx"), DENSE)
        path.write_text("old " * 100)
        path.chmod(0o666)
        yield path


@contextmanager
def unprivileged():
    before = os.geteuid()
    os.seteuid(before or SOMEONE)
    try:
        yield
    finally:
        os.seteuid(before)


def check_write(path):
    before, names = path.stat(), os.listdir(path.parent)
    sa.write(path, DENSE)
    after = path.stat()
    np.testing.assert_array_equal(scipy.io.mmread(path, spmatrix=False), DENSE)
    assert (after.st_uid, after.st_gid, after.st_mode) == (before.st_uid, before.st_gid, before.st_mode)
    assert sorted(os.listdir(path.parent)) == sorted(names)


@pytest.mark.parametrize("name", ["a.mtx", "link.npz", "link.npy", "link.tns.gz"])
def test_a_read_only_file_is_refused(path, name):
    path.chmod(0o444)
    if name != path.name:
        path.with_name(name).symlink_to(path)
    with pytest.raises(PermissionError, match=rf"read-only.*{name}") as raised:
        sa.write(path.with_name(name), DENSE)
    assert isinstance(raised.value, sa.SparsaError)
    assert path.read_text() == "old " * 100


@needs_root
def test_a_file_that_only_another_user_may_write_is_refused(path):
    path.chmod(0o644)
    with unprivileged(), pytest.raises(PermissionError):
        sa.write(path, DENSE)
    assert path.read_text() == "old " * 100


@needs_root
def test_the_owner_and_group_stay(path):
    os.chown(path, SOMEONE + 1, SOMEONE + 2)
    with unprivileged():
        check_write(path)
    path.chmod(0o6750)
    check_write(path)


def test_extended_attributes_stay(path):
    try:
        os.setxattr(path, "user.origin", b"survey")
    except AttributeError, OSError:
        pytest.skip("needs extended attributes")
    check_write(path)
    assert os.getxattr(path, "user.origin") == b"survey"


def test_hard_links_stay(path):
    (other := path.with_name("b.mtx")).hardlink_to(path)
    check_write(path)
    assert other.samefile(path)


def test_a_folder_that_is_not_writable(path):
    path.parent.chmod(0o555)
    with unprivileged():
        check_write(path)
        with pytest.raises(PermissionError, match=r"new\.mtx"):
            sa.write(path.with_name("new.mtx"), DENSE)


@pytest.mark.parametrize("suffix", [".mtx", ".tns.gz", ".npy", ".npz"])
def test_a_pipe_is_written_directly(tmp_path, suffix):
    os.mkfifo(pipe := tmp_path / f"pipe{suffix}")
    with ThreadPoolExecutor(1) as pool:
        received = pool.submit(pipe.read_bytes)
        sa.write(pipe, DENSE)
    (copy := tmp_path / f"copy{suffix}").write_bytes(received.result())
    assert pipe.is_fifo()
    np.testing.assert_array_equal(sa.read(copy, "dense"), DENSE)


@pytest.mark.parametrize("recovers", [True, False])
def test_a_disk_that_fails_during_a_write_in_place_loses_nothing(path, monkeypatch, tmp_path, recovers):
    path.with_name("b.mtx").hardlink_to(path)
    real, outcomes = os.pwrite, iter([False, recovers])

    def pwrite(descriptor, data, offset):
        if os.path.samestat(os.stat(descriptor), path.stat()) and not next(outcomes):
            real(descriptor, b"damage" * 100, offset)
            raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))
        return real(descriptor, data, offset)

    monkeypatch.setattr(os, "pwrite", pwrite)
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path))
    with pytest.raises(OSError, match="No space") as raised:
        sa.write(path, DENSE)
    kept = path if recovers else Path(raised.value.__notes__[0].rpartition(" are in ")[2])
    assert kept.read_text() == "old " * 100
    assert len(os.listdir(tmp_path)) == (not recovers)
