"""`Tracer`: what a jitted function sees in place of a sparse array, an ndarray or a computed scalar."""

from collections.abc import Callable, Iterable
from typing import Any, NoReturn

import numpy as np

from sparsa.array.annotations import ArrayLike, Result
from sparsa.array.arguments import deliver
from sparsa.array.execution import is_sparse
from sparsa.array.foreign import is_matrix, is_scipy
from sparsa.array.methods import ArrayMethods
from sparsa.array.sparse_array import SparseArray
from sparsa.array.tracing.traced import Traced, as_view, concrete
from sparsa.array.tracing.writes import store
from sparsa.errors import OperandTypeError
from sparsa.formats.encoding import Encoding

_VIEWS = frozenset(
    """
    atleast_1d atleast_2d broadcast_to diag diagonal expand_dims flip fliplr flipud imag matrix_transpose moveaxis
    ravel real reshape squeeze swapaxes transpose
    """.split()
)
"""NumPy's functions that may give a view of their first argument. So may `einsum` of one operand."""
_BOXED = frozenset("broadcast_to copy empty_like full_like ones_like pad roll tensordot tile where zeros_like".split())
"""Those whose result is an ndarray even without dimensions."""
_MAY_GIVE_BACK = ("astype", "diff", "nan_to_num")
"""Those that give back their very argument where Sparsa's do."""
_BASIC_INDICES = (int, np.integer, slice, type(None), type(...))


def _is_matrix(value: ArrayLike) -> bool:
    return value._is_matrix if isinstance(value, Traced) else is_matrix(value)


def _check_product(left: ArrayLike, right: ArrayLike) -> None:
    """Refuses a `*` that is a matrix product in the undecorated function."""
    is_product = _is_matrix(left) or (_is_matrix(right) and not is_sparse(left) and not is_scipy(left))
    if is_product and np.ndim(left) and np.ndim(right):
        raise OperandTypeError(
            "`*` on a SciPy or NumPy matrix is a matrix product, and on Sparsa's arrays it is elementwise; "
            "write `@`, or pass an array such as sparsa.asarray(matrix)"
        )


def _in_place(name: str) -> Callable[[Tracer, ArrayLike], Result]:
    """An operator such as `+=`. Sparse arrays and scalars never change, so for them Python rebinds the name."""

    def operator(self: Tracer, other: ArrayLike) -> Result:
        result = getattr(ArrayMethods, f"__{name}__")(self, other) if self._is_ndarray else NotImplemented
        return result if result is NotImplemented else deliver(result, self)

    return operator


def _as_numpy_function(name: str) -> Callable[..., Result]:
    """A method that, for an ndarray, shares memory with it exactly as NumPy's function of that name does."""
    own, function = getattr(ArrayMethods, name), getattr(np, name)
    own = getattr(own, "fget", own)
    return lambda self, *args, **kwargs: (function if self._is_ndarray else own)(self, *args, **kwargs)


def _has_sparse(arguments: Iterable[ArrayLike]) -> bool:
    return any(_has_sparse(x) if type(x) in (list, tuple) else is_sparse(x) or is_scipy(x) for x in arguments)


class Tracer(ArrayMethods, Traced):
    """An array or scalar inside a jitted function. Its shape and dtype are known; its values are not."""

    shape = property(lambda self: self._node.shape, doc="The extent of each dimension.")
    ndim = property(lambda self: len(self._node.shape), doc="The number of dimensions.")
    dtype = property(lambda self: self._node.kind.dtype, doc="The type of the values.")
    nnz = property(lambda self: self._sparse_value().nnz, doc="The number of stored entries, which computes the array.")
    nbytes = property(lambda self: concrete(self).nbytes, doc="The size of all buffers, which computes the array.")
    itemsize = property(lambda self: self.dtype.itemsize, doc="The size of one value.")

    @property
    def _encoding(self) -> Encoding:
        if self._node.kind.encoding is None:
            raise AttributeError("this traced value stands for a NumPy array, which has no sparse structure")
        return self._node.kind.encoding

    def _sparse_value(self) -> Result:
        self._check_sparse()
        return concrete(self)

    @property
    def values(self) -> Result:
        """The stored values in storage order, read-only. Their number computes the array."""
        return self._trace.argument(self._sparse_value().values)

    @property
    def fill_value(self) -> Any:
        """The value of the entries that are not stored."""
        self._check_sparse()
        fill = self._trace.node_of(self).fill
        return self.dtype.type(0) if fill is None else self._trace.inputs[fill][()]

    def copy(self, order: str = "C") -> Tracer:
        """The same values in memory of their own."""
        result = self._trace.lift(self)
        result._is_boxed, result._is_matrix = self._is_boxed, self._is_matrix
        return result

    def astype(self, *args: Any, **kwargs: Any) -> Result:
        """The same entries with values of another type."""
        result = ArrayMethods.astype(self, *args, **kwargs)
        result._is_boxed = self._is_boxed
        return result

    def todense(self) -> Result:
        """A new ndarray with every entry."""
        result = super().todense()
        result._is_boxed = result._is_boxed or result is not self
        return result

    def flatten(self, order: str = "C") -> Result:
        """A copy of the array in one dimension."""
        return self._trace.lift(self.ravel(order))

    def fill(self, value: ArrayLike) -> None:
        """Sets every cell of an ndarray."""
        self[...] = value

    ravel, diagonal, repeat, take, clip, round = map(  # pyright: ignore[reportAssignmentType]
        _as_numpy_function, ("ravel", "diagonal", "repeat", "take", "clip", "round")
    )
    real, imag = property(_as_numpy_function("real")), property(_as_numpy_function("imag"))

    def __getitem__(self, key: ArrayLike) -> Result:
        items: tuple[ArrayLike, ...] = key if type(key) is tuple else (key,)
        items = tuple(concrete(x) if isinstance(x, Traced) and not x.ndim else x for x in items)
        result = super().__getitem__(items)
        is_basic = all(isinstance(item, _BASIC_INDICES) for item in items)
        if self._is_ndarray and is_basic and (result.ndim or Ellipsis in items):
            return as_view(self, result, lambda base: base[items])
        if not is_sparse(result):
            result = self._trace.lift(result)
            result._is_boxed = not is_sparse(self) and any(item is Ellipsis for item in items)
        return result

    def __setitem__(self, key: ArrayLike, value: ArrayLike) -> None:  # pyright: ignore[reportIncompatibleMethodOverride]
        if not self._is_ndarray:
            super().__setitem__(key, value)
        store(self._trace, self, key, value)

    def __array_function__(
        self, function: Callable[..., Any], types: Any, args: tuple[Any, ...], kwargs: dict[str, Any]
    ) -> Result:
        """Without a sparse operand NumPy itself would run, so the result is dense, and a view or a copy as there."""
        result = super().__array_function__(function, types, args, kwargs)
        if not isinstance(result, Tracer | SparseArray) or _has_sparse([*args, *kwargs.values()]):
            return result
        name, others = function.__name__, [*args[1:], *kwargs.values()]
        if (result is self and name in _MAY_GIVE_BACK) or any(result is other for other in others if name != "einsum"):
            return result
        result = self._trace.lift(result.todense())  # pyright: ignore[reportAttributeAccessIssue]
        result._is_boxed = name in _BOXED
        if name in _VIEWS and args and args[0] is self:
            return as_view(self, result, lambda base: function(base, *args[1:], **kwargs))
        if name == "einsum" and len(args) == 2 and args[1] is self and result.ndim and not kwargs:
            return as_view(self, result, lambda base: function(args[0], base))
        return result

    def __array_ufunc__(self, ufunc: np.ufunc, method: str, *inputs: ArrayLike, **kwargs: Any) -> Result:
        # An ndarray's `*` arrives here.
        if ufunc is np.multiply and method == "__call__" and type(inputs[0]) is np.ndarray:
            _check_product(*inputs)
        return super().__array_ufunc__(ufunc, method, *inputs, **kwargs)

    def __mul__(self, other: ArrayLike) -> Result:
        if self._trace.has_matrices or type(other) not in (Tracer, float, int):
            _check_product(self, other)
        return super().__mul__(other)

    def __rmul__(self, other: ArrayLike) -> Result:
        if type(other) not in (float, int):
            _check_product(other, self)
        return super().__rmul__(other)

    def __pow__(self, other: ArrayLike) -> Result:
        if self._is_matrix:
            _check_product(self, self)
        return super().__pow__(other)

    __iadd__, __isub__, __imul__, __imatmul__ = map(_in_place, ("add", "sub", "mul", "matmul"))
    __itruediv__, __ifloordiv__, __imod__, __ipow__ = map(_in_place, ("truediv", "floordiv", "mod", "pow"))
    __iand__, __ior__, __ixor__, __ilshift__, __irshift__ = map(_in_place, ("and", "or", "xor", "lshift", "rshift"))

    def _refuse(self, *_: object, **__: object) -> NoReturn:
        raise OperandTypeError(
            "the value of a traced array is not known inside a jitted function, so Python cannot branch on it or "
            "convert it; use np.where, or return the value and decide outside"
        )

    __bool__ = __int__ = __float__ = __complex__ = __index__ = __reduce__ = __array__ = item = tolist = _refuse
    to_scipy = to_torch = to_pydata = disassemble = _refuse
    flat = flags = strides = base = data = property(_refuse)
    argsort = sort = searchsorted = view = tobytes = _refuse

    def __repr__(self) -> str:
        kind = "dense" if self._node.kind.encoding is None else self.format
        return f"<traced shape={self.shape} dtype={self.dtype} format={kind!r}>"
