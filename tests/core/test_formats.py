import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from support import CUBE_FORMATS, MATRIX_FORMATS, assert_equals, pattern_of, random_dense

import sparsa as sa
from sparsa.formats.syntax import parse_encoding

SMALL = np.array([[1.5, 0, 2, 0], [0, 0, 0, 0], [0, 0, 7, 3]])


@pytest.mark.parametrize(
    ("format", "levels", "values"),
    [
        ("csr", [[0, 2, 2, 4], [0, 2, 2, 3]], [1.5, 2, 7, 3]),
        ("csc", [[0, 1, 1, 3, 4], [0, 0, 2, 2]], [1.5, 2, 7, 3]),
        ("dcsr", [[0, 2], [0, 2], [0, 2, 4], [0, 2, 2, 3]], [1.5, 2, 7, 3]),
        ("coo", [[0, 4], [0, 0, 2, 2], [0, 2, 2, 3]], [1.5, 2, 7, 3]),
        (
            "(i, j) -> (i : compressed(nonunique), j : singleton)",
            [[0, 4], [[0, 0], [0, 2], [2, 2], [2, 3]]],
            [1.5, 2, 7, 3],
        ),
        ("(i, j) -> (i : dense, j : loose_compressed)", [[0, 2, 2, 2, 2, 4], [0, 2, 2, 3]], [1.5, 2, 7, 3]),
        (sa.bsr(2, 2), [[0, 2, 3], [0, 1, 1]], [1.5, 0, 0, 0, 2, 0, 0, 0, 7, 3, 0, 0]),
        ("2:4", [[0, 2, 0, 1, 2, 3]], [1.5, 2, 0, 0, 7, 3]),
        (
            "(i, j) -> (i : batch, j : compressed)",
            [[[0, 2], [0, 0], [0, 2]], [[0, 2], [0, 0], [2, 3]]],
            [[1.5, 2], [0, 0], [7, 3]],
        ),
        ("(i, j) -> (i : dense, j : columns[2])", [[0, 2, 4], [1, 0, 1, 2, 1, 2, 1, 3]], [1.5, 0, 2, 0, 7, 0, 3, 0]),
    ],
)
def test_buffers_have_the_documented_layout(format, levels, values):
    actual_levels, actual_values = sa.asarray(SMALL, format).disassemble()
    assert [level.tolist() for level in actual_levels] == levels
    assert actual_values.tolist() == values
    assert_equals(sa.assemble(levels, values, shape=SMALL.shape, format=format), SMALL)


@pytest.mark.parametrize(("formats", "shape"), [(MATRIX_FORMATS, (13, 17)), (CUBE_FORMATS, (5, 7, 6))])
def test_conversion_keeps_every_stored_entry(formats, shape):
    dense = random_dense(np.random.default_rng(0), shape, 0.15)
    for before, after in zip(formats, [*formats[1:], formats[0]]):
        source = sa.asarray(dense, before)
        array = source.asformat(after)
        assert_equals(array, dense, pattern_of(source))
        assert array.nnz == pattern_of(array).sum()
        assert_equals(sa.assemble(*array.disassemble(), shape=shape, format=array.format), dense)


@pytest.mark.parametrize("width", [8, 16, 32, 64])
def test_index_widths(width):
    dense = np.eye(200)[::-1]
    array = sa.asarray(dense, f"(i, j) -> (i : dense, j : compressed), posWidth = {width}, crdWidth = {width}")
    assert [level.itemsize for level in array.disassemble()[0]] == [width // 8] * 2
    assert_equals(array @ np.arange(200.0), dense @ np.arange(200.0))


def test_a_result_outgrows_narrow_operands():
    narrow = "(i, j) -> (i : dense, j : compressed), posWidth = 8, crdWidth = 8"
    assert_equals(
        sa.asarray(np.eye(200), narrow) + sa.asarray(np.eye(200, k=1), narrow), np.eye(200) + np.eye(200, k=1)
    )


@pytest.mark.parametrize(("field", "dense"), [("crdWidth", np.eye(1, 400, 300)), ("posWidth", np.ones((20, 20)))])
def test_a_fixed_width_never_wraps(field, dense):
    with pytest.raises(OverflowError, match=f"{field} = 8"):
        sa.asarray(dense, f"(i, j) -> (i : dense, j : compressed), {field} = 8")


def test_a_structured_level_refuses_a_full_block():
    with pytest.raises(ValueError, match=r"more nonzeros than structured\[2, 4\]"):
        sa.asarray(np.ones((2, 4)), "2:4")


@pytest.mark.parametrize(
    ("format", "message"),
    [
        ("crs", "unknown format 'crs'"),
        ("(i, j) -> (i : dense, j : compresed)", "level type.*'compresed' at column 27"),
        ("(i, j) -> (i : dense, k : compressed)", "expected a dimension"),
        ("(i, j) -> (i : dense)", "no level stores the dimension 'j'"),
        ("(i) -> (i : compressed)", "has 1 dimensions"),
        ("(i, j) -> (i : singleton, j : dense)", "singleton level must follow"),
        ("(i, j, k) -> (i : dense, j : singleton, k : dense)", "must be the last level"),
        ("(i, j) -> (i floordiv 2 : dense, j : compressed, i mod 3 : dense)", "floordiv and a mod of one size"),
        ("(i, j) -> (i : dense, j : compressed), crdWidth = 12", "8, 16, 32, 64"),
    ],
)
def test_a_malformed_format_names_its_fault(format, message):
    with pytest.raises(sa.SparsaError, match=message):
        sa.asarray(SMALL, format)


def test_two_spellings_of_an_encoding_are_equal():
    explicit = """#sparse_tensor.encoding<{ // comment
        map = {a, b, c} (x = a * 2 + c, y = b) -> (a = x floordiv 2 : dense, b = y : compressed,
                                                   c = x mod 2 : dense) }>"""
    assert parse_encoding(explicit) == parse_encoding("(i,j)->(i floordiv 2:dense,j:compressed,i mod 2:dense)")


@settings(derandomize=True, max_examples=300, deadline=None, database=None)
@given(
    st.sampled_from(MATRIX_FORMATS[7:]),
    st.integers(0, 80),
    st.integers(0, 4),
    st.text("(),:[]{}<>=-09 ij?#é", max_size=3),
)
def test_a_damaged_format_parses_or_raises_our_error(text, start, length, insertion):
    try:
        encoding = parse_encoding(text[:start] + insertion + text[start + length :])
    except sa.SparsaError:
        return
    assert parse_encoding(str(encoding)) == encoding
