"""What every other folder works with: rows, labels, threads, memory, files and Dask partitions."""
