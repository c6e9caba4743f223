"""The main job: from trials to a summary and result files."""
