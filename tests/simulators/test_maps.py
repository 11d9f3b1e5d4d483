import jax
import numpy as np
import pytest
from scipy.sparse import coo_array
from scipy.sparse.csgraph import dijkstra
from scipy.spatial import KDTree

from jaxdrive import InputError
from jaxdrive.core.conventions import COMMANDS
from jaxdrive.driving.routes import routes_in
from jaxdrive.simulators.ground import place_of
from jaxdrive.simulators.lanes import FAR_AWAY, ON_STREET
from jaxdrive.simulators.maps import load_map
from jaxdrive.simulators.planner import shortest_route

TOWNS = ["town-a", "town-b"]
MAPS = [*TOWNS, "track-0", "track-104", "track-123456789"]


def real_points(lanes):
    return np.flatnonzero(lanes.position[:, 0] < FAR_AWAY)


@pytest.mark.parametrize(
    ("town", "kilometres", "junctions"), [("town-a", 2.9, 12), ("town-b", 1.4, 8)]
)
def test_a_town_has_as_much_road_as_carlas(town, kilometres, junctions):
    lanes = load_map(town).lanes
    assert len(set(lanes.junction[lanes.length > 0])) == junctions
    assert (lanes.length.sum() / 2 + 30 * junctions) / 1000 == pytest.approx(kilometres, rel=0.05)


@pytest.mark.parametrize("name", MAPS)
def test_lanes_join_up_and_lie_on_the_right_of_the_painted_road(name):
    world = load_map(name)
    lanes, points = world.lanes, real_points(world.lanes)
    for exit_ in (0, 1):
        steps = lanes.position[lanes.ahead[points, exit_, 1]] - lanes.position[points]
        np.testing.assert_allclose(steps, lanes.heading[points], atol=0.11)
    place = place_of(world.ground, *jax.numpy.asarray(lanes.position[points].T))
    assert np.abs(place.across).max() < 3, "A car there is wholly on the road."
    on_street = (lanes.exit[points] == ON_STREET) & (place.along > 0)
    facing = (np.stack([place.tangent_x, place.tangent_y], -1) * lanes.heading[points]).sum(-1)
    np.testing.assert_allclose((place.across * facing)[on_street], 2, atol=0.1)


@pytest.mark.parametrize("name", MAPS)
def test_nothing_stands_in_the_road(name):
    world = load_map(name)
    centre, half, heading, *_ = world.scenery
    across = heading[:, ::-1] * [-1, 1]
    grid = np.stack(np.meshgrid(*[np.linspace(-1, 1, 9)] * 2), -1).reshape(-1, 1, 2)
    points = centre[:, :2] + grid[..., :1] * half[:, :1] * heading
    points += grid[..., 1:] * half[:, 1:2] * across
    is_low = centre[:, 2] - half[:, 2] < 2
    assert (
        KDTree(world.lanes.position[real_points(world.lanes)]).query(points[:, is_low])[0].min()
        > 2.4
    )


def test_a_turn_to_the_right_is_called_right():
    lanes = load_map("town-a").lanes
    for lane, exit_ in np.ndindex(lanes.successor.shape):
        x, y = lanes.heading[lanes.first[lane] + lanes.length[lane] - 1]
        rightwards = lanes.heading[lanes.first[lanes.successor[lane, exit_]]] @ [-y, x]
        expected = {-1: "left", 0: "straight", 1: "right"}[round(rightwards)]
        assert COMMANDS[lanes.command[lane, exit_]] == expected


def test_routes_are_as_short_as_a_search_over_every_point_finds():
    lanes = load_map("town-b").lanes
    points = real_points(lanes)
    edges = np.unique([(it, other) for it in points for other in lanes.ahead[it, :, 1]], axis=0)
    graph = coo_array((np.ones(len(edges)), edges.T.astype(np.int32))).tocsr()
    on_streets = points[lanes.exit[points] == ON_STREET]
    for start, goal in np.random.default_rng(0).choice(on_streets, (60, 2)).tolist():
        assert (
            len(shortest_route(lanes, start, goal).points) - 1
            == dijkstra(graph, indices=start)[goal]
        )


@pytest.mark.parametrize("town", TOWNS)
def test_each_task_has_25_routes_of_its_shape(town):
    lanes = load_map(town).lanes

    def degrees_turned(route):
        yaw = np.unwrap(np.arctan2(*lanes.heading[route.points].T[::-1]))
        return round(np.degrees(np.abs(np.diff(yaw)).sum()))

    assert [degrees_turned(it) for it in routes_in(town, "straight")] == [0] * 25
    assert [degrees_turned(it) for it in routes_in(town, "one-turn")] == [90] * 25
    long = routes_in(town, "navigation")
    assert len({tuple(it.points[[0, -1]]) for it in long}) == 25
    assert np.mean([len(it.points) for it in long]) >= 400
    assert min((lanes.to_junction[it.points] == 0).sum() for it in long) >= 3


def test_a_tracks_routes_are_500_metres_in_either_direction():
    routes, lanes = routes_in("track-0", "stretch"), load_map("track-0").lanes
    assert {(len(it.points), lanes.lane[it.points[0]]) for it in routes} == {(501, 0), (501, 1)}


def test_a_track_follows_from_its_seed_and_has_no_junction():
    one, again, other = (load_map.__wrapped__(f"track-{seed}") for seed in (3, 3, 4))
    jax.tree.map(np.testing.assert_array_equal, one, again)
    assert not np.array_equal(one.lanes.position, other.lanes.position)
    assert (one.lanes.to_junction[real_points(one.lanes)] == FAR_AWAY).all()
    assert jax.tree.map(np.shape, one) == jax.tree.map(np.shape, load_map("town-a"))


@pytest.mark.parametrize("name", ["town-c", "track-", "track--1", "track-1e3", "track-" + "9" * 10])
def test_an_unknown_map_is_refused(name):
    with pytest.raises(InputError, match="town-a, town-b"):
        load_map(name)
