"""The disk cache never gives a wrong kernel, whatever happens to its folder."""

import errno
import os
import py_compile
import shutil
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest
from click.testing import CliRunner
from processes import python

from sparsa.cli import main
from sparsa.compiler import disk_cache
from sparsa.runtime.linker import ObjectCode

PRODUCT = "print((band(1000) @ np.ones(1000)).sum(), 'xdsl' in sys.modules)"
CODE = ObjectCode(bytes(range(250)) * 4, (), (), {})


@pytest.fixture
def folder(tmp_path, monkeypatch):
    monkeypatch.setenv("SPARSA_CACHE_DIR", str(tmp_path / "cache"))
    return tmp_path / "cache"


def test_ten_processes_race_on_an_empty_cache(folder):
    code = """
        import sparsa.compiler.pipeline
        children = [os.fork() or os._exit(int((band(9) @ np.ones(9)).sum())) for _ in range(10)]
        print(*(os.waitstatus_to_exitcode(os.waitpid(child, 0)[1]) for child in children))
    """
    assert python(code) == ["9"] * 10
    assert python(PRODUCT) == ["1000.0", "False"]
    assert {path.suffix for path in folder.iterdir()} == {disk_cache.SUFFIX}
    assert not any(path.stat().st_mode & 0o077 for path in (folder, *folder.iterdir()))


def test_a_full_disk_and_a_killed_writer(folder):
    code = f"""
        import resource, sparsa.compiler.pipeline
        resource.setrlimit(resource.RLIMIT_FSIZE, (100, 100))
        resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
        if os.fork() == 0:
            signal.signal(signal.SIGXFSZ, signal.SIG_DFL)
            band(9) @ np.ones(9)
        print(os.WTERMSIG(os.wait()[1]) == signal.SIGXFSZ)
        {PRODUCT}
    """
    assert python(code) == ["True", "1000.0", "True"]
    assert [(path.suffix, path.stat().st_size) for path in folder.iterdir()] == [(".partial", 100)]


@pytest.mark.parametrize("code", [errno.EROFS, errno.EACCES])
def test_a_read_only_cache_is_still_read(folder, monkeypatch, code):
    def refuse(*_):
        raise OSError(code, os.strerror(code))

    disk_cache.store("old", CODE)
    monkeypatch.setattr(os, "open", refuse)
    disk_cache.store("new", CODE)
    assert (disk_cache.load("old"), disk_cache.load("new")) == (CODE, None)


def test_a_folder_that_cannot_be_made(folder):
    folder.touch()
    disk_cache.store("key", CODE)
    assert disk_cache.load("key") is None


def test_a_damaged_entry_is_a_miss_and_is_replaced(folder):
    disk_cache.store("key", CODE)
    (entry,) = folder.iterdir()
    whole = entry.read_bytes()
    for place in [*range(64), *range(64, len(whole), 97), len(whole) - 1]:
        for damaged in (whole[:place], whole[:place] + bytes([whole[place] ^ 1]) + whole[place + 1 :]):
            entry.write_bytes(damaged)
            assert disk_cache.load("key") is None
    disk_cache.store("key", CODE)
    assert disk_cache.load("key") == CODE


def test_an_entry_is_good_only_under_its_own_name_and_owner(folder):
    disk_cache.store("key", CODE)
    (entry,) = folder.iterdir()
    disk_cache._path("other").hardlink_to(entry)
    assert disk_cache.load("other") is None
    entry.chmod(0o660)
    assert disk_cache.load("key") is None


def test_the_cap_and_threads_that_store_at_once(folder, monkeypatch):
    monkeypatch.setattr(disk_cache, "MOST_BYTES", 10_000)
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(lambda number: disk_cache.store(str(number // 2), CODE), range(600)))
    assert len(list(folder.iterdir())) < 80
    assert disk_cache.load("299") == CODE


def test_another_cpu_or_source_has_other_keys(monkeypatch, tmp_path):
    source = tmp_path / "sparsa/compiler/disk_cache.py"
    source.parent.mkdir(parents=True)
    monkeypatch.setattr(disk_cache, "__file__", str(source))
    identities = set()
    for text, cpu in [("x = 1", "a"), ("x = 2", "a"), ("x = 1", "b"), ("x = 1", "a")]:
        source.write_text(text)
        monkeypatch.setattr(disk_cache, "host", lambda cpu=cpu: cpu)
        monkeypatch.setattr(disk_cache, "_IDENTITY", disk_cache._compiler_identity())
        identities.add(disk_cache._path("key"))
    assert len(identities) == 3


@pytest.mark.parametrize("action", ["trim", "clear"])
def test_only_what_sparsa_wrote_is_deleted(folder, monkeypatch, action):
    disk_cache.store("key", CODE)
    (entry,) = folder.iterdir()
    shutil.copy(entry, entry.with_suffix(".12.34.partial"))
    others = [
        "linux.kernel",
        "film.partial",
        f"{'a' * 64}.kernel",
        f"{'a' * 64}.iso.partial",
        f"{'a' * 64}.1.2.partial",
    ]
    for name in others:
        (folder / name).write_text("somebody's work" * 9)
    (folder / f"{'b' * 64}.kernel").mkdir()
    (folder / f"{'c' * 64}.kernel").symlink_to(shutil.copy(entry, folder.parent))
    if action == "trim":
        monkeypatch.setattr(disk_cache, "MOST_BYTES", 0)
        disk_cache._trim(folder)
    else:
        assert "removed 2 kernels" in CliRunner().invoke(main, ["cache", "clear"]).output
    assert set(os.listdir(folder)) == {*others, f"{'b' * 64}.kernel", f"{'c' * 64}.kernel"}


def test_the_entries_of_another_user_stay(folder, monkeypatch):
    disk_cache.store("key", CODE)
    monkeypatch.setattr(disk_cache, "MOST_BYTES", 0)
    monkeypatch.setattr(os, "geteuid", lambda: os.getuid() + 1)
    disk_cache._trim(folder)
    assert len(os.listdir(folder)) == 1


@pytest.mark.parametrize(("is_zipped", "is_compiled"), [(True, False), (False, True), (True, True)])
def test_the_key_covers_a_package_in_a_zip_or_without_source(tmp_path, is_zipped, is_compiled):
    """The copies have the real `disk_cache`, under a name that lets one process import them all."""
    places = []
    for number, (version, source) in enumerate([("1", "x = 1"), ("2", "x = 1"), ("1", "x = 2"), ("1", "x = 1")]):
        files = {"__init__": f"__version__ = {version}", "other": source, "driver/__init__": ""}
        for name, text in (files | {"driver/disk_cache": Path(disk_cache.__file__).read_text()}).items():
            (path := tmp_path / f"{number}/copied/{name}.py").parent.mkdir(parents=True, exist_ok=True)
            path.write_text(text)
            if is_compiled:
                unchecked = py_compile.PycInvalidationMode.UNCHECKED_HASH
                py_compile.compile(path, f"{path}c", name, invalidation_mode=unchecked)
                path.unlink()
        place = str(tmp_path / str(number))
        places.append(shutil.make_archive(place, "zip", place) if is_zipped else place)
    code = f"""
        for place in {places}:
            sys.path.insert(0, place)
            from copied.driver.disk_cache import _path
            print(_path("key").name)
            del sys.modules["copied"], sys.modules["copied.driver"], sys.modules["copied.driver.disk_cache"]
    """
    keys = python(code)
    assert len(set(keys)) == 3 and keys[0] == keys[3]


def test_an_edit_to_a_users_level_type_shows():
    code = """
        from sparsa.formats.levels.base import LevelBuffers, LevelType
        class Single(LevelType):
            keyword, repacked = "single", True
            def first_child(self, positions, size, parent):
                return parent
            def repack(self, b, compressed, parents, size):
                b.dealloc(compressed.positions)
                compressed.values[0] = b.constant({}, compressed.values.element_type)
                return LevelBuffers(None, compressed.coordinates, compressed.values)
        print(sa.asarray(np.eye(2), "(i, j) -> (i : dense, j : single)").disassemble()[1][0])
    """
    assert [python(code.format(value)) for value in (5.0, 6.0)] == [["5.0"], ["6.0"]]


def test_only_the_kernels_of_a_foreign_level_type_stay_off_the_disk(folder):
    code = """
        from sparsa.compiler import disk_cache
        from sparsa.formats.levels.compressed import Compressed
        class Mine(Compressed):
            keyword = "s"  # A part of every key.
        A = band(9).asformat("(i, j) -> (i : dense, j : s)")
        for array in (A, band(9)):
            before = len(disk_cache.stored_files())
            print((array @ np.ones(9)).sum(), len(disk_cache.stored_files()) - before)
    """
    assert python(code) == ["9.0", "0", "9.0", "1"]
