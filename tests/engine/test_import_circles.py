"""No module imports itself through others."""

import graphlib

import grimp
import pytest


def assert_no_circle(graph, modules):
    imports = {module: (graph.find_modules_directly_imported_by(module) & modules) - {module} for module in modules}
    assert len(list(graphlib.TopologicalSorter(imports).static_order())) == len(modules) > 1


@pytest.mark.parametrize("package", ["layerscope_engine", "layerscope"])
def test_no_package_has_an_import_circle(package):
    graph = grimp.build_graph(package, cache_dir=None, exclude_type_checking_imports=True)
    assert_no_circle(graph, graph.modules)


@pytest.mark.parametrize("room", ["graph", "formats", "armnn"])
def test_the_readers_have_no_circle_even_for_annotations(room):
    graph = grimp.build_graph("layerscope_engine", cache_dir=None)
    assert_no_circle(graph, graph.find_descendants(f"layerscope_engine.{room}"))
