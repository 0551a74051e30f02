"""The shape of the package."""

from collections import Counter
from graphlib import CycleError, TopologicalSorter
from pathlib import Path

import grimp
import pytest

import ldjax

MOST_FILES = 16


def test_no_modules_import_each_other_in_a_circle():
    # grimp also sees imports inside functions and under TYPE_CHECKING.
    graph = grimp.build_graph("ldjax", cache_dir=None)
    imports = {module: graph.find_modules_directly_imported_by(module) for module in graph.modules}
    assert "ldjax.panel.variants.region" in imports["ldjax.panel.variants.locus_map"]
    try:
        TopologicalSorter(imports).prepare()
    except CycleError as error:
        pytest.fail(" imports ".join(reversed(error.args[1])))


def test_no_folder_is_crowded():
    package = Path(ldjax.__file__).parent
    files = [path for path in package.rglob("*") if path.is_file() and path.parent.name != "__pycache__"]
    counts = Counter(str(path.parent) for path in files)
    assert {folder: count for folder, count in counts.items() if count > MOST_FILES} == {}
