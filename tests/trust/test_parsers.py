"""Mutated formats, einsum strings and archives get a clear error or a right result."""

import io
import os
import random
import re
import string
from pathlib import Path

import numpy as np
import pytest
import scipy.sparse as sp
from processes import python
from random_kernels import EINSUMS
from support import FORMATS

import sparsa as sa
from sparsa.array.ops.einsum_syntax import parse_subscripts
from sparsa.errors import ArgumentError, FormatError
from sparsa.formats.names import format_name, resolve_format
from sparsa.formats.syntax import parse_encoding
from sparsa.io import FileFormatError

SCALE = int(os.environ.get("SPARSA_MUTATIONS", "1"))
"""Multiplies the number of cases."""
FORMAT_WORDS = """
    ( ) [ ] { } < > , : = -> - ? # // i j k d0 map posWidth crdWidth explicitVal implicitVal floordiv mod slice 0 1 2 4
    7 8 64 00 999999999999999999 9999999999999999999 1.5 dense batch compressed loose_compressed singleton structured
    ell columns diagonals nonunique nonordered soa #sparse_tensor #sparse_tensor.encoding bsr csr 2:4 \0 é ² " '
""".split()
FORMAT_SEEDS = [
    *(format for formats in FORMATS.values() for format in formats),
    "2:4",
    "#sparse_tensor.encoding<{map = (i, j) -> (i : dense, j : compressed), explicitVal = 1 : i32}>",
    "{ map = {a, b} (i = a, j = b) -> (a = i : dense, b = j : compressed), posWidth = 8 } // remark",
    "(i : #sparse_tensor<slice(1, ?, 2)>) -> (i : compressed)",
]


def mutated(rng, pieces, words):
    pieces = list(pieces)
    for _ in range(rng.choice([1, 1, 2, 3])):
        place = rng.randrange(len(pieces) + 1)
        pieces[place : place + rng.choice([0, 1, 1, 2])] = rng.choice([[], [rng.choice(words)], [rng.choice(words)]])
    return pieces


def test_formats():
    rng, accepted = random.Random(0), 0
    for _ in range(2000 * SCALE):
        pieces = re.findall(r"->|[#\w.]+|\S", rng.choice(FORMAT_SEEDS))
        text = " ".join(mutated(rng, pieces, FORMAT_WORDS))
        for rank in (1, 2, 3):
            try:
                encoding = resolve_format(text, rank)
            except FormatError:
                continue
            assert parse_encoding(str(encoding)) == resolve_format(format_name(encoding), rank) == encoding, text
            accepted += 1
    assert accepted > 100


@pytest.mark.parametrize(
    "text",
    [
        "(" * 100_000,
        "(i) -> (i : dense), explicitVal = " + "(" * 100_000,
        "({}) -> ({})".format(*(",".join(f"d{n}{type}" for n in range(20_000)) for type in ("", ":dense"))),
        "(i) -> ({})".format(",".join(["i:dense"] * 20_000)),
    ],
    ids=range(4),
)
def test_a_vast_format_gets_a_short_error(text):
    with pytest.raises(FormatError) as error:
        resolve_format(text, 1)
    assert len(str(error.value)) < 400


def test_einsum_subscripts_mean_what_they_do_to_numpy():
    rng, accepted = random.Random(1), 0
    words = [*"ijkIJ,,. ->\t\n0é_", "...", "...", "->", "->"]
    for _ in range(2000 * SCALE):
        seed = rng.choice([*EINSUMS, "...ij,...jk", "i...,i...->...", "ij,jk"])
        text = "".join(mutated(rng, re.findall(r"->|\.\.\.|.", seed), words))
        ranks = [len(term.replace("...", "." * rng.randrange(3))) for term in text.split("->")[0].split(",")]
        ranks = ranks if rng.random() < 0.7 else [len(term) for term in seed.split("->")[0].split(",")]
        operands = [np.random.default_rng(n).integers(9, size=[2] * rank) for n, rank in enumerate(ranks)]
        try:
            expected = np.einsum(text, *operands)
        except ValueError:
            with pytest.raises(ArgumentError):
                parse_subscripts(text, ranks)
                pytest.fail(f"{text!r} is accepted")
            continue
        labels, result = parse_subscripts(text, ranks)
        letters = dict(zip(dict.fromkeys(label for own in labels for label in own), string.ascii_letters))
        *terms, output = ("".join(map(letters.get, own)) for own in (*labels, result))
        np.testing.assert_array_equal(np.einsum(f"{','.join(terms)}->{output}", *operands), expected, err_msg=text)
        accepted += 1
    assert accepted > 250


def saved(save, *arguments, **keywords):
    save(stream := io.BytesIO(), *arguments, **keywords)
    return stream.getvalue()


def read_or_refuse(path, data):
    Path(path).write_bytes(data)
    try:
        return sa.read(path, "dense")
    except FileFormatError as error:
        assert str(error).startswith(str(path))


def test_damaged_archives(tmp_path):
    rng, dense = random.Random(2), np.array([[1.0, 0], [2, 3]])
    seeds = [("a.npz", saved(sp.save_npz, sp.csr_array(dense), compressed=x)) for x in (False, True)]
    for _ in range(600 * SCALE):
        name, data = rng.choice([*seeds, ("a.npy", saved(np.save, dense))])
        data, place = bytearray(data), rng.randrange(len(data) if name == "a.npz" else 80)
        data[place : place + rng.choice([1] * 9 + [999])] = rng.choice([rng.randbytes(1), b"\xff", b"(", b"9"])
        result = read_or_refuse(tmp_path / name, data)
        # Only the zip file has checksums.
        assert result is None or name == "a.npy" or (result == dense).all()


def test_archives_with_wrong_members(tmp_path):
    rng, dense = random.Random(3), np.array([[1.0, 0], [2, 3]])
    sources = [sp.coo_array(dense).asformat(format) for format in ("csr", "coo", "bsr", "dia")]
    seeds = [dict(np.load(io.BytesIO(saved(sp.save_npz, source)))) for source in sources]
    names = "shape data indices indptr row col coords offsets format fill_value compressed_axes".split()
    values = [
        0,
        -1,
        1.5,
        "csc",
        b"bsr",
        b"\xff",
        [],
        [0],
        [1, 0],
        [-1, 5],
        [2**63 - 1] * 2,
        [[0, 1]],
        [0.5, 1],
        ["a", "b"],
    ]
    for _ in range(250 * SCALE):
        members = rng.choice(seeds) | {rng.choice(names): np.array(rng.choice(values))}
        members.pop(rng.choice(names * 5 + [None] * 200), None)
        result = read_or_refuse(tmp_path / "a.npz", saved(np.savez, **members))
        assert result is None or isinstance(result, np.ndarray)


def test_short_files_that_declare_vast_sizes(tmp_path):
    vast, banner = 10**15, "%%MatrixMarket matrix"
    header = {"descr": "<f8", "fortran_order": False, "shape": (vast,)}
    files = {
        "listed.mtx": f"{banner} coordinate complex general\n{vast} {vast} {vast}\n1 1 1 1\n".encode(),
        "dense.mtx": f"{banner} array real symmetric\n{10**8} {10**8}\n1\n".encode(),
        "wide.tns": f"32 {vast}\n{f'{vast} ' * 32}\n{'1 ' * 33}\n".encode(),
        "order.tns": f"# extended FROSTT format\n{vast} 1\n1 1\n".encode(),
        "a.npy": saved(np.lib.format.write_array_header_1_0, header),
    }
    for name, data in files.items():
        (tmp_path / name).write_bytes(data)
    code = f"""
        allow_only(1 << 30)
        for name in {list(files)}:
            try:
                sa.read(os.path.join({str(tmp_path)!r}, name))
            except ValueError as error:
                print(type(error).__name__)
    """
    assert python(code) == ["FileFormatError"] * len(files)


@pytest.mark.parametrize(
    ("field", "value", "dtype"),
    [("integer", "300", "int8"), ("integer", "-1", "uint64"), ("real", "1.5", "int64"), ("complex", "1 2", "float64")],
)
def test_a_value_that_the_dtype_cannot_hold(tmp_path, field, value, dtype):
    (tmp_path / "a.mtx").write_text(f"%%MatrixMarket matrix coordinate {field} general\n2 3 1\n2 3 {value}\n")
    with pytest.raises(FileFormatError, match=f"does not fit {dtype}"):
        sa.read(tmp_path / "a.mtx", dtype=dtype)
