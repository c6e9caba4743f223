"""Whether a design can answer a question: recovery, calibration, sensitivity and power."""
