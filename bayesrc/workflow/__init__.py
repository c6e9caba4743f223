"""The commands' jobs: from trials to a summary and result files."""
