"""Studies of how samplers mix."""
