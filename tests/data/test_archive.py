import io
import json
from urllib.error import URLError

import pytest

from softclt.data import load_archive
from softclt.errors import InputError

TS = b"@problemName Adiac\n@timeStamps false\n@univariate true\n@equalLength true\n"
TS += b"@classLabel true 1 2\n@data\n1,2,3:1\n4,5,6:2\n"


@pytest.fixture(autouse=True)
def server(monkeypatch):
    """Stand in for the archive's host, beneath aeon's own download code."""
    files, requests = {"Adiac_TRAIN.ts": TS, "Adiac_TEST.ts": TS}, []

    def urlopen(request, timeout):
        name = request.full_url.removeprefix("mock://")
        requests.append(name)
        if name == request.full_url:
            listing = [{"key": key, "links": {"self": f"mock://{key}"}} for key in files]
            return io.BytesIO(json.dumps({"files": listing}).encode())
        if files[name] is None:
            raise URLError("connection lost")
        return io.BytesIO(files[name])

    monkeypatch.setattr("aeon.datasets._data_loaders.urlopen", urlopen)
    return files, requests


def test_bundled_data_needs_no_network(server):
    dataset = load_archive("gunpoint")
    assert dataset.describe().startswith("GunPoint: 50 training and 150 test series; classes 2")
    assert not server[1]


def test_a_download_happens_once(server):
    assert load_archive("adiac").train.series[1].ravel().tolist() == [4, 5, 6]
    assert load_archive("Adiac").name == "Adiac"
    assert len(server[1]) == 3


def test_a_broken_download_leaves_nothing(server, tmp_path):
    server[0]["Adiac_TEST.ts"] = None
    with pytest.raises(InputError, match=r"downloading it failed.*connection lost"):
        load_archive("Adiac", cache_dir=tmp_path)
    assert not list((tmp_path / "datasets").iterdir())


def test_a_misspelt_name_lists_folders_and_close_names(server, tmp_path):
    with pytest.raises(InputError, match=rf"aeon.*{tmp_path}.*Did you mean GunPoint"):
        load_archive("GunPiont", cache_dir=tmp_path)
    assert not server[1]


def test_a_root_is_the_only_place_searched(server, tmp_path):
    (tmp_path / "GunPoints").mkdir()
    (tmp_path / "GunPoints" / "gunpoints_train.TS").write_bytes(TS)
    with pytest.raises(InputError, match="no GunPoints_TEST file"):
        load_archive("GunPoints", tmp_path)
    (tmp_path / "GunPoints" / "GunPoints_TEST.tsv").write_text("1.0\t7\t8\n")
    for root in (tmp_path, tmp_path / "GunPoints"):
        assert load_archive("GunPoints", root).test.labels.tolist() == ["1"]
    with pytest.raises(InputError, match="Did you mean gunpoints"):
        load_archive("GunPoint", tmp_path)
    with pytest.raises(InputError, match="does not exist"):
        load_archive("GunPoint", tmp_path / "missing")
    assert not server[1]
