"""The layout that docs/architecture.md promises. import-linter checks the layers."""

import graphlib

import grimp


def test_no_file_is_in_an_import_cycle():
    graph = grimp.build_graph("bayesbed", cache_dir=None)
    imports = {module: graph.find_modules_directly_imported_by(module) - {"bayesbed"} for module in graph.modules}
    order = list(graphlib.TopologicalSorter(imports).static_order())
    assert order.index("bayesbed.core.panel") < order.index("bayesbed.runs.fit")
