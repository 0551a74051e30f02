"""One model type, and its inference."""
