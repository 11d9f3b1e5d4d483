import jax
import numpy as np
import pytest

from jaxdrive import InputError
from jaxdrive.core.batch import Observation
from jaxdrive.models import pilotnet
from jaxdrive.models.imported import ImportedModel
from jaxdrive.models.masks import choose, masked, masks_of, parts_of
from jaxdrive.models.multitask import MultiTaskModel, Network
from jaxdrive.models.steering import SteeringModel
from tests.networks import random_image, random_variables
from tests.own_models import Convnet


class Trial:
    """A model with random weights, and one compiled function for all of its masks."""

    def __init__(self, model, size):
        self.frame = Observation(random_image((*size, 3)), np.array(5, "f"), np.array(2, "i"))
        self.variables = random_variables(model, self.frame)
        self.parts = parts_of(model, self.variables, self.frame)
        self.apply = jax.jit(model.apply)

    def steer(self, *names, **inputs):
        masks = masks_of(self.parts, choose(self.parts, names))
        variables = masked(self.variables, self.parts, masks)
        return float(self.apply(variables, self.frame._replace(**inputs))["steer"])

    def steer_with_zeros(self, path, place):
        variables = jax.tree.map(np.array, self.variables)
        weights = variables["params"]
        for name in path.split("/"):
            weights = weights[name]
        weights[place] = 0
        return float(self.apply(variables, self.frame)["steer"])


@pytest.fixture(scope="module")
def pilot():
    return Trial(SteeringModel(pilotnet.STANDARDISED), (66, 200))


@pytest.fixture(scope="module")
def multitask():
    network = Network(("control",), base_width=8, blocks=(1, 1, 1, 1))
    return Trial(MultiTaskModel(network), (32, 64))


def test_a_mask_of_ones_changes_nothing(pilot, multitask):
    for trial in (pilot, multitask):
        plain = trial.apply(trial.variables, trial.frame)["steer"]
        assert trial.steer() == pytest.approx(float(plain), rel=1e-6)


def test_knocking_out_a_channel_is_zeroing_its_outgoing_weights(pilot):
    assert sum(it.channels for name, it in pilot.parts.items() if "conv" in name) == 236
    outgoing = {
        "conv1": ("Conv_1", np.s_[:, :, 0:24:2]),
        "conv4": ("Conv_4", np.s_[:, :, 0:24:2]),
        "conv5": ("Dense_0", np.isin(np.arange(1152) % 64, range(0, 24, 2))),
        "dense1": ("Dense_1", np.s_[0:24:2]),
    }
    for part, (layer, place) in outgoing.items():
        expected = pilot.steer_with_zeros(f"network/{layer}/kernel", place)
        assert pilot.steer(*(f"{part}:{it}" for it in range(0, 24, 2))) == pytest.approx(
            expected, 1e-5
        )
        assert expected != pytest.approx(pilot.steer(), 1e-3)


def test_inputs_branches_and_gates(multitask):
    steer, frame = multitask.steer, multitask.frame
    same = {
        "image": steer(image=0 * frame.image),
        "speedometer": steer(speed=0 * frame.speed),
        "command": steer(command=0 * frame.command),
        "right_branch": 0,
        "encoder/layer2.0": multitask.steer_with_zeros("encoder/layer2.0/conv2/kernel", ...),
        # Either gate, when shut, leaves only the path around both.
        "control_attention/stage4/spatial_gate": steer("control_attention/stage4/channel_gate"),
    }
    for part, expected in same.items():
        assert steer(part) == pytest.approx(expected, abs=1e-6), part
        assert abs(expected - steer()) > 1e-5, part
    assert steer("left_branch") == steer()


def test_a_users_convolutions_and_dense_layers_are_parts():
    trial = Trial(ImportedModel(Convnet()), (16, 24))
    assert list(trial.parts) == ["image", "Conv_0", "Conv_1", "Dense_0"]
    assert trial.steer("Dense_0") == 0
    assert trial.steer("Conv_0:2") != trial.steer()


@pytest.mark.parametrize(
    ("name", "cause"),
    [("conv6", "Choose from image, conv1"), ("conv1:24", "0 to 23"), ("conv1:", "0 to")],
)
def test_an_unknown_part_is_refused(pilot, name, cause):
    with pytest.raises(InputError, match=cause):
        choose(pilot.parts, [name])
