import ast
from pathlib import Path

import acoustic_regions

PACKAGE = Path(__file__).parents[1] / "acoustic_regions"
# Each may import only itself and those after it.
LAYERS = """
    __main__ __init__ cli api session ros.launching ros.main ros.nodes ros.runtime ros.transport
    export evaluation navigation regions footsteps speech words audio settings common
""".split()  # noqa: SIM905
GENERATED = ("acoustic_regions.msg", "acoustic_regions.srv")


def list_imports():
    """Return (module, imported name) for every import statement in the package."""
    return [
        (".".join(path.relative_to(PACKAGE).with_suffix("").parts), name)
        for path in PACKAGE.rglob("*.py")
        for node in ast.walk(ast.parse(path.read_text()))
        if isinstance(node, ast.Import | ast.ImportFrom)
        for alias in node.names
        for name in [
            f"{node.module}.{alias.name}" if isinstance(node, ast.ImportFrom) else alias.name
        ]
    ]


def get_layer_index(module):
    (index,) = (i for i, layer in enumerate(LAYERS) if f"{module}.".startswith(f"{layer}."))
    return index


def test_imports_point_down_the_layers():
    upward = [
        (module, name)
        for module, name in list_imports()
        if name.startswith("acoustic_regions.")
        and not name.startswith((*GENERATED, "acoustic_regions.__version__"))
        and get_layer_index(name.removeprefix("acoustic_regions.")) < get_layer_index(module)
    ]
    assert upward == []


def test_only_the_ros_package_imports_ros():
    importers = {
        module for module, name in list_imports() if name.startswith(("rclpy", *GENERATED))
    }
    assert {module.split(".")[0] for module in importers} == {"ros"}


def test_every_public_name_can_be_imported():
    assert all(getattr(acoustic_regions, name) for name in acoustic_regions.__all__)


def test_test_file_names_are_unique():
    """Wherever launch_testing is installed, its plugin imports each by its bare name."""
    names = [path.name for path in Path(__file__).parent.rglob("test_*.py")]
    assert len(names) == len(set(names))
