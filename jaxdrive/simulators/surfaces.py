"""What the ground and the solids look like before any light falls on them."""

from typing import NamedTuple

import jax.numpy as jnp
from jax import Array
from jaxtyping import Int

from jaxdrive.core.conventions import LIGHTS, SEMANTIC_CLASSES
from jaxdrive.core.devices import computed_once
from jaxdrive.simulators.ground import place_of
from jaxdrive.simulators.maps import World
from jaxdrive.simulators.signals import LAMP_SIZE, PAINTED_LINE
from jaxdrive.simulators.solids import Kind, Solids
from jaxdrive.simulators.streets import LANE_WIDTH
from jaxdrive.simulators.textures import Colours, Field, band, mix, ramp, rgb, speckle, stripes

Vector = tuple[Field, ...]  # x, y and z

_CLASS = {name: number for number, name in enumerate(SEMANTIC_CLASSES)}
_CLASS_OF_KIND = {
    **{Kind.BUILDING: "building", Kind.WALL: "wall", Kind.FENCE: "fence", Kind.POLE: "pole"},
    **dict.fromkeys([Kind.TRUNK, Kind.FOLIAGE], "vegetation"),
    **dict.fromkeys([Kind.BODYWORK, Kind.CABIN, Kind.TYRES], "vehicle"),
    **dict.fromkeys([Kind.PERSON, Kind.HEAD], "pedestrian"),
    Kind.SIGNAL: "traffic sign",
}
_LAMPS = {"green": (0.1, 1.0, 0.45), "yellow": (1.0, 0.8, 0.1), "red": (1.0, 0.1, 0.08)}
_GLASS, _GRASS, _EARTH = (0.14, 0.19, 0.25), (0.26, 0.42, 0.17), (0.45, 0.42, 0.27)
_YELLOW_PAINT = (0.85, 0.72, 0.25)
_STOREY = 3.2  # metres


class Surface(NamedTuple):
    albedo: Colours
    semantic_class: Int[Array, "height width"]
    normal: Vector
    gloss: Field  # how much it mirrors when wet
    glow: Colours


def ground_surface(
    world: World, point: Vector, steps: tuple[Vector, ...], patches: Field
) -> Surface:
    """`steps` are how far the point moves from one pixel to the next, across and down."""
    along, across, tangent_x, tangent_y = place_of(world.ground, *point[:2])

    def pixels_a_metre(x: Field, y: Field) -> Field:
        sideways, downwards = (jnp.abs(x * step[0] + y * step[1]) for step in steps)
        return 1 / (sideways + downwards + 1e-3)

    along, across, sharpness_along, sharpness = computed_once(
        (along, across, pixels_a_metre(tangent_x, tangent_y), pixels_a_metre(-tangent_y, tangent_x))
    )
    out, back = jnp.abs(across), LANE_WIDTH + world.pavement_width

    dashes = jnp.where(along < 25, 1, stripes(along, 6.0, 0.55, sharpness_along))
    yellow = band(across, 0.1, sharpness) * dashes * (along > PAINTED_LINE)
    stop_line = band(along - PAINTED_LINE, 0.25, sharpness_along) * (across < 0)
    white = stop_line + band(along - 3, 1.5, sharpness_along) * stripes(across, 1.0, 0.5, sharpness)
    tyre_marks = 1 - 0.1 * ramp(jnp.abs(jnp.abs(out - 2) - 0.8), 0.5, 0.0) * (along > 0)
    asphalt = world.asphalt * tyre_marks * (0.85 + 0.3 * patches)
    joints = stripes(along, 1.5, 0.06, sharpness_along) + stripes(across, 1.0, 0.06, sharpness)
    kerb = band(out - LANE_WIDTH - 0.15, 0.15, sharpness) - band(out - LANE_WIDTH, 0.06, sharpness)
    slabs = 0.88 + 0.2 * patches - 0.3 * joints + 0.25 * kerb
    on_road, paved = band(across, LANE_WIDTH, sharpness), band(across, back, sharpness)
    yellow, white, asphalt, slabs, on_road, paved = computed_once(
        (yellow, white, asphalt, slabs, on_road, paved)
    )

    road = mix(mix(asphalt, 0.8, white), rgb(_YELLOW_PAINT), yellow)
    verge = mix(rgb(_GRASS), rgb(_EARTH), ramp(patches, 0.5, 0.9))
    albedo = mix(mix(verge, rgb(world.pavement) * slabs, paved), road, on_road)
    painted = jnp.where(yellow + white > 0.5, _CLASS["road line"], _CLASS["road"])
    beside = jnp.where(out > back, _CLASS["vegetation"], _CLASS["sidewalk"])
    zero = jnp.zeros_like(out)
    return Surface(
        albedo,
        jnp.where(out > LANE_WIDTH, beside, painted),
        normal=(zero, zero, zero + 1),
        gloss=(on_road + paved) / 2,
        glow=jnp.zeros_like(albedo),
    )


def solid_surface(solids: Solids, point: Vector, sharpness: Field, patches: Field) -> Surface:
    """`solids` has the one that each pixel shows, with vectors' components first."""
    centre, half, heading, kind, colour, style = map(jnp.asarray, solids)
    (length, width, height), (cosine, sine) = half, heading
    east, south, z = (it - middle for it, middle in zip(point, centre, strict=True))
    x, y, z = computed_once((east * cosine + south * sine, south * cosine - east * sine, z))

    inside_x, inside_y, inside_z = length - jnp.abs(x), width - jnp.abs(y), height - jnp.abs(z)
    on_top = inside_z < jnp.minimum(inside_x, inside_y)
    on_end = ~on_top & (inside_x < inside_y)
    faces = [(x, length, on_end), (y, width, ~on_top & ~on_end), (z, height, on_top)]
    nx, ny, nz = (jnp.where((kind >= Kind.HEAD) | is_on, it / half, 0) for it, half, is_on in faces)
    # On a wall: metres from its middle and from its nearer corner, and above the ground.
    u, margin, up = jnp.where(on_end, y, x), jnp.where(on_end, inside_y, inside_x), point[2]
    nx, ny, nz, u, margin = computed_once((nx, ny, nz, u, margin))

    bay = 1.8 + 2.4 * style
    windows = stripes(u, bay, style, sharpness) * stripes(up - 1.9, _STOREY, 0.5, sharpness)
    windows *= (0.6 + 0.4 * speckle(u / bay + 0.5, up / _STOREY)) * (inside_z > 0.5)
    glass = jnp.where(kind == Kind.BUILDING, windows, (kind == Kind.CABIN) & (inside_z > 0.08))
    trousers = (kind == Kind.PERSON) & (z < 0)
    slats = (kind == Kind.FENCE) * stripes(u, 0.4, 0.3, sharpness)
    ledges = (kind <= Kind.WALL) * stripes(up, _STOREY, 0.08, sharpness)
    tone = (0.88 + 0.24 * patches) * (1 - 0.55 * trousers - 0.6 * slats - 0.25 * ledges)

    # A signal's lamps are in the order of LIGHTS from the bottom. Like a car's, they face back.
    lamp = (kind == Kind.SIGNAL) * band(z - (style - 1) * LAMP_SIZE, LAMP_SIZE / 2, sharpness)
    tail = ((kind == Kind.BODYWORK) & (margin < 0.45)) * band(z - 0.12, 0.1, sharpness)
    shining = jnp.minimum(lamp + tail * (0.4 + style), 1) * (nx < 0)
    glass, tone, shining = computed_once((glass * (margin > 0.1), tone, shining))
    glow = rgb(_LAMPS["red"])
    for name in ("green", "yellow"):
        is_lit = (kind == Kind.SIGNAL) & (style == LIGHTS.index(name))
        glow = jnp.where(is_lit, rgb(_LAMPS[name]), glow)

    return Surface(
        mix(colour * tone, rgb(_GLASS), glass) * (1 - shining),
        jnp.array([_CLASS[_CLASS_OF_KIND[it]] for it in Kind]).take(kind, mode="clip"),
        normal=(nx * cosine - ny * sine, nx * sine + ny * cosine, nz),
        gloss=jnp.zeros_like(u),
        glow=glow * shining,
    )
