"""PilotNet (Bojarski et al. 2016) as layer lists, for 66x200 images."""

from jaxdrive.models.layers import (
    Activation,
    BatchNorm,
    Conv,
    Dense,
    Dropout,
    Flatten,
    Layer,
    Logarithm,
    Rescale,
    Standardise,
    ToYuv,
)

HEIGHT, WIDTH = 66, 200


def _pilotnet(
    *normalisation: Layer, zero_mean: bool = False, gain: float = 1.0, dropout: float = 0.0
) -> tuple[Layer, ...]:
    layers = [*normalisation, Conv(24, 5, 2, zero_mean=zero_mean, gain=gain), Activation()]
    for features, kernel, stride in [(36, 5, 2), (48, 5, 2), (64, 3, 1), (64, 3, 1)]:
        layers += [Conv(features, kernel, stride, gain=gain), Activation()]
    layers.append(Flatten())
    for features in [100, 50, 10]:
        layers += [Dense(features), Activation(), *([Dropout(dropout)] if dropout else [])]
    return (*layers, Dense(1, gain=0.1))


# The paper's: YUV with a fixed normalisation.
NVIDIA = _pilotnet(ToYuv(), Rescale(2.0, offset=(-1.0, 0.0, 0.0)))

# The same 252,219 parameters, made to ignore exposure and shade. With smaller initial weights,
# what is learnt outweighs them sooner, in the steering and in the maps.
STANDARDISED = _pilotnet(Logarithm(floor=0.04), ToYuv(), Standardise(), zero_mean=True, gain=0.6)

# From the 2018 article that applied VisualBackProp to Udacity's data; see docs/models.md.
ARTICLE = _pilotnet(BatchNorm(), dropout=0.1)
