"""Results and graphs in the layouts that other tools read."""
