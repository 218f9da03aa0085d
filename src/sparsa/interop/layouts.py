"""The compressed layouts that other libraries share with Sparsa."""

from sparsa.array.api import SparseArray


def compressed_layout(array: SparseArray) -> tuple[str, list[int]] | None:
    """The name (csr, csc or bsr) and the block sizes, if another library can take the buffers as they are."""
    name, blocks = array.format, [level.modulus for level in array._encoding.levels if level.modulus]
    is_whole_blocks = name.startswith("bsr") and not any(size % block for size, block in zip(array.shape, blocks))
    return (name[:3], blocks) if name in ("csr", "csc") or is_whole_blocks else None
