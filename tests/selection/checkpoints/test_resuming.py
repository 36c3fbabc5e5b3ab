import json
import os
import shutil
import signal
import subprocess
import sys
import time
from pathlib import Path
from unittest import mock

import numpy as np
import pymc as pm
import pytensor.tensor as pt
import pytest
from catalogue import X
from catalogue import Y as CURVED
from helpers import Y, assert_right, mean_evidence, mean_model, wave
from pytensor.compile.ops import wrap_py

import bayespp as bp
from bayespp._inference.engines import graph_of
from bayespp._pymc.model.fingerprint import fingerprint

pytestmark = pytest.mark.slow

NO_SAMPLING = ("bayespp._pymc.engine.solve.first_to_pass", mock.Mock(side_effect=AssertionError))


def models(sd=2.0, y=Y):
    return {"narrow": mean_model(0.3, y), "wide": mean_model(sd, y)}


def records(folder):
    return len(list(folder.glob("*.nc")))


@pytest.mark.parametrize(
    "settings", [{}, {"by": "cv", "method": "smc"}, {"by": "mdl"}, {"method": "laplace"}]
)
def test_a_second_run_computes_nothing_and_has_the_same_answer(tmp_path, settings):
    first = bp.compare(models(), checkpoint=tmp_path, **settings)
    with (
        mock.patch("bayespp._core.results.result.secrets.randbits", return_value=7),
        mock.patch(*NO_SAMPLING),
    ):
        again = bp.compare(models(), checkpoint=tmp_path, **settings)
    plain = bp.compare(models(), random_seed=first._seed, **settings)
    assert first.to_dict() == again.to_dict() == plain.to_dict()
    assert again.predict().to_dict() == plain.predict().to_dict()
    assert {path.suffix for path in tmp_path.iterdir()} == {".json", ".nc"}
    assert all(
        json.loads(p.read_text())["bayespp_checkpoint"] == 1 for p in tmp_path.glob("*.json")
    )


def test_the_modes_of_a_scan_are_kept(tmp_path):
    first, again = (bp.compare([wave()[0]], checkpoint=tmp_path).scores[0] for _ in range(2))
    assert first.modes
    assert (again.to_dict(), str(again)) == (first.to_dict(), str(first))
    assert records(tmp_path) == 1


def test_what_has_changed_is_computed_again(tmp_path):
    bp.compare(models(), checkpoint=tmp_path)
    changes = [
        (models(sd=2.000001), {}, 1),
        (models(y=Y + 1e-9), {}, 2),
        (models(), {"tolerance": 0.03}, 2),
        (models(), {"options": {"particles": 400}}, 2),
        (models(), {"random_seed": 5}, 2),
    ]
    for own, settings, count in changes:
        before = records(tmp_path)
        bp.compare(own, checkpoint=tmp_path, **settings)
        assert records(tmp_path) == before + count, settings
    with mock.patch("bayespp._selection.checkpoints.resuming._software", return_value="newer"):
        bp.compare(models(), checkpoint=tmp_path)
    assert records(tmp_path) == 13


def test_a_fingerprint_sees_far_bounds_and_black_boxes():
    def bounded(limit):
        with pm.Model() as model:
            mu = pm.Normal("mu")
            pm.Normal("y", pt.switch(mu < limit, mu, 0), observed=Y)
        return model

    def boxed(limit):
        box = wrap_py([pt.dscalar], [pt.dscalar])(lambda mu: np.array(min(mu, limit), float))
        with pm.Model() as model:
            pm.Normal("y", box(pm.Normal("mu")), observed=Y)
        return model

    for build in (bounded, boxed):
        first, same, other = (fingerprint(graph_of(build(x))) for x in (100.0, 100.0, 200.0))
        assert first == same != other


def test_a_damaged_record_is_made_again(tmp_path, caplog):
    first = bp.compare(models(), checkpoint=tmp_path)
    next(tmp_path.glob("*.nc")).write_bytes(b"cut short")
    assert bp.compare(models(), checkpoint=tmp_path).to_dict() == first.to_dict()
    assert "cannot be read" in caplog.text
    with pytest.raises(bp.ModelError, match="Cannot keep"):
        bp.compare(models(), checkpoint=next(tmp_path.glob("*.nc")))


def test_the_other_sweeps_resume(tmp_path):
    for run in (
        lambda: bp.select_polynomial(X, CURVED, 2, method="smc", checkpoint=tmp_path),
        lambda: bp.prior_sensitivity(mean_model, [1, 1.2, 1.5], mean_model(9), checkpoint=tmp_path),
        lambda: bp.select_terms(
            "y ~ x", {"x": X, "y": CURVED > 0}, likelihood="bernoulli", checkpoint=tmp_path
        ),
    ):
        first = run()
        with mock.patch(*NO_SAMPLING):
            assert run().to_dict() == first.to_dict()


def is_running(pid):
    path = Path(f"/proc/{pid}/stat")
    return path.exists() and path.read_text().rpartition(")")[2].split()[0] != "Z"


def wait_until(condition):
    deadline = time.monotonic() + 120
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.05)


@pytest.mark.skipif(sys.platform != "linux", reason="it reads /proc")
def test_a_killed_command_takes_its_workers_along_and_resumes(tmp_path):
    rows = "".join(f"{x},{y}\n" for x, y in zip(X, CURVED, strict=True))
    (tmp_path / "data.csv").write_text("x,y\n" + rows)
    words = "select data.csv --x x --y y --max-degree 3 --method smc --checkpoint kept --json"
    command, kept = [sys.executable, "-m", "bayespp", *words.split()], tmp_path / "kept"
    with subprocess.Popen([*command, "--jobs=2"], cwd=tmp_path, stderr=subprocess.DEVNULL) as first:
        wait_until(lambda: len(list(kept.glob("[0-9a-f]" * 8 + "*.json"))))
        tasks = Path(f"/proc/{first.pid}/task").glob("*/children")
        workers = [pid for path in tasks for pid in path.read_text().split()]
        os.kill(first.pid, signal.SIGTERM)
    assert len(workers) >= 2
    wait_until(lambda: not any(map(is_running, workers)))
    done = {path: path.stat().st_mtime_ns for path in kept.glob("*.json")}
    resumed = json.loads(subprocess.run(command, cwd=tmp_path, capture_output=True).stdout)
    assert (records(kept), done) == (4, {path: path.stat().st_mtime_ns for path in done})
    seed = json.loads((kept / "bayespp-seed.json").read_text())["seed"]
    plain = bp.select_polynomial(X, CURVED, 3, method="smc", random_seed=seed)
    assert resumed["models"] == plain.to_dict()["models"]


def test_a_folder_of_format_1_is_used_and_kept(tmp_path):
    """Commit 2daa59c wrote it, in this same call."""
    folder = shutil.copytree(Path(__file__).with_name("format_1"), tmp_path / "runs")
    before = {path: path.read_bytes() for path in folder.iterdir()}
    models = {sd: mean_model(sd) for sd in (1, 3)}
    ranking = bp.compare(models, checkpoint=folder, options={"particles": 100})
    for sd, score in ranking.scores.items():
        assert_right(score, mean_evidence(sd))
    assert ranking._seed == json.loads(before[folder / "bayespp-seed.json"])["seed"]
    assert {path: path.read_bytes() for path in before} == before
