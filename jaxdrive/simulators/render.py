"""One pass from solids to a camera's colours, semantic classes and depths."""

import functools
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, lax
from jaxtyping import Float, UInt8

from jaxdrive.core.batch import AnyArray
from jaxdrive.core.conventions import SEMANTIC_CLASSES
from jaxdrive.core.devices import computed_once
from jaxdrive.core.images import FARTHEST
from jaxdrive.simulators.camera import Camera, Eye
from jaxdrive.simulators.maps import World
from jaxdrive.simulators.solids import Solids
from jaxdrive.simulators.surfaces import Surface, Vector, ground_surface, solid_surface
from jaxdrive.simulators.textures import Colours, Field, mix, noise, ramp, rgb, speckle
from jaxdrive.simulators.visibility import nearest_solids
from jaxdrive.simulators.weather import Weather


class Pictures(NamedTuple):
    colour: UInt8[AnyArray, "*batch height width 3"]
    segmentation: UInt8[AnyArray, "*batch height width"]  # places in SEMANTIC_CLASSES
    depth: Float[AnyArray, "*batch height width"]  # metres along the camera's axis, as CARLA's


def render(
    camera: Camera, eye: Eye, world: World, solids: Solids, weather: Weather, time: Float[Array, ""]
) -> Pictures:
    focal = camera.focal_length
    down = ((np.arange(camera.height, dtype=np.float32) + 0.5 - camera.height / 2) / focal)[:, None]
    right = (np.arange(camera.width, dtype=np.float32) + 0.5 - camera.width / 2) / focal
    ray = tuple(eye.forward[i] + right * eye.right[i] + down * eye.down[i] for i in range(3))

    to_solid, solids = nearest_solids(camera, eye, solids)
    per_fall = 1 / jnp.maximum(-ray[2], 1e-6)
    to_ground = jnp.minimum(eye.origin[2] * per_fall, FARTHEST)
    depth, is_solid = jnp.minimum(to_solid, to_ground), to_solid < to_ground
    depth, is_solid, per_fall = computed_once((depth, is_solid, per_fall))
    is_sky = depth >= FARTHEST
    x, y, z = point = tuple(eye.origin[i] + depth * ray[i] for i in range(3))
    pixel = depth / focal  # metres

    # One noise serves as clouds, as leaves and stains, and as patches on the ground.
    overhead = 2.5 / (jnp.abs(ray[2]) + 0.15)
    u = jnp.where(is_sky, ray[0] * overhead, jnp.where(is_solid, x + y, x / 3))
    v = jnp.where(is_sky, ray[1] * overhead, jnp.where(is_solid, z + (x - y) / 3, y / 3))
    u, v = computed_once((u, v))
    grain = 1 + 0.16 * (speckle(24 * u, 24 * v) - 0.5) * ramp(pixel, 0.25, 0.02)
    patches, grain = computed_once((noise(u, v), grain))

    steps = tuple(
        tuple(pixel * (axis[i] + ray[i] * axis[2] * per_fall) for i in range(3))
        for axis in (eye.right, eye.down)
    )
    surface = jax.tree.map(
        functools.partial(jnp.where, is_solid),
        solid_surface(solids, point, focal / depth, patches),
        ground_surface(world, point, steps, patches),
    )
    surface = computed_once(surface._replace(albedo=surface.albedo * grain))

    per_length = lax.rsqrt(1 + right**2 + down**2)
    direction = computed_once(tuple(it * per_length for it in ray))
    colour = _lit(surface, direction, weather, patches)
    haze = computed_once(depth / (depth + weather.visibility))
    colour = mix(colour, rgb(weather.horizon), haze) + surface.glow
    colour = jnp.where(is_sky, _sky(direction, weather, patches), colour)
    colour = _through_the_lens(colour, direction, weather, right, down, time)
    levels = computed_once(jnp.clip(255 * colour + 0.5, 0, 255).astype(jnp.uint8))
    classes = jnp.where(is_sky, SEMANTIC_CLASSES.index("unlabelled"), surface.semantic_class)
    return Pictures(jnp.moveaxis(levels, 0, -1), classes.astype(jnp.uint8), depth)


def _towards_sun(direction: Vector, weather: Weather) -> Field:
    x, y, z = direction
    return x * weather.sun[0] + y * weather.sun[1] + z * weather.sun[2]


def _lit(surface: Surface, direction: Vector, weather: Weather, patches: Field) -> Colours:
    sunlit = jnp.maximum(_towards_sun(surface.normal, weather), 0)
    # Water darkens the ground, and mirrors the sky and the sun, the more at a glancing angle.
    x, y, z = direction
    water = weather.wet * surface.gloss
    mirror = water * (0.3 + 0.7 * ramp(patches, 0.55, 0.3)) * (0.1 + 0.5 * (1 + z) ** 6)
    sparkle = 3 * ramp(_towards_sun((x, y, -z), weather), 0.93, 1.0) ** 3
    mirror, sparkle, sunlit = computed_once((mirror, sparkle, sunlit))
    light = rgb(weather.skylight) * (0.9 + 0.1 * surface.normal[2]) + rgb(weather.sunlight) * sunlit
    mirrored = rgb(weather.horizon) + rgb(weather.sunlight) * sparkle
    return mix(surface.albedo * light * (1 - 0.3 * water), mirrored, mirror)


def _sky(direction: Vector, weather: Weather, patches: Field) -> Colours:
    height = ramp(direction[2], 0.0, 0.45)
    clouds = ramp(patches + weather.cloud, 0.8, 1.4) * ramp(height, 0.0, 0.25)
    sun = weather.glare * ramp(_towards_sun(direction, weather), 0.996, 0.999)
    height, clouds, sun = computed_once((height, clouds, sun))
    sky = mix(rgb(weather.horizon), rgb(weather.zenith), height)
    sky = mix(sky, (rgb(weather.horizon) + 0.6 * rgb(weather.sunlight)) * 0.85, 0.8 * clouds)
    return sky + sun


def _through_the_lens(
    colour: Colours,
    direction: Vector,
    weather: Weather,
    right: np.ndarray,
    down: np.ndarray,
    time: Array,
) -> Colours:
    veil = weather.glare * 0.6 * ramp(_towards_sun(direction, weather), 0.7, 1.0) ** 4
    column = jnp.floor(90 * (right + 0.15 * down))
    drops = speckle(column, 7 * down + 0.37 * column + jnp.round(970 * time))
    veil, streaks = computed_once((veil, 0.25 * (drops < 0.07 * weather.rain)))
    return mix(mix(colour, 0.8, streaks), rgb((1.0, 0.85, 0.6)), veil)
