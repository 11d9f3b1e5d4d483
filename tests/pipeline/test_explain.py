import dataclasses

import jax
import numpy as np
import pytest

import jaxdrive
from jaxdrive import InputError
from jaxdrive.runs.run import Run, Weights
from tests import oracle, recordings


@pytest.fixture
def zero_weights(trained, monkeypatch):
    """Call it, and every run has other weights from then on."""
    best = Run.open(trained).best_weights()
    zeros = Weights(jax.tree.map(np.zeros_like, best.variables), best.epoch)
    return lambda: monkeypatch.setattr(Run, "best_weights", lambda _: zeros)


@pytest.mark.parametrize("method", ["vbp", "vbp-transposed"])
def test_each_frame_id_opens_that_frames_raw_map(run, recording, method):
    assert jaxdrive.explain(run, recording, method=method).frames == 200
    opened, maps = Run.open(run), jaxdrive.open_maps(run, method)
    variables = {"params": opened.best_weights().variables["params"]["network"]}
    paths = recordings.centre_images(recording)
    assert list(maps) == [path.stem for path in paths]
    for path in paths[::-13]:
        image = opened.view(path.read_bytes()) / 255
        expected = oracle.visual_backprop(opened.recipe.layers, variables, image)
        assert oracle.relative_error(maps[path.stem], expected) < 2**-11  # half precision


def test_the_store_needs_only_numpy_and_takes_stamps_as_integers(run, tmp_path):
    source = recordings.challenge2(tmp_path / "source")
    explanation = jaxdrive.explain(run, source, limit=3, out=tmp_path / "maps")
    assert "another camera" in explanation.warnings[0]
    folder = explanation.maps
    ids, records = np.load(folder / "frame_ids.npy"), np.load(folder / "maps.npy")
    assert ids.tolist() == [str(recordings.START + i * recordings.PERIOD) for i in range(3)]
    raw = records["values"][2] * records["scale"][2]
    np.testing.assert_allclose(jaxdrive.open_maps(folder)[int(ids[2])], raw, 1e-6)
    assert ids[2].encode() in jaxdrive.open_maps(folder)


def test_without_a_source_it_explains_the_held_out_frames_once(run):
    first = jaxdrive.explain(run)
    assert (first.frames, first.computed) == (40, 40)
    assert jaxdrive.explain(run) == dataclasses.replace(first, computed=0)


@pytest.mark.parametrize("kept", [0, 0.0005, 0.53, 1])
def test_a_store_cut_off_anywhere_resumes_to_the_same_bytes(run, kept):
    folder = jaxdrive.explain(run).maps
    whole = (folder / "maps.npy").read_bytes()
    (folder / "maps.npy").unlink()
    (folder / "maps.unfinished").write_bytes(whole[: int(kept * len(whole))])
    with pytest.raises(InputError, match="unfinished"):
        jaxdrive.open_maps(folder)
    assert jaxdrive.explain(run).computed == 40 - int(40 * kept)
    assert (folder / "maps.npy").read_bytes() == whole


def test_a_blank_mask_is_stored_as_zeros(run, zero_weights):
    zero_weights()
    maps = jaxdrive.open_maps(jaxdrive.explain(run).maps)
    np.testing.assert_array_equal(list(maps.values()), np.zeros((40, 16, 40)))


def test_maps_of_other_weights_are_neither_current_nor_overwritten(run, zero_weights):
    folder = jaxdrive.explain(run).maps
    zero_weights()
    with pytest.raises(InputError, match="current weights"):
        jaxdrive.open_maps(run)
    with pytest.raises(InputError, match=r"other maps \(weights\)"):
        jaxdrive.explain(run, out=folder)
    assert all(raw.any() for raw in jaxdrive.open_maps(folder).values())
