"""What every layer needs: errors, checks of options, notices, progress, scratch files and windows of loci.

`devices` says where code computes, and `jobs` runs many windows at once.
"""
