"""A real cluster: two worker processes on loopback."""

import os
import signal
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager

import dask.array as da
import numpy as np
import pytest
import scipy.sparse
from distributed import Client, LocalCluster
from problems import blobs, decaying
from sklearn.base import clone

import manyclass as mc
from manyclass.cli.main import main


@contextmanager
def cluster_of(n_workers):
    options = {"threads_per_worker": 1, "host": "127.0.0.1", "dashboard_address": "127.0.0.1:0"}
    with LocalCluster(n_workers=n_workers, **options) as cluster, Client(cluster) as client:
        yield client


@pytest.fixture(scope="module")
def client():
    with cluster_of(2) as client:
        yield client


@pytest.mark.parametrize(
    "model",
    [
        mc.OneVsAllClassifier(),
        mc.OneVsAllClassifier("squared"),
        mc.DiscriminantClassifier("lda"),
        mc.DiscriminantClassifier("softmax", tol=1e-6),
        mc.DiscriminantClassifier("crammer_singer"),
        mc.ScoreDecompositionClassifier(rank=8, shortlist=5),
    ],
    ids=str,
)
def test_two_workers_give_the_local_model(client, model):
    X, y = blobs(150, 12, 8)
    spread = da.from_array(X, chunks=(250, 7))
    local, remote = clone(model).fit(X, y), clone(model).fit(spread, da.from_array(y, chunks=300))
    np.testing.assert_allclose(remote.coef_, local.coef_, atol=1e-2)
    np.testing.assert_array_equal(remote.predict(spread).compute(), local.predict(X))


def test_sparse_partitions_and_unknown_sizes(client):
    X, y = blobs(20, 30, 20)
    X[abs(X) < 2] = 0
    filtered = da.from_array(X, chunks=(100, 30))[da.from_array(np.arange(400) >= 100, chunks=100)]
    local = mc.OneVsAllClassifier().fit(X[100:], y[100:])
    np.testing.assert_array_equal(clone(local).fit(filtered, y[100:]).coef_, local.coef_)
    sparse = da.from_array(X[100:], chunks=(100, 30)).map_blocks(scipy.sparse.csr_matrix)
    np.testing.assert_array_equal(
        clone(local).fit(sparse, y[100:]).predict(sparse), local.predict(X[100:])
    )


def test_compression_gives_the_local_plan(client):
    head, X = decaying(1200, 96, 2000)
    spread = da.from_array(X, chunks=(300, 96))
    local, remote = (mc.compress(head, rows, proved=False) for rows in (X, spread))
    assert remote.report.plan == local.report.plan and local.report.plan.mode == "screen"
    np.testing.assert_equal(da.compute(*remote.top_k(spread, 2)), local.top_k(X, 2))


def test_the_command_line_takes_a_scheduler(client, tmp_path, capsys):
    X, y = blobs(30, 12, 20)
    np.savez(data := tmp_path / "data.npz", X=X, y=y)
    for line in (f"train {data} -o {tmp_path / 'm'}", f"predict {tmp_path / 'm'} {data}"):
        capsys.readouterr()
        with pytest.raises(SystemExit, match="0"):
            main([*line.split(), "--scheduler", client.scheduler.address])
    labels = [int(line.split(",")[2]) for line in capsys.readouterr().out.split()[1:]]
    np.testing.assert_array_equal(labels, mc.ScoreDecompositionClassifier().fit(X, y).predict(X))


def test_a_fit_survives_the_death_of_a_worker(client):
    X, y = blobs(900, 32, 6)
    model, pids = mc.OneVsAllClassifier(), client.run(os.getpid)
    with ThreadPoolExecutor(1) as pool:
        fit = pool.submit(clone(model).fit, da.from_array(X, chunks=(1000, 32)), y)
        while not (busy := [w for w, keys in client.processing().items() if "run-" in str(keys)]):
            assert not fit.done()
            time.sleep(0.005)
        os.kill(pids[busy[0]], signal.SIGKILL)
        np.testing.assert_array_equal(fit.result(300).coef_, model.fit(X, y).coef_)
    client.wait_for_workers(2, timeout=120)  # so that no later test meets a half-started one


def test_a_lazy_prediction_outlives_the_cluster_that_it_was_made_on():
    head, X = decaying(50, 8, 400)
    with cluster_of(1):
        lazy = head.predict(da.from_array(X, chunks=(100, 8)))
    np.testing.assert_array_equal(lazy.compute(scheduler="synchronous"), head.predict(X))
