"""The peer: the default preset in channels-last PyTorch. `pilotnet.py` runs it and reads its rate.

It does the work that jaxdrive does, from the same weights and through the same image decoder.
"""

import argparse
import json
import time
from pathlib import Path

import numpy as np
import torch
import torch.nn.functional as F  # noqa: N812
import torch_device
from torch import nn

from jaxdrive.core.host import in_parallel
from jaxdrive.core.images import Crop, View

YUV = torch.tensor(
    [[0.299, 0.587, 0.114], [-0.147138, -0.288862, 0.436], [0.615, -0.514986, -0.100014]]
)
HEIGHT, WIDTH = 66, 200


class PilotNet(nn.Module):
    def __init__(self, weights, device):
        super().__init__()
        shapes = [(3, 24, 5, 2), (24, 36, 5, 2), (36, 48, 5, 2), (48, 64, 3, 1), (64, 64, 3, 1)]
        self.convs = nn.ModuleList(nn.Conv2d(*shape) for shape in shapes)
        self.dense = nn.ModuleList(
            nn.Linear(*shape) for shape in [(1152, 100), (100, 50), (50, 10), (10, 1)]
        )
        for kind, layers, axes in [
            ("Conv", self.convs, (3, 2, 0, 1)),
            ("Dense", self.dense, (1, 0)),
        ]:
            for i, layer in enumerate(layers):
                layer.weight.data.copy_(torch.tensor(weights[f"{kind}_{i}/kernel"]).permute(axes))
                layer.bias.data.copy_(torch.tensor(weights[f"{kind}_{i}/bias"]))
        self.register_buffer("yuv", YUV)
        self.to(device, memory_format=torch.channels_last)

    def features(self, light):
        """Takes (batch, 3, height, width) floats in [0, 1], which it overwrites."""
        x = self.yuv @ light.add_(0.04).log_().flatten(2)
        x -= x.mean(2, keepdim=True)
        x *= (
            torch.linalg.vector_norm(x, dim=(1, 2), keepdim=True) ** 2 / x[0].numel() + 1e-5
        ) ** -0.5
        x = x.view_as(light).contiguous(memory_format=torch.channels_last)
        first = self.convs[0]
        zero_mean = first.weight - first.weight.mean((2, 3), keepdim=True)
        maps = [x, F.conv2d(x, zero_mean, first.bias, first.stride).relu_()]
        for conv in self.convs[1:]:
            maps.append(conv(maps[-1]).relu_())
        return maps

    def forward(self, light):
        x = self.features(light)[-1].permute(0, 2, 3, 1).flatten(1)
        for layer in self.dense[:-1]:
            x = layer(x).relu_()
        return self.dense[-1](x)[:, 0]


class VisualBackProp:
    """By banded matrices, as jaxdrive's is: `conv_transpose2d` is slower on one channel."""

    def __init__(self, model):
        self.model = model
        sizes = [it.shape[2:] for it in model.features(model.yuv.new_zeros(1, 3, HEIGHT, WIDTH))]
        self.bands = [
            [self.band(conv, *ends).to(model.yuv) for ends in zip(before, after, strict=True)]
            for conv, before, after in zip(model.convs, sizes, sizes[1:], strict=False)
        ]

    @staticmethod
    def band(conv, inputs, outputs):
        offset = torch.arange(inputs)[:, None] - conv.stride[0] * torch.arange(outputs)
        return ((offset >= 0) & (offset < conv.kernel_size[0])).float()

    def __call__(self, images):
        mask = 1
        layers = zip(self.model.features(as_light(images))[1:], self.bands, strict=True)
        for features, (rows, columns) in reversed(list(layers)):
            channels = features.shape[1]
            mean = features.permute(0, 2, 3, 1) @ features.new_full((channels,), 1 / channels)
            mask = rows @ ((mask * mean) @ columns.T)
        return mask


def as_light(images):
    # Planes, because PyTorch's element-wise kernels are slow over three interleaved channels.
    return images.to(torch.float32, memory_format=torch.contiguous_format).div_(255)


def augment(images, steer):
    """The default preset's shifts, flips, gamma, colour cast and shadow, a batch at a time."""
    device = images.device
    flip, across, down = torch.rand(3, len(steer)) * 2 - 1
    gamma, red, blue, depth, angle, offset = torch.rand(6, len(steer), device=device) * 2 - 1
    padded = F.pad(images, (16, 16, 14, 14), mode="replicate")
    tops, lefts = (14 - 0.2 * HEIGHT * down).round().int(), (16 - 16 * across).round().int()
    moved = [
        image[:, top : top + HEIGHT, left : left + WIDTH]
        for image, top, left in zip(padded, tops.tolist(), lefts.tolist(), strict=True)
    ]
    light = as_light(
        torch.stack([x.flip(2) if f < 0 else x for x, f in zip(moved, flip.tolist(), strict=True)])
    )
    light.clamp_(min=1e-9).log_().mul_((0.4 * gamma).exp()[:, None, None, None])
    light.add_(0.2 * torch.stack([red, 0 * red, blue], 1)[..., None, None]).exp_()
    rows, columns = (torch.linspace(-1, 1, it, device=device) for it in (HEIGHT, WIDTH))
    angle = torch.pi * angle[:, None]
    shaded = (angle.sin() * rows)[:, :, None] > (offset[:, None] - angle.cos() * columns)[:, None]
    light *= (1 - 0.7 * depth.abs()[:, None, None] * shaded)[:, None]
    return light.clamp_(max=1), ((steer + 0.04 * across) * flip.sign()).to(
        device, non_blocking=True
    )


class Decoded(torch.utils.data.Dataset):
    def __init__(self, job):
        self.paths, self.view = job["paths"], View(Crop(*job["crop"]), HEIGHT, WIDTH)

    def __getitem__(self, rows):
        images = np.stack([self.view(Path(self.paths[row]).read_bytes()) for row in rows])
        return torch.from_numpy(images).permute(0, 3, 1, 2)


def batch_loader(job, options):
    """A function from a list of batches of rows to their uint8 images, on the device."""
    decoded, device, order = Decoded(job), options.device, []
    if options.in_memory:
        parts = in_parallel(decoded.__getitem__, torch.arange(len(job["paths"])).split(64))
        images = torch.cat(list(parts)).contiguous().to(device)
        return lambda batches: (images[rows.to(device, non_blocking=True)] for rows in batches)
    loader = torch.utils.data.DataLoader(
        decoded,
        batch_size=None,
        sampler=order,
        num_workers=options.workers,
        persistent_workers=options.workers > 0,
        pin_memory=device.type != "cpu",
    )

    def load(batches):
        order[:] = [it.tolist() for it in batches]
        return (it.to(device, non_blocking=True) for it in loader)

    return load


def first_and_last(rows, size):
    """Batches of both sizes, so that cuDNN chooses its kernels before the clock starts."""
    batches = rows.split(size)
    return batches[0], batches[-1]


@torch.inference_mode()
def explain(job, options, load):
    method = VisualBackProp(PilotNet(job, options.device))
    rows = torch.arange(len(job["paths"]))
    for images in load(first_and_last(rows, options.batch_size)):
        method(images)
    started = time.perf_counter()
    with (options.job.parent / "torch.maps").open("wb") as file:
        for images in load(rows.split(options.batch_size)):
            maps = method(images)
            scale = maps.amax((1, 2), keepdim=True)
            records = np.empty(len(maps), [("scale", "<f8"), ("values", "<f2", maps.shape[1:])])
            records["scale"] = scale.flatten().cpu().numpy()
            torch.from_numpy(records["values"]).copy_(maps.div_(scale.clamp(min=1e-38)))
            file.write(records.data)
    return len(rows) / (time.perf_counter() - started)


def train(job, options, load):
    device = options.device
    model = PilotNet(job, device)
    optimiser = torch.optim.AdamW(model.parameters(), 1e-3, weight_decay=0.05, fused=True)
    steer = torch.tensor(job["steer"] / job["steer_scale"], dtype=torch.float32)
    rows, validation = torch.tensor(job["train"]), torch.tensor(job["validation"])

    def learn(batches):
        for batch, images in zip(batches, load(batches), strict=True):
            light, target = augment(images, steer[batch])
            optimiser.zero_grad()
            with torch_device.training_precision(device):
                loss = F.mse_loss(model(light), target)
            loss.backward()
            nn.utils.clip_grad_norm_(model.parameters(), 1.0, foreach=True)
            optimiser.step()

    @torch.inference_mode()
    def predict(batches):
        return torch.cat([model(as_light(it)) for it in load(batches)]).cpu()

    scoring_size = 16 if device.type == "cpu" else 64
    learn(first_and_last(rows, options.batch_size))
    predict(first_and_last(validation, scoring_size))
    started = time.perf_counter()
    for _ in range(job["epochs"]):
        learn(rows[torch.randperm(len(rows))].split(options.batch_size))
        error = F.mse_loss(predict(validation.split(scoring_size)), steer[validation])
        torch.save([model.state_dict(), optimiser.state_dict(), error], options.job.parent / "pt")
    return int(job["epochs"]) * len(rows) / (time.perf_counter() - started)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("task", choices=["explain", "train"])
    parser.add_argument("job", type=Path)
    parser.add_argument("--backend", dest="device", type=torch_device.beside, default="cpu")
    parser.add_argument("--in-memory", action="store_true")
    parser.add_argument("--batch-size", type=int, default=32)
    parser.add_argument("--workers", type=int, default=0)
    parser.add_argument("--threads", type=int, default=torch.get_num_threads())
    parser.add_argument("--seed", type=int, default=0)
    options = parser.parse_args()
    torch.manual_seed(options.seed)
    torch.set_num_threads(options.threads)
    job = dict(np.load(options.job))
    task = explain if options.task == "explain" else train
    print(json.dumps({"frames_per_s": task(job, options, batch_loader(job, options))}))
