"""The job runner: threads, Dask, progress, checkpoints and the merging of statistics."""
