"""Searches and samplers of Thomas's (2009) three classes of Markov graph.

`search.search` anneals a graph for `fit`, and `samplers.build_sampler` sets up the chains of `mixing`. The
moves of each class are in `decomposable/` and `interval/`, which has both interval classes.

To add a sampler's move, write it beside those of its class, and name it in `samplers.MOVES` and
`sampler_settings.SAMPLERS`. To add a graph class, give it a subpackage, name it in `settings.GraphClass`,
give it defaults in `search_setup`, and call it from `search.search` and `samplers.build_sampler`.
docs/kernels.md has the details.
"""
