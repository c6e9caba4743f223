"""Tables of choices, read and validated into one structure."""
