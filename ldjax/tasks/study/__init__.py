"""The public functions that run chains: `mixing`, `pool_mixing`, `sample` and `diagnose`.

`plan` checks a study's options, `run` drives its samplers, and `folder` turns traces into its files.
"""
