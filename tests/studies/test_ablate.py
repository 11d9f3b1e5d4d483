import csv
import dataclasses
import json
import shutil
import signal
import subprocess
import sys
from unittest import mock

import jax
import numpy as np
import pytest

import jaxdrive
from jaxdrive import InputError
from jaxdrive.cli.main import main
from jaxdrive.data import batches
from jaxdrive.runs.presets import PRESETS
from jaxdrive.runs.run import Run
from jaxdrive.studies import Audited, ClosedLoop, Offline, Study, changing
from jaxdrive.studies.catalogue import STUDIES
from jaxdrive.training.losses import LossWeights
from tests import own_models
from tests.recipes import SMALL

BASE = SMALL.replace(epochs=3)
VARIANTS = {
    "slow": changing(learning_rate=1e-5),
    "heavy": changing(loss_weights=LossWeights(steer=3.0)),
    "unflipped": changing(flip=0.0),
}
STUDY = Study(BASE, VARIANTS, seeds=2)
TABLES = ("cells.csv", "results.csv", "results.md", "results.tex")

# Dies by SIGKILL just as a function is called for the nth time.
WORKER = """
import itertools, os, pkgutil, signal, sys
import jaxdrive
from jaxdrive.training import loop
from tests.studies.test_ablate import STUDY

loop.SAVING_SHARE = float("inf")
source, out, at_once, owner, name, nth = sys.argv[1:]
owner, calls = pkgutil.resolve_name(owner), itertools.count(1)
original = getattr(owner, name)

def fatal(*args, **kwargs):
    if next(calls) == int(nth):
        os.kill(os.getpid(), signal.SIGKILL)
    return original(*args, **kwargs)

setattr(owner, name, fatal)
print(jaxdrive.ablate(STUDY, source, out=out, at_once=int(at_once)).failed)
"""


@pytest.fixture(scope="module")
def compiled():
    """The names of the programs that JAX compiles, from now on."""
    names = []

    def note(event, _, fun_name=None, **__):
        if event.endswith("backend_compile_duration"):
            names.append(fun_name)

    jax.monitoring.register_event_duration_secs_listener(note)
    yield names
    jax.monitoring.unregister_event_duration_listener(note)


@pytest.fixture(scope="module")
def finished(recording, tmp_path_factory, compiled):
    with mock.patch.object(batches, "for_training", wraps=batches.for_training) as passes:
        result = jaxdrive.ablate(STUDY, recording, out=tmp_path_factory.mktemp("study"))
    return result, list(compiled), passes.call_count


@pytest.fixture
def folder(finished, tmp_path):
    return shutil.copytree(finished[0].folder, tmp_path / "study")


def last_params(folder):
    checkpoints = Run.open(folder).checkpoints
    return checkpoints.variables(checkpoints.latest_step)["params"]


def test_variants_that_differ_in_arrays_compile_once_and_share_a_pass(finished):
    result, names, passes = finished
    assert (result.cells, result.failed, result.cost.programs) == (8, 0, 2)
    assert names.count("jit(step)") == names.count("jit(init)") == passes == 2
    assert result.cost.frames == 8 * 3 * 128


def test_a_cell_is_the_run_that_train_makes_and_evaluate_scores(finished, recording, tmp_path):
    result = finished[0]
    alone = VARIANTS["slow"](BASE).replace(seed=1, order_seed=0)
    jaxdrive.train(recording, tmp_path, alone)
    expected = last_params(tmp_path)
    jax.tree.map(np.testing.assert_array_equal, last_params(result.runs["slow"][1]), expected)

    rows = csv.DictReader((result.folder / "cells.csv").read_text().splitlines())
    rmse = {(it["variant"], int(it["seed"])): float(it["steer.rmse"]) for it in rows}
    assert rmse["slow", 1] == jaxdrive.evaluate(result.runs["slow"][1]).steer.rmse
    assert len(set(rmse.values())) == 8
    difference = np.mean([rmse["slow", it] - rmse["base", it] for it in (0, 1)])
    assert result.metrics["steer.rmse"]["slow"].difference.value == pytest.approx(difference)


def test_killed_twice_and_finished_by_two_processes(finished, recording, tmp_path, request):
    def start(at_once, *moment):
        command = [sys.executable, "-c", WORKER, recording, tmp_path, at_once, *moment]
        return subprocess.Popen(command, cwd=request.config.rootpath, stdout=subprocess.PIPE)

    # Between the saves of two members of one cohort, and then between two cells' measures.
    for moment in [
        ("6", "jaxdrive.training.loop:Member", "save", "10"),
        ("3", "jaxdrive.studies.cells:Cell", "store", "2"),
    ]:
        with start(*moment) as killed:
            assert killed.wait() == -signal.SIGKILL
    never = "os", "abort", "1"
    with start("1", *never) as first, start("2", *never) as second:
        assert first.stdout.read() == second.stdout.read() == b"0\n"
    for name in TABLES:
        assert (tmp_path / name).read_text() == (finished[0].folder / name).read_text()


def test_a_new_seed_or_variant_redoes_nothing_and_a_failure_stops_nothing(folder, recording):
    def files():
        return {it: it.stat().st_mtime_ns for it in folder.glob("*/seed-[01]/checkpoints/*")}

    before = files()
    variants = {
        "slow": VARIANTS["slow"],
        "diverges": changing(learning_rate=1e30),
        "misspelt": changing(rate=1),
        "crashes": lambda recipe: 1 / 0,
    }
    result = jaxdrive.ablate(Study(BASE, variants, seeds=3), recording, out=folder)
    assert files().items() >= before.items()
    assert (result.cells, result.failed, result.cost.cells) == (15, 9, 2 + 3)
    assert {name: list(it) for name, it in result.runs.items()} == {
        "base": [0, 1, 2],
        "slow": [0, 1, 2],
    }
    for cause in ("Training stopped", "no setting rate", "ZeroDivisionError"):
        assert cause in (folder / "results.md").read_text()


def test_a_damaged_cell_or_an_unfit_measure_costs_nothing_else(folder, recording):
    for seed in (0, 1):
        shutil.rmtree(folder / "base" / f"seed-{seed}" / "measures")
    for path in folder.glob("base/seed-1/checkpoints/*/_CHECKPOINT_METADATA"):
        path.write_text("{")
    study = Study(BASE, seeds=2, measures=[Audited(["attention"]), Offline()])
    result = jaxdrive.ablate(study, recording, out=folder)
    assert list(result.runs["base"]) == [0]
    assert "no spatial attention mask" in result.failures[0].reason + result.failures[1].reason
    assert result.metrics["steer.rmse"]["base"].seeds == 1


def test_cells_of_a_users_model_are_refused_once_its_code_changes(recording, tmp_path, monkeypatch):
    options = {"model": "tests.own_models:convnet", "epochs": 1, "out": tmp_path}
    assert jaxdrive.ablate(Study(BASE, seeds=1), recording, **options).failed == 0
    monkeypatch.setattr(own_models, "convnet", lambda: own_models.Convnet(gain=5))
    with pytest.raises(InputError, match="computes something else"):
        jaxdrive.ablate(Study(BASE, seeds=2), recording, **options)


def test_other_settings_under_an_old_name_are_refused(folder, recording, tmp_path):
    edited = dataclasses.replace(STUDY, variants={"slow": changing(learning_rate=2e-5)})
    with pytest.raises(InputError, match=r"slow/seed-0 was trained with other settings.*2e-05"):
        jaxdrive.ablate(edited, recording, out=folder)
    with pytest.raises(InputError, match="new or empty"):
        jaxdrive.ablate(STUDY, recording, out=tmp_path)


def test_a_file_on_the_command_line_and_names_that_stay_text(tmp_path, capsys, show):
    name = r"=<img src=x>|../50%_\x [$a$]"
    (tmp_path / "mine.py").write_text(
        "from jaxdrive.studies import Study, changing\n"
        f"study = Study(variants={{{name!r}: changing(learning_rate=0.01)}}, source='stripes')"
    )
    out = tmp_path / "out"
    command = ["ablate", f"{tmp_path}/mine.py", f"--out={out}", "--seeds=2", "--epochs=5", "--json"]
    assert main([*command, "--dry-run"]) == 0
    cost = json.loads(capsys.readouterr().out)["cost"]
    assert (cost["frames"], out.exists()) == (4 * 5 * 150, False)
    assert cost["training_seconds"] > 0

    assert main(command) == 0
    result = json.loads(capsys.readouterr().out)
    assert (result["cells"], result["failed"]) == (4, 0)
    assert {it.name for it in tmp_path.iterdir()} == {"mine.py", "out"}
    rows = list(csv.DictReader((out / "results.csv").read_text().splitlines()))
    assert rows[1]["variant"] == f"'{name}"
    assert r"| =\<img src=x\>\|../50%\_\\x \[\$a\$\] | 2 |" in (out / "results.md").read_text()
    assert r"../50\%\_\textbackslash{}x {[}\$a\$] & 2 &" in (out / "results.tex").read_text()
    page = show(out / "study.html")
    assert page.locator("tbody th").nth(1).inner_text() == name
    widths = page.eval_on_selector_all("img", "all => all.map(it => it.naturalWidth)")
    assert len(widths) == 1 + 2 * 5
    assert all(widths)


def test_driving_and_audits_are_measured_as_their_commands_do(folder, recording):
    driving = ClosedLoop("track", routes=1, conditions=["training"])
    study = Study(BASE, seeds=1, measures=[Offline(), driving, Audited(["gradient"], limit=8)])
    result = jaxdrive.ablate(study, recording, out=folder)
    assert (result.cost.frames, result.cost.episodes) == (0, 1)
    card = jaxdrive.benchmark(result.runs["base"][0], **vars(driving))
    assert card.driven == 0
    assert result.metrics["track.autonomy"]["base"].mean.value == card.autonomy
    (stored,) = result.runs["base"][0].glob("findings/audit-*/finding.json")
    gain = json.loads(stored.read_text())["methods"]["gradient"]["gain"]
    assert result.metrics["audit.gradient.gain"]["base"].mean.value == gain


def test_the_built_in_variants_change_the_small_network_and_the_papers_are_its_presets():
    base = PRESETS["mta-small"]
    for study in STUDIES.values():
        recipes = {base, *(variant(base).checked() for variant in study.variants.values())}
        assert len(recipes) == 1 + len(study.variants)
    for name, variant in STUDIES["paper"].variants.items():
        assert variant(base) == PRESETS[f"{name}-small"]
    assert sum(it.episodes for it in STUDIES["paper"].measures) == 96


@pytest.mark.parametrize(
    ("study", "options", "cause"),
    [
        ("atention", {}, "no study atention"),
        ("seeds", {"seeds": 0}, "0 seeds"),
        ("seeds", {"seeds": [1, 1]}, "repeat"),
        ("seeds", {"seed": 1}, "--seeds"),
        ("attention", {}, "no setting attention"),
    ],
)
def test_a_mistake_leaves_no_folder(tmp_path, study, options, cause):
    with pytest.raises(InputError, match=cause):
        jaxdrive.ablate(study, "stripes", out=tmp_path / "out", **options)
    assert not (tmp_path / "out").exists()
