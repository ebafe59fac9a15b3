"""melonwood's benchmarks. `python -m benchmarks --help` lists them.

Each module here is a job: a docstring that gives its method, and `run(options)`, which prints its
tables. What the jobs share is in `common`.
"""
