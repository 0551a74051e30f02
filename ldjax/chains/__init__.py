"""The protocol that searches and samplers follow (`kernel`), and the `driver` that runs many chains of one.

Nothing here knows of graphs. `annealing` cools the driver's chains, and `batching` has helpers for steps
under `vmap`. `sharding` and `device_map` spread compiled calls over the devices.
"""
