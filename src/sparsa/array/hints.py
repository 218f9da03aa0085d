"""Tells users of SciPy and pydata/sparse how Sparsa spells an attribute that they know."""

from typing import NoReturn

_SPELLINGS = {
    "toarray": "A.todense()",
    "tocsr": 'A.asformat("csr")',
    "tocsc": 'A.asformat("csc")',
    "tocoo": 'A.asformat("coo")',
    "tolil": "A = A.at[rows, columns].set(values), or from_coords",
    "to_scipy_sparse": "A.to_scipy()",
    "data": "A.values, and A.with_values(values) or A.stored.map(function) to change them",
    **dict.fromkeys(("indptr", "indices"), "(indptr, indices), data = A.disassemble()"),
    **dict.fromkeys(("coords", "row", "col"), "*coords, values = sparsa.find(A)"),
    "density": "A.nnz / A.size",
    "getnnz": "A.nnz or A.stored.count(axis)",
    "multiply": "A * B",
    "power": "A ** n",
    "maximum": "np.maximum(A, B)",
    "minimum": "np.minimum(A, B)",
    "setdiag": "A = A.at[np.diag_indices(n)].set(values)",
    "eliminate_zeros": "A = A.prune()",
    **dict.fromkeys(("sum_duplicates", "sort_indices"), "nothing, since entries are always sorted and distinct"),
}


def _missing(name: str) -> property:
    def refuse(_: object) -> NoReturn:
        raise AttributeError(f"a SparseArray has no attribute {name!r}; use {_SPELLINGS[name]}")

    return property(refuse, doc=f"Not provided; use {_SPELLINGS[name]}.")


class Translations:
    """Has a property that raises for each name. A `__getattr__` would slow down every attribute."""

    __slots__ = ()

    def __dir__(self) -> list[str]:
        return [name for name in object.__dir__(self) if name not in _SPELLINGS]


for _name in _SPELLINGS:
    setattr(Translations, _name, _missing(_name))
