"""Matplotlib figures, made from arrays and results, with no global state.

`locus` draws the LD triangle, `graph` a model's edges, `network` a Bayesian network, and `mixing` and
`mixing_report` a study of chains. The tasks compute what is shown, and save the files.
"""
