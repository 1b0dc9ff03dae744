"""Running a step over many recordings, on this machine's cores or on a Dask cluster."""
