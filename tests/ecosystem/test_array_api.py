import array_api_compat
import matplotlib.figure
import numpy as np
import pytest

import sparsa as sa

DENSE = np.array([[0, 1.5, 0, -2], [0, 0, 0, 0], [3, 0, 1.5, 0]])

CALLS = {
    "elementwise": lambda xp, x: xp.pow(xp.atan2(xp.abs(x), 2), 2),
    "astype": lambda xp, x: xp.astype(x, xp.int32),
    "clip": lambda xp, x: xp.clip(x, max=1),
    "where": lambda xp, x: xp.where(xp.less(x, 0), x, xp.ones_like(x)),
    "creation": lambda xp, x: xp.eye(3, 4, k=1) + xp.ones((3, 4), device="cpu") + xp.zeros(4, dtype=xp.float32),
    "asarray": lambda xp, x: xp.asarray([[1, 0]], dtype=xp.int8, device=x.device),
    "concat": lambda xp, x: xp.concat([x, xp.flip(x, axis=0)], axis=1),
    "permute": lambda xp, x: xp.permute_dims(xp.expand_dims(x, axis=0), (2, 0, 1)),
    "reshape": lambda xp, x: xp.reshape(x, (2, -1)),
    "roll": lambda xp, x: xp.roll(x, (1, -5), axis=(0, 1)) + xp.roll(x, 3),
    "repeat": lambda xp, x: xp.repeat(x, 2, axis=1),
    "tile": lambda xp, x: xp.tile(x, (2, 1, 2)),
    "unstack": lambda xp, x: xp.unstack(x, axis=1)[2],
    "broadcast": lambda xp, x: xp.broadcast_arrays(x[:1], x)[0],
    "diff": lambda xp, x: xp.diff(x, n=2, append=x),
    "products": lambda xp, x: xp.vecdot(xp.matmul(xp.matrix_transpose(x), x), x[0]),
    "statistics": lambda xp, x: xp.std(x, axis=0, correction=1) + xp.max(x) + xp.argmin(x, axis=0),
    "unique": lambda xp, x: np.array(sorted(zip(*xp.unique_counts(x)))),
    "limits": lambda xp, x: xp.finfo(xp.result_type(x, xp.float32)).eps,
}


@pytest.mark.parametrize("name", CALLS)
def test_the_namespace_agrees_with_numpy(name):
    array = sa.asarray(DENSE)
    result = CALLS[name](array_api_compat.array_namespace(array), array)
    result = result.todense() if isinstance(result, sa.SparseArray) else result
    np.testing.assert_allclose(result, CALLS[name](np, DENSE), strict=True)


def test_an_unknown_version_is_refused():
    with pytest.raises(ValueError, match="version"):
        sa.asarray(DENSE).__array_namespace__(api_version="1999.01")


def test_pictures_show_where_the_entries_are():
    array = sa.asarray(DENSE)
    (image,) = array.spy(matplotlib.figure.Figure().subplots()).images
    np.testing.assert_array_equal(image.get_array().filled(0), DENSE != 0)
    assert 'd="M1 0h1v1h-1zM3 0h1v1h-1zM0 2h1v1h-1zM2 2h1v1h-1z"' in array._repr_html_()
