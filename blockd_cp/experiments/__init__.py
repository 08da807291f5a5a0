"""Run, record and report comparisons of encodings and solvers."""
