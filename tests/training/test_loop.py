"""The loop and its checkpoints, around a step that only counts."""

import numpy as np
import pytest

from jaxdrive import InputError
from jaxdrive.core.batch import Batch
from jaxdrive.training import loop
from jaxdrive.training.checkpoints import Checkpoints
from jaxdrive.training.step import TrainState

INITIAL = TrainState(
    np.int32(0), np.zeros(2, np.uint32), {"w": np.zeros(1)}, {}, {"m": np.zeros(1)}, {"steer": 1.0}
)
BATCH = Batch(*[np.zeros(4)] * len(Batch._fields))


def fit(checkpoints, validation_errors, *, breaks_at=None):
    """Three steps an epoch. Step `breaks_at` makes the weight NaN, and so every later loss."""

    def step(state):
        number, weight = state.step + 1, state.params["w"]
        updated = weight + (np.nan if number == breaks_at else 1)
        tallies = {"steer": (weight[0], 1.0), "gradient_norm": (0.0, 1.0)}
        return state._replace(step=number, params={"w": updated}), tallies

    def validate(state):
        return {"steer": validation_errors[state.step // 3 - 1] + 0 * float(state.params["w"][0])}

    state = checkpoints.latest(INITIAL)
    batches = [BATCH] * (3 * len(validation_errors) - state.step)
    member = loop.Member(checkpoints)
    yield from loop.fit(
        lambda states, _: list(map(step, states)),
        {member: state},
        batches,
        steps_per_epoch=3,
        validate=validate,
    )
    if member.failure:
        raise member.failure


@pytest.mark.parametrize("saving_share", [0, np.inf], ids=["slow saves", "quick saves"])
@pytest.mark.parametrize("name", ["plain", "lap [1] é #%*?"])
def test_the_latest_and_the_best_are_kept(tmp_path, name, saving_share, monkeypatch):
    monkeypatch.setattr(loop, "SAVING_SHARE", saving_share)
    checkpoints = Checkpoints(tmp_path / name)
    list(fit(checkpoints, [0.5, 0.2, 0.3, 0.4]))
    assert {it.name for it in (tmp_path / name).iterdir()} == {"6", "12"}
    assert checkpoints.history().best.epoch == 2
    assert checkpoints.variables(6)["params"]["w"] == 6


def test_stopping_within_an_epoch_loses_nothing_of_its_curve(tmp_path, monkeypatch):
    monkeypatch.setattr(loop, "SECONDS_BETWEEN_SAVES", 0)
    checkpoints = Checkpoints(tmp_path)
    interrupted = fit(checkpoints, [0.5, 0.2])
    for _ in range(5):
        next(interrupted)
    assert checkpoints.latest_step == 4
    list(fit(checkpoints, [0.5, 0.2]))
    history = checkpoints.history()
    assert [it.train_rmse**2 for it in history.epochs] == pytest.approx([1, 4])
    assert history.frames == 24


@pytest.mark.parametrize(
    ("breaks_at", "cause", "kept"),
    [(1, "steer loss is nan", 0), (4, "steer loss is nan", 3), (6, "validation error is nan", 5)],
)
def test_nan_stops_training_and_keeps_the_last_good_state(
    tmp_path, monkeypatch, breaks_at, cause, kept
):
    monkeypatch.setattr(loop, "SECONDS_BETWEEN_SAVES", 0)
    monkeypatch.setattr(loop, "SAVING_SHARE", np.inf)
    checkpoints = Checkpoints(tmp_path)
    with pytest.raises(loop.DivergedError, match=f"{cause}.*after step {kept} is kept"):
        list(fit(checkpoints, [0.5, 0.2, 0.1], breaks_at=breaks_at))
    assert checkpoints.latest(INITIAL).params["w"] == kept


def test_a_damaged_checkpoint_is_named(tmp_path):
    checkpoints = Checkpoints(tmp_path)
    list(fit(checkpoints, [0.5]))
    for path in (tmp_path / "3" / "variables").rglob("*"):
        if path.is_file():
            path.write_bytes(path.read_bytes()[:10])
    with pytest.raises(InputError, match="3 cannot be read"):
        checkpoints.variables(3)
