"""Running the jobs of a long task on threads, devices or a Dask cluster."""
