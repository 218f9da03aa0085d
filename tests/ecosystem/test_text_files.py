import bz2
import gzip
import lzma
import os
import random
import re
from pathlib import Path

import numpy as np
import pytest
import scipy.io

import sparsa as sa
from sparsa.io import FileFormatError, lines, table
from sparsa.io.entries import read_entries

SAMPLES = Path(__file__).parents[3] / "shared/data/matrix-market"
BANNER = "%%MatrixMarket matrix coordinate real general\n"
CLEAN = BANNER + "3 4 3\n1 1 1.5\n3 2 -150\n2 4 0.25\n"
DENSE = np.array([[1.5, 0, 0, 0], [0, 0, 0, 0.25], [0, -150, 0, 0]])


@pytest.fixture(params=["line by line", "in bulk", "in small blocks"])
def save(request, tmp_path, monkeypatch):
    """Saves text. Each test runs with both parsers, and with lines that straddle blocks."""
    if request.param != "line by line":
        monkeypatch.setattr(table, "SMALLEST_BULK_BLOCK", 0)
    if request.param == "in small blocks":
        monkeypatch.setattr(lines, "BLOCK_BYTES", 13)
        monkeypatch.setattr(table, "MOST_BYTES_ON_TRUST", 1)

    def save(text, name="a.mtx"):
        (tmp_path / name).write_bytes(text.encode("latin-1"))
        return tmp_path / name

    return save


@pytest.mark.parametrize(
    "text",
    [
        CLEAN,
        CLEAN.replace("\n", "\r\n"),
        CLEAN.replace("\n", "\r"),
        "\xef\xbb\xbf" + CLEAN,
        CLEAN.replace(" ", "\t"),
        CLEAN.replace(" ", " \t ").replace("\n", "  \n "),
        "\n" + CLEAN.replace("\n", "\n\n"),
        CLEAN.replace("\n", "\n% caf\xe9 1 2 3\n"),
        CLEAN.replace("1.5", "1.5 % remark"),
        CLEAN.rstrip(),
        CLEAN.rstrip() + " ",
        CLEAN.replace("1 1 1.5", "+1 01 +1.5"),
        CLEAN.replace("3 2 ", "3.000e+00 2.0 ").replace("3 4 3", "3.0 4e0 3"),
        CLEAN.replace("-150", "-1.5D+02"),
        CLEAN.upper(),
        CLEAN[1:],
    ],
)
def test_files_as_people_save_them(save, text):
    np.testing.assert_array_equal(sa.read(save(text)).todense(), DENSE, strict=True)


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("-150", "1,5", "line 4: .*'1,5'.*comma"),
        ("-150", "1_0", "line 4: .*not a number"),
        ("-150", "nan(1)", "line 4: .*not a number"),
        ("-150", '"1"', "line 4: .*not a number"),
        ("3 2 ", "0x3 2 ", "line 4: .*not a number"),
        ("3 2 ", "0 2 ", "line 4: .*start at 1"),
        ("3 2 ", "3 5 ", "line 4: the column 5 is out of range"),
        ("3 2 ", "3 4294967298 ", "line 4: .*out of range"),
        ("3 2 ", "3 1e999999999 ", "line 4: .*out of range"),
        ("3 2 ", "2.5 2 ", "line 4: .*not an integer"),
        ("3 2 ", "nan 2 ", "line 4: .*not an integer"),
        ("3 2 -150", "\r\n% remark\n\n3 2", "line 7: the value is missing"),
        ("3 2 -150", "3,2,-150", "line 4: .*commas"),
        ("-150", "-150 7", "line 4: too many numbers"),
        (" 0.25\n", "", "line 5: the file ends within an entry"),
        ("real", "integer", "line 3: .*'1.5' is not an integer"),
        ("3 4 3", "3 4 2", "line 5: too many entries"),
        ("3 4 3", "3 4 1000000000000000", "line 5: too few entries"),
        ("3 4 3", "3 4", "line 2: the entry count is missing"),
        ("general", "symmetric", "line 2: only a square matrix"),
        ("general\n3", "skew-symmetric\n4", "line 3: .*zero diagonal"),
        ("%%", "\xff\xfe%\0%\0", "UTF-16"),
        (CLEAN, "", "empty"),
    ],
)
def test_errors_name_the_cause_and_the_line(save, old, new, message):
    with pytest.raises(FileFormatError, match=message):
        sa.read(save(CLEAN.replace(old, new)))


def test_integers_are_exact_however_they_are_spelled(save):
    words = ["1e+05", "9223372036854775807", "-9223372036854775808", "9007199254740993.0", "+7"]
    text = "%%MatrixMarket vector array integer general\n5\n" + "\n".join(words)
    assert sa.read(save(text), "dense").tolist() == [10**5, 2**63 - 1, -(2**63), 2**53 + 1, 7]
    with pytest.raises(FileFormatError, match=r"line 4: .*out of range"):
        sa.read(save(text.replace("807", "808")))


@pytest.mark.parametrize("symmetry", ["general", "symmetric", "skew-symmetric", "hermitian"])
@pytest.mark.parametrize("layout", [np.asarray, scipy.sparse.coo_array])
def test_what_scipy_writes(save, symmetry, layout):
    rng = np.random.default_rng(0)
    half = (rng.normal(size=(6, 6)) + 1j * rng.normal(size=(6, 6))) * (rng.random((6, 6)) < 0.4)
    other = {"general": 0, "symmetric": half.T, "skew-symmetric": -half.T, "hermitian": half.T.conj()}[symmetry]
    scipy.io.mmwrite(path := save(""), layout(half + other), symmetry=symmetry)
    np.testing.assert_array_equal(sa.read(path).todense(), half + other)


def test_either_triangle_but_not_both(save):
    banner = BANNER.replace("general", "symmetric")
    mixed = sa.read(save(banner + "3 3 3\n1 2 5\n3 1 6\n2 2 7\n"))
    assert mixed.todense().tolist() == [[0, 5, 6], [5, 7, 0], [6, 0, 0]]
    with pytest.raises(FileFormatError, match=r"both \(2, 1\) and \(1, 2\)"):
        sa.read(save(banner + "3 3 2\n1 2 5\n2 1 5\n"))


def test_entries_keep_the_order_of_the_file(save):
    entries = read_entries(save(CLEAN))
    assert (entries.shape, np.array(entries.coordinates).tolist()) == ((3, 4), [[0, 2, 1], [0, 1, 3]])


def test_a_huge_extent_gets_no_dense_level(tmp_path):
    (tmp_path / "a.mtx").write_text(BANNER + f"{10**12} {10**12} 1\n{10**12} 5 2.0\n")
    array = sa.read(tmp_path / "a.mtx")
    assert (array.format, array.shape, array.sum()) == ("dcsr", (10**12, 10**12), 2)


@pytest.mark.parametrize(
    ("text", "shape", "total"),
    [
        ("# remark\n1 2 3 1.5\n2 1 1 2\n", (2, 2, 3), 3.5),
        ("3 2\n4 5 6\n1 2 3 1.5\n2 1 1 2\n", (4, 5, 6), 3.5),
        ("3\n4 5 6\n1 2 3 1.5\n", (4, 5, 6), 1.5),
        ("2 1\n4 5\n1 2 1.5\n", (4, 5), 1.5),
        ("2 1\n4 5\n1 2 1.5 2\n", (4, 5), 1.5 + 2j),
        ("2 1\n4 5\n", (4,), 6),
        ("1 1\n4\n2 5\n", (4,), 5),
        ("# extended FROSTT format\n2 0\n4 5\n", (4, 5), 0),
    ],
)
def test_frostt_plain_and_extended(save, text, shape, total):
    entries = read_entries(save(text, "a.tns"))
    assert (entries.shape, entries.values.sum()) == (shape, total)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("1 2 3 1\n0 1 1 2\n", "line 2: .*start at 1"),
        ("1 2 3 1\n1 1 2\n", "line 2: the value is missing"),
        ("3 1\n2 2 2\n1 1 3 1\n", "line 3: .*out of range"),
        ("2 0\n4 5\n", "either an empty matrix"),
        ("# nothing\n", "no entries"),
    ],
)
def test_bad_frostt(save, text, message):
    with pytest.raises(FileFormatError, match=message):
        sa.read(save(text, "a.tns"))


def extreme_values(dtype):
    if np.dtype(dtype).kind in "iu":
        return np.array([np.iinfo(dtype).min, np.iinfo(dtype).max, 1, 0], dtype)
    bits = np.frombuffer(np.random.default_rng(1).bytes(4096), dtype)
    return np.concatenate([bits[np.isfinite(bits)], np.array([np.inf, -np.inf, np.nan, -0.0, 0.1], dtype)])


@pytest.mark.parametrize("dtype", ["float64", "float32", "complex128", "int64", "uint64"])
@pytest.mark.parametrize("name", ["a.mtx", "a.tns", "a.npz"])
def test_values_round_trip_exactly(tmp_path, dtype, name):
    values = extreme_values(dtype)
    sa.write(tmp_path / name, sa.assemble([[0, len(values)], range(len(values))], values, shape=(9999,), format="csf"))
    back = sa.read(tmp_path / name)
    assert back.shape == (9999,)
    assert repr(back.disassemble()[1].tolist()) == repr(values.tolist())


@pytest.mark.parametrize(("suffix", "module"), [(".gz", gzip), (".bz2", bz2), (".xz", lzma)])
def test_compression(tmp_path, suffix, module):
    sa.write(path := tmp_path / f"a.mtx{suffix}", sa.asarray(DENSE))
    with module.open(path) as stream:
        np.testing.assert_array_equal(scipy.io.mmread(stream, spmatrix=False).toarray(), DENSE)
    np.testing.assert_array_equal(sa.read(path).todense(), DENSE)
    for damaged in (path.read_bytes()[:-9], CLEAN.encode()):
        path.write_bytes(damaged)
        with pytest.raises(FileFormatError, match="damaged"):
            sa.read(path)


def test_many_blocks_on_several_threads(tmp_path, threads):
    threads(3)
    matrix = scipy.sparse.random_array((2000, 3000), density=0.025, format="csr", rng=0)
    sa.write(path := tmp_path / "a.mtx", matrix)
    assert (scipy.io.mmread(path, spmatrix=False) != matrix).nnz == (sa.read(path).to_scipy() != matrix).nnz == 0
    text = path.read_text().splitlines()
    text[5000], text[140_000] = "% remark\n" + text[5000], "1 1 oops"
    path.write_text("\n".join(text))
    with pytest.raises(FileFormatError, match="line 140002: the value 'oops'"):
        sa.read(path)


@pytest.mark.parametrize(
    ("name", "array", "message"),
    [
        ("a.mtx", lambda: sa.asarray(DENSE) + 1, "fill value"),
        ("a.tns", lambda: sa.asarray(DENSE) + np.nan, "fill value"),
        ("a.mtx", lambda: np.ones((2, 2, 2)), "1 or 2 dimensions"),
        ("a.tns", lambda: DENSE[:, :3], "cannot hold the shape"),
        ("a.csv", lambda: DENSE, "must end in"),
    ],
)
def test_a_refused_write_leaves_the_old_file(tmp_path, name, array, message):
    (tmp_path / name).write_text("old")
    with pytest.raises(FileFormatError, match=message):
        sa.write(tmp_path / name, array(), header=False)
    assert os.listdir(tmp_path) == [name]
    assert (tmp_path / name).read_text() == "old"


def test_a_write_keeps_links_and_permissions(tmp_path):
    (real := tmp_path / "real").touch(0o600)
    (link := tmp_path / "a.mtx").symlink_to(real)
    sa.write(link, DENSE)
    assert link.is_symlink()
    assert real.stat().st_mode & 0o777 == 0o600
    np.testing.assert_array_equal(scipy.io.mmread(link, spmatrix=False), DENSE)


def outcome(path):
    try:
        entries = read_entries(path)
    except FileFormatError as error:
        return str(error)
    for row, size in zip(entries.coordinates, entries.shape, strict=True):
        assert ((row >= 0) & (row < size)).all()
    return repr((entries.shape, [row.tolist() for row in entries.coordinates], entries.values.tolist()))


def test_mutated_files_are_read_or_refused_alike_by_both_parsers(tmp_path, monkeypatch):
    rng = random.Random(7)
    words = "matrix vector array coordinate pattern integer complex symmetric skew-symmetric hermitian % # 0 1 2 3 -1"
    words += " 1e15 1e400 4611686018427387904 99999999999999999999 nan -inf 1.5 . e + 1d1 \0 \xe9 0x1 1,5 +-1 1e"
    words = [*words.split(), "", " ", "\t", "\n", "\r", "9" * 5000]
    seeds = {
        "a.mtx": CLEAN,
        "b.mtx": "%%MatrixMarket matrix array integer symmetric\n2 2\n1\n2\n3\n",
        "c.tns": "3 2\n4 5 6\n1 2 3 1.5\n2 1 1 2\n",
        "d.tns": "1 2 1.5\n2 1 2\n",
    }
    for _ in range(1000):
        name = rng.choice(list(seeds))
        pieces = re.split(r"(\s)", seeds[name])
        for _ in range(rng.randint(1, 2)):
            pieces[rng.randrange(len(pieces))] = rng.choice(words)
        (tmp_path / name).write_bytes("".join(pieces).encode("latin-1"))
        outcomes = set()
        for smallest in (0, 1 << 30):
            monkeypatch.setattr(table, "SMALLEST_BULK_BLOCK", smallest)
            outcomes.add(outcome(tmp_path / name))
        assert len(outcomes) == 1, pieces


@pytest.mark.parametrize("path", sorted(SAMPLES.glob("*/*.mtx")), ids=lambda path: path.stem)
def test_the_shared_samples(path):
    if path.parent.name == "invalid":
        with pytest.raises(FileFormatError, match=r"line \d+: "):
            sa.read(path)
        return
    beyond_scipy = {"indented": [[1]], "fortran-d-exponent": np.diag([150, -0.25, 1000])}
    expected = [101, 202, 0, 404] if path.stem.startswith("vector") else beyond_scipy.get(path.stem)
    if expected is None:
        expected = scipy.sparse.coo_array(scipy.io.mmread(path, spmatrix=False)).toarray()
    np.testing.assert_array_equal(sa.read(path).todense(), expected)


@pytest.mark.parametrize(
    "dtype", ["float16", "float32", "float64", "complex64", "complex128", "int8", "int64", "uint64"]
)
def test_any_bits_survive_a_round_trip(tmp_path, dtype):
    values = np.random.default_rng(0).integers(256, size=8000 * np.dtype(dtype).itemsize, dtype=np.uint8).view(dtype)
    if values.dtype.kind in "fc":
        values[np.isnan(values)] = np.nan
        limits = np.finfo(dtype)
        values[:7] = np.inf, np.nan, -np.inf, -0.0, limits.min, -limits.tiny, limits.smallest_subnormal
    columns = np.arange(len(values)) + (1 << 60)
    sa.write(tmp_path / "A.mtx", sa.from_coords([columns % 1, columns], values))
    read = sa.read(tmp_path / "A.mtx", "coo", dtype)
    assert read.values.tobytes() == values.tobytes()
    assert (read.disassemble()[0][-1] == columns).all()
