"""Contingency counts, and the scores built on them.

Small tables are counted densely in packed words (`packed`), and large ones by the cells that occur. On the
host, `cells.seen_cells` chooses between the two. On the device, `families` builds the penalised likelihood
on packed counts, and `bde` builds BDe on sparse ones (`partitions`).
"""
