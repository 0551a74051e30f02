"""Readers of the other formats. To add one, write its reader here and name it in `formats.py`."""
