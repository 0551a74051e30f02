"""Run by test_devices.py on three virtual devices. It prints what each arrangement gives."""

import json
from threading import Barrier
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
import plain

from ldjax import noise
from ldjax.chains import driver
from ldjax.chains.batching import batch_max
from ldjax.chains.device_map import device_map
from ldjax.chains.kernel import Kernel
from ldjax.markov.search import search
from ldjax.markov.settings import Settings
from ldjax.runtime import devices
from ldjax.runtime.jobs import runner
from ldjax.runtime.jobs.fingerprints import fingerprint
from ldjax.tasks.running import running

PANEL = plain.panel_of(plain.linked_alleles(0, 40, 120))


class Walker(NamedTuple):
    place: jax.Array
    score: jax.Array


def walk(key, state, temperature):
    """Each chain draws its own number of rounds, in a loop that the whole batch shares."""
    words = noise.words(key, (2,))
    rounds = noise.among(words[0], 5)
    _, place = jax.lax.while_loop(
        lambda carry: batch_max(carry[0] > 0),
        lambda carry: (carry[0] - 1, carry[1] + (carry[0] > 0)),
        (rounds, state.place),
    )
    return Walker(place, state.score + noise.uniform(words[1])), {"rounds": rounds}


WALK = Kernel(lambda key: Walker(jax.random.randint(key, (300,), 0, 9), jnp.float32(0)), walk)


def walked():
    chains = driver.Chains(WALK, 5, seed=1)
    return [(chains.advance(7), chains.scores(), [chains.state(n) for n in range(5)]) for _ in range(2)]


def scaled(values, factor):
    return {"sum": values.sum() * factor}


def results():
    found = search(PANEL, Settings(chains=3, sweeps=40, reach=8, max_clique=3))
    items = [(np.arange(3 + number // 5), np.int64(2**40 + number)) for number in range(7)]
    with jax.enable_x64():
        sums = [int(each["sum"]) for each in device_map(scaled, items, count=7, memory=100)]
    assert sums == [values.sum() * factor for values, factor in items]
    return fingerprint((found.parents, found.chain_parents)), fingerprint(walked())


def where(barrier):
    barrier()
    own = [device.id for device in devices.local()]
    return own, *devices.spread(lambda _: jnp.zeros(1).device.id, [0])


if __name__ == "__main__":
    told, settings = {}, dict(jax.config.values)
    with running():
        told["sharded"] = results()
        driver.memory, memory = (lambda: 0), driver.memory
        told["in turns"] = fingerprint(walked())
        driver.memory = memory
    driver.lanes = lambda: 1
    with jax.default_device(jax.devices()[2]), running() as run:
        told["one"] = results()
        told["chosen"] = list(run.map(where, [(int,), (int,)], stage="", count=2))
    runner.cores = lambda: 2
    with running() as run:
        told["shares"] = sorted(run.map(where, [(Barrier(2).wait,)] * 2, stage="", count=2))
    assert settings == jax.config.values
    print(json.dumps(told))
