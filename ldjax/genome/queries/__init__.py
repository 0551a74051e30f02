"""Questions about a model or a panel of any length, answered a window of loci at a time.

Each module does the work of one command in `ldjax.tasks`, which checks the options and opens the files.
A new question about people's genotypes under a model needs a function of one tile, and `tiles.map_tiles`.
"""
