"""Episodes set up by hand, in arrays of one size so that the tests share what they compile."""

from jaxdrive.simulators.simulator import Scenario, Traffic, reset


def start(world, point, **settings):
    return reset(world, Scenario.of(point, **settings), Traffic(20, 50))


def before_junction(world, metres, lane=0):
    return int(world.lanes.first[lane] + world.lanes.length[lane] - metres)
