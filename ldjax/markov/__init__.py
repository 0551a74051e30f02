"""Searches and samplers of Thomas's (2009) three classes of Markov graph.

`search.search` anneals a graph for `fit`, and `samplers.build_sampler` sets up the chains of `mixing`. The
moves of each class are in `decomposable/` and `interval/`, which has both interval classes.

To add a move to a sampler, write a function with the signature of `samplers.Move.function` that leaves the
target invariant. Call it from that sampler's step, as `interval.redraws.jump_and_redraw_step` does, and count
its proposals in `samplers.MOVES`. Annealing has moves of its own, which need not be reversible: add one to
`step` in `decomposable.clique_moves` or `interval.moves`, and keep the scores in its `State` up to date.

To add a sampler, name it CLASS-MOVES in `samplers.MOVES` and `sampler_settings.SAMPLERS`, give it its caps in
`samplers.build_sampler`, and enter a new MOVES in `ldjax.kernels.Moves`.

To add a graph class, whose graphs must be decomposable:

1. Give it a subpackage, and name it in `settings.GraphClass`.
2. For `fit`, enter it in `SWEEPS` and `HEAT` of `search_setup`, and give it a branch in `search.search` that
   honours the window's `frames.Frame`. `ldjax.genome.window_graphs` decides which richer graphs it gets.
3. For `mixing`, add its samplers as above, with branches in `build_sampler` and `Sampler.edges`, and a
   function in `ldjax.kernels`. Enter it in `ldjax.diagnostics.convergence.CLASSES`.
4. Name it in the docstring of `ldjax.fit`, and in the help in `ldjax.cli.fit` and `ldjax.cli.mixing`.

docs/kernels.md shows how to try a move or a class first, as a kernel outside the package.
"""
