"""Run by test_devices.py on three virtual devices. It prints what each arrangement gives."""

import json
from threading import Barrier

import jax
import jax.numpy as jnp
import numpy as np
import plain

from ldjax import devices, noise
from ldjax.engine import batches, runner
from ldjax.engine.fingerprints import fingerprint
from ldjax.engine.items import mapped
from ldjax.engine.sampling import in_any_chain, run_chains, tally
from ldjax.markov.search import search
from ldjax.markov.settings import Settings
from ldjax.tasks.running import running

PANEL = plain.panel_of(plain.linked_alleles(0, 40, 120))


def walk(problem, state, turn):
    """Each chain draws its own number of rounds, in a loop that the whole batch shares."""
    words = noise.words(turn.key, (2, len(state)))
    rounds = noise.among(words[0, 0], 5)
    rounds, state = jax.lax.while_loop(
        lambda carry: in_any_chain(carry[0] > 0),
        lambda carry: (carry[0] - 1, carry[1] + (carry[0] > 0)),
        (rounds, state),
    )
    return state, tally(
        problem * noise.uniform(words[1]), proposals=1, legal=1, accepted=1, changed=1, capped=0
    )


def walked():
    options = dict(chains=5, thin=7, temperatures=[1, 1], seed=1)
    draws = run_chains(walk, np.float32(1000), np.zeros(300, np.int32), **options)
    return [(total, [state(chain) for chain in range(5)]) for _, total, state in draws]


def scaled(values, factor):
    return {"sum": values.sum() * factor}


def results():
    found = search(PANEL, Settings(chains=3, sweeps=40, reach=8, max_clique=3))
    items = [(np.arange(3 + number // 5), np.int64(2**40 + number)) for number in range(7)]
    with jax.enable_x64():
        sums = [int(each["sum"]) for each in mapped(scaled, items, count=7, memory=100)]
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
        batches.memory, memory = (lambda: 0), batches.memory
        told["in turns"] = fingerprint(walked())
        batches.memory = memory
    batches.lanes = lambda: 1
    with jax.default_device(jax.devices()[2]), running() as run:
        told["one"] = results()
        told["chosen"] = list(run.map(where, [(int,), (int,)], stage="", count=2))
    runner.cores = lambda: 2
    with running() as run:
        told["shares"] = sorted(run.map(where, [(Barrier(2).wait,)] * 2, stage="", count=2))
    assert settings == jax.config.values
    print(json.dumps(told))
