"""The shape of the package: small folders, and imports that point one way."""

from pathlib import Path

import grimp
import networkx

import sparsa

MOST_FILES_IN_A_FOLDER = 25
MOST_MODULES_IN_A_CYCLE = 4


def test_no_folder_is_a_heap():
    folders = [path.parent for path in Path(sparsa.__file__).parent.rglob("__init__.py")]
    assert [folder for folder in folders if len(list(folder.glob("*.py"))) > MOST_FILES_IN_A_FOLDER] == []


def test_no_import_cycle_spans_more_than_a_few_modules():
    """Imports inside functions count. Those for the type checker alone never run, and do not."""
    imports = grimp.build_graph("sparsa", exclude_type_checking_imports=True, cache_dir=None)
    graph = networkx.DiGraph({name: imports.find_modules_directly_imported_by(name) for name in imports.modules})
    assert graph.has_edge("sparsa", "sparsa.io"), "an import inside a function went unseen"
    cycles = networkx.strongly_connected_components(graph)
    assert [sorted(cycle) for cycle in cycles if len(cycle) > MOST_MODULES_IN_A_CYCLE] == []
