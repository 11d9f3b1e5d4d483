"""CBAM (Woo et al. 2018), and the two paths of it in Ishihara et al. 2021."""

from collections.abc import Sequence
from typing import Literal

import flax.linen as nn
import jax.numpy as jnp
from jax import Array
from jax.ad_checkpoint import checkpoint_name

from jaxdrive.core.conventions import SPATIAL_MASK
from jaxdrive.models.activations import Named
from jaxdrive.models.masks import Maskable, maskable
from jaxdrive.models.parts import FeatureMap, Parts, global_max, global_mean, largest

# "channel" is SENet's gate. "cbam-logits" is the authors' code, which scales by the spatial
# gate's logits and uses their sigmoid only for display.
AttentionKind = Literal["cbam", "cbam-logits", "channel", "spatial", "none"]

REDUCTION = 16
ATTENDED = "attended"  # a named activation: what a head is given


class Attention(nn.Module):
    """A gate over the channels, and then one over the positions."""

    kind: AttentionKind
    kernel: int
    parts: Parts

    @nn.compact
    def __call__(self, x: FeatureMap) -> FeatureMap:
        parts, channels = self.parts, x.shape[-1]
        if self.kind != "spatial":
            pools = [global_mean] if self.kind == "channel" else [global_mean, global_max]
            pooled = jnp.stack([pool(x) for pool in pools])
            squeezed = nn.relu(parts.dense(max(channels // REDUCTION, 1))(pooled))
            gate = Maskable(name="channel_gate")(nn.sigmoid(parts.dense(channels)(squeezed).sum(0)))
            x = x * Named(name="channel_mask")(gate)[..., None, None, :]
        if self.kind != "channel":
            logits = parts.conv(1, self.kernel)(jnp.stack([largest(x, -1), x.mean(-1)], -1))
            is_gated = self.kind != "cbam-logits"
            gate = Maskable(name="spatial_gate")(nn.sigmoid(logits) if is_gated else logits)
            shown = Named(name=SPATIAL_MASK)((gate if is_gated else nn.sigmoid(gate))[..., 0])
            x = x * (shown[..., None] if is_gated else checkpoint_name(gate, SPATIAL_MASK))
        return x


class AttentionPath(nn.Module):
    """Attends to each stage that it is given, carrying the sum down to the last one's size.

    Over every stage it is the paper's type 1, and over the last alone its type 2.
    """

    kind: AttentionKind
    first_stage: int  # from 1
    parts: Parts

    @nn.compact
    def __call__(self, stages: Sequence[Array]) -> FeatureMap:
        if self.kind == "none":
            return stages[-1]
        parts, carried = self.parts, jnp.zeros((), stages[0].dtype)
        for stage, x in enumerate(stages[self.first_stage - 1 :], self.first_stage):
            attention = Attention(self.kind, 7 if stage <= 2 else 3, parts, name=f"stage{stage}")
            x = attention(x) + x + carried
            if stage < len(stages):
                x = _mean_plus_max_pool(parts.conv(2 * x.shape[-1], 3)(x))
            carried = parts.norm_relu(x)
        return Named(name=ATTENDED)(maskable(self, carried))


def _mean_plus_max_pool(x: FeatureMap) -> FeatureMap:
    *batch, height, width, channels = x.shape
    cells = x.reshape(*batch, height // 2, 2, width // 2, 2, channels)
    return cells.mean((-4, -2)) + nn.max_pool(x, (2, 2), (2, 2))
