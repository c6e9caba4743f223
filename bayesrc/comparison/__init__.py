"""Which model explains each subject, and the group."""
