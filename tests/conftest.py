import os
import tempfile

import pytest

# Tests never touch the user's kernel cache.
os.environ.setdefault("SPARSA_CACHE_DIR", tempfile.mkdtemp(prefix="sparsa-tests-"))


@pytest.fixture
def threads():
    """Sets the thread count for one test."""
    import sparsa as sa

    before = sa.get_num_threads()
    yield sa.set_num_threads
    sa.set_num_threads(before)


@pytest.fixture(autouse=True)
def no_leaks():
    from sparsa.compiler.loading import caller

    before = caller().leaks
    yield
    assert caller().leaks == before, "generated code left buffers behind"
