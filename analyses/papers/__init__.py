"""Both papers, reproduced on the public API. Run `python -m analyses.papers --help`."""
