"""Planning under beliefs about control (Lieder, Goodman & Huys)."""
