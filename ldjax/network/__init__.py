"""Bayesian networks of LD (Villanueva and Maciel 2010), scored by BDe.

`search.search` chooses among the paper's `genetic` algorithm over `k2`, the `exact` search of short segments,
and `anneal`, the default, whose parts are `tiles`, `pool`, `ordering` and `seams`. `strengths`, `pdag` and
`associations` describe a result. To add a search, name it in `settings.Search` and call it from
`search.search`.
"""
