"""Running the algorithms on more loci than fit in memory: windows, and the seams between them.

A *window* is a segment of loci that one job handles. It answers for its *core*, and sees some *flank* on
either side. A new command cuts its input into windows here, and gives them to a `Runner`.

- Fitting: `fit_windows`, `network_windows` and `baseline` cut the windows, and `alternation` orders them so
  that edges cross the seams. `window_graphs` searches one window, `ploidy_parts` keeps loci of different
  ploidy apart, and `model_pieces` joins the results.
- Phasing before a fit: `cohort_phase` cuts, `phasing_rounds` phases one window, and `ligation` joins.
- Using a model: `query_windows` cuts, and `queries/` has a module for each question.
- LD and blocks: `ld_source` reads genotypes or a model, and `block_windows` finds the blocks.
"""
