import numpy as np
import pandas as pd
import pytest
from distributed import Client, LocalCluster


@pytest.fixture(scope="package")
def cluster(tmp_path_factory):
    """Two worker processes on loopback."""
    with LocalCluster(
        n_workers=2,
        threads_per_worker=1,
        host="127.0.0.1",
        dashboard_address=None,
        scheduler_kwargs={"dashboard": False, "dashboard_address": "127.0.0.1:0"},
        memory_limit="2GB",
        local_directory=tmp_path_factory.mktemp("workers"),
    ) as cluster:
        yield cluster


@pytest.fixture
def client(cluster):
    with Client(cluster) as client:
        client.wait_for_workers(2)
        yield client


@pytest.fixture
def small_samples(monkeypatch):
    """Makes a table of thousands of rows too large for one sample."""
    monkeypatch.setattr("melonwood.cluster.budget._SAMPLE_ROWS", 2_000)
    monkeypatch.setattr("melonwood.cluster.growing._VALIDATION_ROWS", 4_000)


@pytest.fixture
def make_table():
    def make_table(rows, seed=0):
        """Sorted by a label that follows `a` and `city`, but for one row in five."""
        random = np.random.default_rng(seed)
        table = pd.DataFrame(random.normal(size=(rows, 3)), columns=["a", "b", "noise"])
        table["city"] = random.choice(["Lyon", "Oslo", "西安"], rows)
        truth = (table["a"] + (table["city"] == "Oslo") > 0.5) ^ (random.random(rows) < 0.2)
        return table.assign(y=np.where(truth, "yes", "no")).sort_values("y", ignore_index=True)

    return make_table
