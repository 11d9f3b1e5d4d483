"""Layer lists and VisualBackProp as plain float64 loops. They share no code with jaxdrive."""

import itertools
import math

import numpy as np

from jaxdrive.models import layers as described

_FUNCTIONS = {
    "relu": lambda x: np.maximum(x, 0),
    "leaky_relu": lambda x: np.where(x > 0, x, 0.01 * x),
    "elu": lambda x: np.where(x > 0, x, np.expm1(np.minimum(x, 0))),
    "gelu": lambda x: x / 2 * (1 + np.tanh(math.sqrt(2 / math.pi) * (x + 0.044715 * x**3))),
    "silu": lambda x: x / (1 + np.exp(-x)),
    "tanh": np.tanh,
    "sigmoid": lambda x: 1 / (1 + np.exp(-x)),
}


class Windows:
    """Where a convolution or a pooling layer looks."""

    def __init__(self, shape, kernel, stride, padding):
        self.shape = shape[:2]
        self.kernel, self.stride = np.broadcast_to(kernel, 2), np.broadcast_to(stride, 2)
        self.margins = []
        for size, k, s in zip(self.shape, self.kernel, self.stride, strict=True):
            total = max((math.ceil(size / s) - 1) * s + k - size, 0)
            named = {"VALID": (0, 0), "SAME": (total // 2, total - total // 2)}
            self.margins.append(named.get(padding, (padding, padding)))
        self.padded = np.add(self.shape, np.sum(self.margins, 1))
        self.outputs = np.maximum((self.padded - self.kernel) // self.stride + 1, 0)

    def __iter__(self):
        for place in itertools.product(*map(range, self.outputs)):
            (top, left), (rows, columns) = self.stride * place, self.kernel
            yield place, np.s_[top : top + rows, left : left + columns]

    def gather(self, x, reduce, fill=0.0):
        x = np.pad(x, [*self.margins, (0, 0)], constant_values=fill)
        return np.array([reduce(x[window]) for _, window in self]).reshape(*self.outputs, -1)

    def spread(self, mask):
        """The all-ones transposed convolution. What no window reaches stays zero."""
        canvas = np.zeros(self.padded)
        for place, window in self:
            canvas[window] += mask[place]
        (top, _), (left, _) = self.margins
        return canvas[top : top + self.shape[0], left : left + self.shape[1]]


def forward(layers, variables, image):
    """The output in evaluation mode, and the windows and activations on the way there."""
    x, path = np.asarray(image, np.float64), []
    seen = dict.fromkeys(["Conv", "Dense", "BatchNorm"], -1)

    def weights_of(kind):
        seen[kind] += 1
        parts = [it.get(f"{kind}_{seen[kind]}", {}) for it in variables.values()]
        return {name: np.asarray(it, np.float64) for part in parts for name, it in part.items()}

    for layer in layers:
        match layer:
            case described.Conv():
                w = weights_of("Conv")
                w["kernel"] = w["kernel"] - layer.zero_mean * w["kernel"].mean((0, 1))
                path.append(Windows(x.shape, layer.kernel, layer.stride, layer.padding))
                x = path[-1].gather(x, lambda patch, w=w: np.tensordot(patch, w["kernel"], 3))
                x = x + w["bias"]
            case described.Pool():
                stride = layer.stride or layer.window
                path.append(Windows(x.shape, layer.window, stride, layer.padding))
                reduce, fill = (np.max, -np.inf) if layer.reduce == "max" else (np.mean, 0.0)
                x = path[-1].gather(x, lambda patch, reduce=reduce: reduce(patch, (0, 1)), fill)
            case described.Activation():
                x = _FUNCTIONS[layer.function](x)
                if x.ndim == 3:
                    path.append(np.maximum(x, 0).mean(-1))
            case described.BatchNorm():
                w = weights_of("BatchNorm")
                x = (x - w["mean"]) / np.sqrt(w["var"] + layer.epsilon) * w["scale"] + w["bias"]
            case described.Rescale():
                x = x * layer.scale + layer.offset
            case described.Standardise():
                x = x - x.mean((0, 1))
                x = x / np.sqrt(x.var() + 1e-5)
            case described.Logarithm():
                x = np.log(x + layer.floor)
            case described.ToYuv():
                red, green, blue = np.moveaxis(x, -1, 0)
                y = 0.299 * red + 0.587 * green + 0.114 * blue
                x = np.stack([y, 0.436 * (blue - y) / 0.886, 0.615 * (red - y) / 0.701], -1)
            case described.ToGrey():
                x = x @ [[0.299], [0.587], [0.114]]
            case described.Flatten():
                x = x.ravel()
            case described.Dense():
                w = weights_of("Dense")
                x = x @ w["kernel"] + w["bias"]
    return x, path


def visual_backprop(layers, variables, image):
    return back_along(forward(layers, variables, image)[1])


def back_along(path):
    mask = None
    for step in reversed(path):
        if not isinstance(step, Windows):
            mask = step if mask is None else mask * step
        elif mask is not None:
            mask = step.spread(mask)
    return mask


def relative_error(actual, expected):
    return np.abs(np.asarray(actual, np.float64) - expected).max() / np.abs(expected).max()
