import hashlib
import re
import threading
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer

import pandas as pd
import pooch
import pytest

import bayesrc as brc
from bayesrc.data.make_example import make_example, make_example_groups
from bayesrc.trials.datasets import REGISTRY

CONTENT = b"subject,action,reward\n1,L,1\n1,R,0\n"


@pytest.fixture
def served(tmp_path, monkeypatch):
    """A data set "tiny" on a local server, an empty cache, and the file that is served."""
    (tmp_path / "tiny.csv").write_bytes(CONTENT)
    server = ThreadingHTTPServer(
        ("127.0.0.1", 0), partial(SimpleHTTPRequestHandler, directory=tmp_path)
    )
    threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
    entry = {
        "file": "tiny.csv",
        "url": f"http://127.0.0.1:{server.server_port}/tiny.csv",
        "sha256": hashlib.sha256(CONTENT).hexdigest(),
        "layout": "csv",
        "read": {},
    }
    monkeypatch.setitem(REGISTRY, "tiny", entry)
    monkeypatch.setattr(pooch, "os_cache", lambda name: tmp_path / "cache")
    monkeypatch.delenv("BAYESRC_DATA", raising=False)
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    yield tmp_path / "tiny.csv"
    server.shutdown()
    server.server_close()


def test_a_download_is_cached(served):
    assert len(brc.load_dataset("tiny")) == 2
    served.unlink()
    assert len(brc.load_dataset("tiny")) == 2


def test_a_changed_download_is_refused(served):
    served.write_bytes(CONTENT + b"1,L,1\n")
    with pytest.raises(brc.InputError, match="checksum differs"):
        brc.load_dataset("tiny")


def test_a_download_that_is_cut_short_leaves_nothing_in_the_cache(served, tmp_path):
    served.write_bytes(CONTENT[:-3])
    with pytest.raises(brc.InputError, match="checksum differs"):
        brc.load_dataset("tiny")
    assert not [path for path in (tmp_path / "cache").rglob("*") if path.is_file()]


def test_a_damaged_cache_is_fetched_again_or_else_refused(served, tmp_path):
    brc.load_dataset("tiny")
    cached = tmp_path / "cache" / "tiny" / "tiny.csv"
    cached.write_bytes(CONTENT.replace(b"R,0", b"R,5"))
    assert brc.load_dataset("tiny").reward.tolist() == [1, 0]
    cached.write_bytes(CONTENT.replace(b"R,0", b"R,5"))
    served.unlink()
    with pytest.raises(brc.InputError, match="Could not download"):
        brc.load_dataset("tiny")


def test_a_failed_download_says_what_to_do(served):
    served.unlink()
    with pytest.raises(brc.InputError, match="BAYESRC_DATA"):
        brc.load_dataset("tiny")


def test_the_users_folder_comes_first_and_is_checked(served, tmp_path, monkeypatch):
    (tmp_path / "mine" / "tiny").mkdir(parents=True)
    local = served.rename(tmp_path / "mine" / "tiny" / "tiny.csv")
    monkeypatch.setenv("BAYESRC_DATA", str(tmp_path / "mine"))
    assert len(brc.load_dataset("tiny")) == 2
    local.write_bytes(b"action,reward\n")
    with pytest.raises(brc.InputError, match="not the published"):
        brc.load_dataset("tiny")


def test_every_public_address_is_pinned_to_a_commit():
    for name, entry in REGISTRY.items():
        assert name.startswith("example") or re.search(r"/[0-9a-f]{40}/", entry["url"])


@pytest.mark.parametrize(
    ("name", "make"), [("example", make_example), ("example-groups", make_example_groups)]
)
def test_the_examples_are_what_their_script_makes(name, make):
    made = brc.read_trials(make()).to_dataframe()
    pd.testing.assert_frame_equal(brc.load_dataset(name).to_dataframe(), made)


@pytest.mark.parametrize(
    ("name", "subjects", "trials", "missed"),
    [
        ("collins2018", 91, 70_980, 733),
        ("steyvers2019", 1000, 2_737_585, 0),
        ("collins2014", 85, 46_676, 181),
        ("mcdougle-collins", 35, 30_540, 456),
        ("dezfouli2019", 101, 132_251, 0),
        ("gershman2018", 45, 9000, 0),
        ("schulz2020", 119, 35_700, 0),
        ("fontanesi2019", 27, 6464, 0),
    ],
)
def test_public_data_sets_load_whole(public, name, subjects, trials, missed):
    data = public(name)
    assert (len(data.subjects), len(data), (~data.answered).sum()) == (subjects, trials, missed)
