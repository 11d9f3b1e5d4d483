"""The multi-task network in float64 NumPy, in inference. It shares no code with jaxdrive.

`w` is one module's parameters and statistics, merged.
"""

import jax
import numpy as np
from flax.traverse_util import flatten_dict, unflatten_dict

from tests.oracle import Windows


def merged(variables):
    flat = {path[1:]: np.asarray(it, np.float64) for path, it in flatten_dict(variables).items()}
    return unflatten_dict(flat)


def relu(x):
    return np.maximum(x, 0)


def sigmoid(x):
    return 1 / (1 + np.exp(-x))


def norm(x, w, epsilon=1e-3):
    return (x - w["mean"]) / np.sqrt(w["var"] + epsilon) * w.get("scale", 1) + w["bias"]


def dense(x, w):
    return x @ w["kernel"] + w["bias"]


def conv(x, w, stride=1, padding=None, path=None):
    size = len(w["kernel"])
    windows = Windows(x.shape, size, stride, padding or size // 2)
    if path is not None:
        path.append(windows)
    return windows.gather(x, lambda patch: np.tensordot(patch, w["kernel"], 3)) + w.get("bias", 0)


def doubling_conv(x, w):
    """Each pixel stamps the 4x4 kernel, two pixels apart; the rim is cut off."""
    height, width, _ = x.shape
    canvas = np.zeros((2 * height + 2, 2 * width + 2, w["bias"].size))
    for row, column in np.ndindex(height, width):
        canvas[2 * row : 2 * row + 4, 2 * column : 2 * column + 4] += w["kernel"] @ x[row, column]
    return canvas[1:-1, 1:-1] + w["bias"]


def pool(x, reduce, size, padding):
    return Windows(x.shape, size, 2, padding).gather(x, lambda patch: reduce(patch, (0, 1)))


def encoder(image, w, blocks):
    """The pre-activation stages, and the windows and activations for VisualBackProp."""
    path, stages = [], []

    def activate(x, name, w):
        x = relu(norm(x, w[name], 2e-5))
        path.append(x.mean(-1))
        return x

    x = activate(conv(norm(image, w["input_bn"], 2e-5), w["conv1"], 2, path=path), "bn1", w)
    path.append(Windows(x.shape, 3, 2, 1))
    x = pool(x, np.max, 3, 1)
    for stage, count in enumerate(blocks, 1):
        for number in range(count):
            block, stride = w[f"layer{stage}.{number}"], 2 if stage > 1 and not number else 1
            active = activate(x, "bn1", block)
            if (stage, number) == (1, 0):
                path.pop()  # No convolution lies between this and the stem's activation.
            y = activate(conv(active, block["conv1"], stride, path=path), "bn2", block)
            y = conv(y, block["conv2"], path=path)
            x = y + (x if number else conv(active, block["shortcut"], stride))
        stages.append(x)
    return [*stages[:-1], activate(x, "last_bn", w)], path


def timm_encoder(image, weights, blocks):
    """From timm's own names and layouts."""

    def layer(x, conv_name, norm_name, stride=1):
        x = conv(x, {"kernel": weights[f"{conv_name}.weight"].transpose(2, 3, 1, 0)}, stride)
        names = {"mean": "running_mean", "var": "running_var", "scale": "weight", "bias": "bias"}
        return norm(x, {ours: weights[f"{norm_name}.{it}"] for ours, it in names.items()}, 1e-5)

    x = (image - np.array([0.485, 0.456, 0.406])) / [0.229, 0.224, 0.225]
    x = pool(relu(layer(x, "conv1", "bn1", 2)), np.max, 3, 1)
    for stage, count in enumerate(blocks, 1):
        for number in range(count):
            at, stride = f"layer{stage}.{number}", 2 if stage > 1 and not number else 1
            y = layer(
                relu(layer(x, f"{at}.conv1", f"{at}.bn1", stride)), f"{at}.conv2", f"{at}.bn2"
            )
            if stride == 2:
                x = layer(x, f"{at}.downsample.0", f"{at}.downsample.1", 2)
            x = relu(x + y)
    return x


def attention(x, w, kind="cbam"):
    def mlp(vector):
        return dense(relu(dense(vector, w["Dense_0"])), w["Dense_1"])

    if kind == "channel":
        return x * sigmoid(mlp(x.mean((0, 1))))
    if kind != "spatial":
        x = x * sigmoid(mlp(x.mean((0, 1))) + mlp(x.max((0, 1))))
    logits = conv(np.dstack([x.max(-1), x.mean(-1)]), w["Conv_0"])
    return x * (logits if kind == "cbam-logits" else sigmoid(logits))


def type_1(stages, w):
    carried = 0
    for i, x in enumerate(stages):
        x = attention(x, w[f"stage{i + 1}"]) + x + carried
        if i < 3:
            x = conv(x, w[f"Conv_{i}"])
            x = pool(x, np.mean, 2, "VALID") + pool(x, np.max, 2, "VALID")
        carried = relu(norm(x, w[f"BatchNorm_{i}"]))
    return carried


def type_2(stages, w):
    return relu(norm(attention(stages[3], w["stage4"]) + stages[3], w["BatchNorm_0"]))


def decoder(x, w, light_blocks):
    norms = (w[f"BatchNorm_{i}"] for i in range(9))
    for i in range(light_blocks):
        x = relu(norm(conv(relu(norm(x, next(norms))), w[f"Conv_{i}"]), next(norms)))
        x = np.kron(x, np.ones((2, 2, 1)))
    for i in range(5 - light_blocks):
        x = relu(norm(doubling_conv(x, w[f"ConvTranspose_{i}"]), next(norms)))
    return x


def hidden(x, w, *numbers, skip=0):
    """Flax numbers a head's output layer first, which `skip` passes over."""
    for i in numbers:
        x = norm(relu(dense(x, w[f"Dense_{i + skip}"])), w[f"BatchNorm_{i}"])
    return x


def controls(x, speed, command, w):
    flatten, driving = w["control_flatten"], w["control"]
    x = relu(norm(conv(x, flatten["Conv_0"], 2, "SAME"), flatten["BatchNorm_0"]))
    x = np.concatenate(
        [x.max((0, 1)) + x.mean((0, 1)), hidden(np.array([speed / 11]), driving, 0, 1)]
    )
    branch = jax.tree.map(lambda it: it[command], driving["branches"])
    x = hidden(hidden(x, driving, 2), branch, 0)
    towers = (jax.tree.map(lambda it, i=i: it[i], branch["towers"]) for i in range(3))
    steer, throttle, brake = (dense(hidden(x, it, 0, 1, skip=1), it["Dense_0"])[0] for it in towers)
    return {"steer": np.tanh(steer), "throttle": sigmoid(throttle), "brake": sigmoid(brake)}


def forward(variables, blocks, image, speed, command):
    w = merged(variables)
    stages, _ = encoder(image, w["encoder"], blocks)
    light = hidden(type_2(stages, w["light_attention"]).mean((0, 1)), w["light"], 0, 1, skip=1)
    classes = decoder(
        type_1(stages, w["segmentation_attention"]), w["segmentation"]["Decoder_0"], 1
    )
    depth = decoder(type_1(stages, w["depth_attention"]), w["depth"]["Decoder_0"], 4)
    depth = norm(conv(depth, w["depth"]["Conv_0"]), w["depth"]["BatchNorm_0"])
    return controls(type_2(stages, w["control_attention"]), speed, command, w) | {
        "light": dense(light, w["light"]["Dense_0"]),
        "segmentation": conv(classes, w["segmentation"]["Conv_0"]),
        "depth": 50 * sigmoid(depth[..., 0]),
    }
