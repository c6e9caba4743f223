"""Tables and sentences for the terminal."""

import textwrap

import pandas as pd


def table(frame: pd.DataFrame) -> str:
    """Indented, with three decimals and a dash for what is missing."""
    plain = frame.rename_axis(index=None, columns=frame.index.name)
    return textwrap.indent(plain.to_string(float_format=_number, na_rep="-"), "  ")


def sentence(text: str) -> str:
    """Indented and wrapped."""
    return textwrap.fill(text, 100, initial_indent="  ", subsequent_indent="  ")


def _number(value: float) -> str:
    return f"{value:.3f}" if abs(value) < 1e5 else f"{value:.3g}"
