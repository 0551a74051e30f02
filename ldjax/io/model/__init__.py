"""The HDF5 model file, which docs/model-file.md describes.

`file` has `save_model` and `load_model`. Beneath them `writer` appends a model segment by segment, `reader`
fetches any segment, and `checks` validates what it reads. A new array is written in `writer._Writer` and read
in `reader._ModelFile`; older files lack it, so the reader needs a default.
"""
