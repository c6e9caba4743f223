"""Run the examples in the README and the manual."""

import os
import re
import shlex
from importlib.metadata import version
from pathlib import Path

import matplotlib
import pytest

from bayesrc.cli import main

ROOT = Path(__file__).parent.parent
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
# In place of SLURM: the first job that is submitted runs here, and the others wait for ever.
SLURM = {
    "sbatch": 'mkdir started 2>/dev/null || { echo "Submitted batch job 0"; exit; }\n'
    'setsid bash -c "$(cat "$1")" >/dev/null 2>&1 &\necho "Submitted batch job $!"',
    "scancel": '[ "$1" = 0 ] || kill -- "-$1" 2>/dev/null || true',
}


def blocks(page, language):
    return re.findall(rf"^```{language}\n(.*?)^```", page.read_text("utf-8"), re.S | re.M)


@pytest.fixture
def slurm(tmp_path, monkeypatch):
    pytest.importorskip("dask_jobqueue")
    if not os.path.exists("/proc/self"):
        pytest.skip("The stand-in for SLURM needs Linux.")
    import dask

    for name, script in SLURM.items():
        (tmp_path / name).write_text(f"#!/usr/bin/env bash\n{script}\n")
        (tmp_path / name).chmod(0o755)
    monkeypatch.setenv("PATH", str(tmp_path), prepend=os.pathsep)
    local = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0"}
    with dask.config.set({"jobqueue.slurm.scheduler-options": local}):
        yield


@pytest.mark.parametrize(
    "page", [p for p in PAGES if blocks(p, "python") or blocks(p, "sh")], ids=lambda p: p.name
)
def test_examples_run(page, tmp_path, monkeypatch, request):
    matplotlib.use("agg")
    monkeypatch.chdir(tmp_path)
    program = "\n".join(blocks(page, "python"))
    if "SLURMCluster" in program:
        request.getfixturevalue("slurm")
    exec(program, {"__name__": "example"})
    for command in re.findall(
        r"bayesrc ([a-z]+ .*)", "\n".join(blocks(page, "sh")).replace("\\\n", "")
    ):
        assert main(shlex.split(command, comments=True)) == 0


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_to_files(page):
    targets = re.findall(r"\]\((?!https:)([^)#]+)", page.read_text("utf-8"))
    assert [target for target in targets if not (page.parent / target).exists()] == []


def test_the_citation_is_of_this_version():
    assert f"\nversion: {version('bayesrc')}\n" in (ROOT / "CITATION.cff").read_text("utf-8")
