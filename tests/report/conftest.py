import numpy as np
import pytest
from oracles import learning_design

import bayesrc as brc
from bayesrc.models import DeltaRule


@pytest.fixture(scope="session")
def awkward():
    """The main job on labels that HTML, mathtext, legends and fonts could each spoil."""
    table = learning_design(6)
    labels = np.array(["<script>", "</table>&amp;", "_6", "被験者", "10", "9"])
    table = table.assign(
        arm=np.where(table.subject % 2, "_placebo", "薬 <b>x</b>"),
        load=table.set_size.map({3: "$x^$", 6: "_" + "a long name " * 4 + "indeed"}),
        subject=labels[table.subject],
    )
    design = brc.read_trials(table, outcomes=[0, 1], correct_pays=(1, 0))
    trials = brc.simulate(DeltaRule(), design, {"beta": 4, "learning_rate": 0.4, "tau": 0.5})
    return brc.analyze(trials, group="arm", condition="load")
