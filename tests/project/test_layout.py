import ast
import graphlib
import re
import subprocess
import sys
import tomllib
from pathlib import Path

import pytest

import bayespp as bp

ROOT = Path(bp.__file__).parent
# In each folder, an entry imports only from those before it.
ORDER = {
    "": "_core _numerics _exact _pymc _inference models _selection _storage _decision _analysis "
    "plots _report _cli",
    "_core": "arrays errors turns inputs files results runtime interfaces plain_family bambi model",
    "_numerics": "budget target weighed weights folds angles correlations quantiles flow subsets "
    "sparse optimize marginal proposals search importance scan kernels bridge smc glm "
    "stationarity",
    "_exact": "quadrature draws categorical mixtures finite conjugate leave_one_out g_priors "
    "linear effect_size default_tests",
    "models": "_base _recipes _likelihoods _designs _formula _regression _from_arrays "
    "_from_formula _from_table _functions _from_function _conjugate _counts _normal _finite "
    "_samples _tested __init__",
    "_pymc": "internals backend model structure engine mcmc predict restriction",
    "_selection": "score schemes folding job ppc marginal_likelihood cv description_length "
    "checkpoints comparison means terms default_tests hypotheses sensitivity",
}
FILES = sorted(ROOT.glob("*/**/*.py"))
GRAPH_ATTRIBUTES = {"owner", "pymc", "terms_without_jacobian", "named_vars", "rvs_to_values"}


def imports(path):
    for node in ast.walk(ast.parse(path.read_text())):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            assert not node.level, f"{path} has a relative import"
            yield from (f"{node.module}.{alias.name}" for alias in node.names)


def files_outside(*folders):
    return [path for path in FILES if path.relative_to(ROOT).parts[0] not in folders]


def importers(paths, *prefixes):
    return [path for path in paths if any(name.startswith(prefixes) for name in imports(path))]


@pytest.mark.parametrize("folder", ORDER)
def test_imports_run_one_way(folder):
    order, prefix = ORDER[folder].split(), ".".join(filter(None, ["bayespp", folder])) + "."
    paths = [path for path in FILES if path.is_relative_to(ROOT / folder)]
    assert paths
    for path in paths:
        own = path.relative_to(ROOT / folder).parts[0].removesuffix(".py")
        for name in imports(path):
            if name.startswith(prefix):
                used = name.removeprefix(prefix).split(".")[0]
                assert order.index(used) <= order.index(own), f"{path} imports {name}"


def test_no_files_import_each_other_in_a_circle():
    names = {".".join(path.relative_to(ROOT.parent).with_suffix("").parts): path for path in FILES}
    graph = {
        name: {x.rpartition(".")[0] for x in imports(path)} | set(imports(path))
        for name, path in names.items()
    }
    assert set(names) <= set(graphlib.TopologicalSorter(graph).static_order())


def test_no_two_classes_share_a_name():
    nodes = (node for path in FILES for node in ast.walk(ast.parse(path.read_text())))
    names = [node.name.lstrip("_") for node in nodes if isinstance(node, ast.ClassDef)]
    assert {name for name in names if names.count(name) > 1} == set()


def test_no_engine_sees_a_closed_form():
    assert importers(files_outside("_exact", "models"), "bayespp._exact") == []


def test_only_pymcs_folder_reads_graphs():
    outside = files_outside("_pymc")
    graph_tools = ("internals", "backend", "model.density", "model.expressions")
    assert importers(outside, "pytensor", *(f"bayespp._pymc.{name}" for name in graph_tools)) == []
    for path in files_outside("_pymc", "_core"):
        nodes = ast.walk(ast.parse(path.read_text()))
        used = {node.attr for node in nodes if isinstance(node, ast.Attribute)}
        assert not used & GRAPH_ATTRIBUTES, path


def test_the_internals_of_pymc_are_imported_in_one_file():
    for path in set(FILES) - {ROOT / "_pymc/internals.py"}:
        deep = {name for name in imports(path) if name.startswith(("pymc.", "pytensor."))}
        assert deep <= {"pytensor.tensor"}, path


def test_the_back_end_has_one_entry_point():
    rules = [f"bayespp._pymc.backend.{path.stem}." for path in ROOT.glob("_pymc/backend/*.py")]
    assert importers([path for path in FILES if path.parent.name != "backend"], *rules) == []


def test_what_is_imported_is_declared():
    project = tomllib.loads((ROOT.parent / "pyproject.toml").read_text())["project"]
    declared = {re.split(r"[^\w-]", line)[0].replace("-", "_") for line in project["dependencies"]}
    used = {name.split(".")[0] for path in FILES for name in imports(path)}
    assert used - declared - sys.stdlib_module_names == {"bayespp", "distributed"}  # an extra


@pytest.mark.parametrize("folder", ["_numerics", "_exact"])
def test_the_mathematics_knows_nothing_of_pymc(folder):
    used = {name.split(".")[0] for path in (ROOT / folder).rglob("*.py") for name in imports(path)}
    assert not used & {"pymc", "pytensor"}


@pytest.mark.parametrize("package", [bp, bp.models, bp.plots])
def test_no_module_shadows_a_public_function(package):
    functions = {name for name in package.__all__ if name not in ("models", "plots")}
    assert not functions & {path.stem for path in Path(package.__file__).parent.iterdir()}


def test_a_closed_form_answer_does_not_import_pymc(tmp_path):
    data = tmp_path / "data.csv"
    data.write_text("x,y\n1,2.1\n2,3.9\n3,6.2\n4,7.8\n5,10.1\n")
    program = (
        "import sys; from bayespp._cli.commands import main\n"
        f"assert main(['select', {str(data)!r}, '--x', 'x', '--y', 'y']) == 0\n"
        "assert not {'pymc', 'pytensor', 'matplotlib'} & set(sys.modules)"
    )
    assert subprocess.run([sys.executable, "-c", program], capture_output=True).returncode == 0
