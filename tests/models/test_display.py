import pymc as pm
import pytest

import bayesrc as brc
from bayesrc import models


@pytest.mark.parametrize("name", sorted(set(models.__all__) - {"Lapse"}))
def test_every_model_shows_its_name_in_a_notebook(name):
    assert f"<code>{name}()</code>" in getattr(models, name)()._repr_html_()


def test_the_display_shows_priors_and_fixed_values_with_labels_as_text():
    model = models.DeltaRule(tau=0, beta=brc.By("<script>"), initial_value=pm.Normal.dist(3, 2))
    html = models.Lapse(model)._repr_html_()
    for text in (
        "fixed at 0",
        "LogitNormal(0, 1.5)",
        "<td>Normal(3, 2)",
        "a setting: 5",
        "&lt;script",
    ):
        assert text in html
    assert "<script>" not in html
