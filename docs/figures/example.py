"""Draw the README's picture: python docs/figures/example.py"""

from pathlib import Path

from matplotlib.figure import Figure

import bayesrc as brc
from bayesrc.plots.images import house_style
from bayesrc.plots.parameters import plot_parameter

results = brc.analyze(brc.load_dataset("example-groups"), group="diagnosis")
with house_style():
    figure = Figure(figsize=(8.6, 3.5), layout="constrained")
    figure.get_layout_engine().set(wspace=0.08, w_pad=0.12, h_pad=0.1)
    left, right = figure.subplots(1, 2)
    brc.plot_tradeoff(results, left).set_title("Reward for the complexity of each policy")
    plot_parameter(results, "learning_rate", right).set_title("Learning rate, by subject and group")
    figure.savefig(Path(__file__).with_suffix(".png"), dpi=150)
