"""What a released version wrote keeps loading, and so do today's pickles."""

import pickle
import pickletools
from pathlib import Path

import numpy as np
import pytest
from stored_cases import CASES, PICKLES

import sparsa as sa

RELEASED = Path(__file__).parent / "0.1.0"


def assert_holds(array, case):
    assert array.shape == case.shape
    if case.shape and max(case.shape) > 100:
        *coords, values = sa.find(array)
        assert dict(zip(zip(*coords), values)) == case.entries
        return
    expected = np.full(case.shape, case.fill, case.dtype)
    for place, value in case.entries.items():
        expected[place] = value
    np.testing.assert_array_equal(array.todense(), expected)


def assert_is(array, case):
    assert_holds(array, case)
    assert (array.dtype, array.format) == (case.dtype, case.array().format)
    np.testing.assert_equal(array.fill_value, case.fill)


@pytest.mark.parametrize("name", CASES)
def test_pickles(name):
    case = CASES[name]
    for suffix, protocol in PICKLES.items():
        assert_is(pickle.loads((RELEASED / f"{name}{suffix}").read_bytes()), case)
        assert_is(pickle.loads(pickle.dumps(case.array(), protocol)), case)


@pytest.mark.parametrize("file", [name + suffix for name, case in CASES.items() for suffix in case.suffixes])
def test_files(file):
    case = CASES[file.partition(".")[0]]
    array = sa.read(RELEASED / file, dtype=None if file.endswith(".npz") else case.dtype)
    assert_holds(array, case)
    assert array.dtype == case.dtype


def test_a_pickle_names_no_internal_module():
    names = [x for op, x, _ in pickletools.genops(pickle.dumps(CASES["csr"].array(), 2)) if op.name == "GLOBAL"]
    assert [name for name in names if "sparsa" in name] == ["sparsa unpickle"]


def test_a_newer_pickle_is_refused():
    with pytest.raises(sa.SparsaError, match=r"version 2.*upgrade"):
        pickle.loads(b"csparsa\nunpickle\n(I2\nVanything\ntR.")
