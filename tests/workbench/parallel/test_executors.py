import multiprocessing
import os
import shutil
import time
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor

import pandas as pd
import pytest
from distributed import Client, LocalCluster

import layerscope as ls
from layerscope.cli import main
from layerscope_engine.runtime.timing import profiler

CONV = ls.Convolution2d.sample()
AXES = {"channels": range(1, 61), "filters": range(1, 51)}


@pytest.fixture
def fatal(tmp_path):
    """Registers a backend that ends the first process to ask it, and gives the file which shows that it did."""
    mark = tmp_path / "died"

    @ls.register_backend
    class Fatal(ls.armnn.ILayerSupport):
        name = "Fatal"
        capabilities = {"NonConstWeights": True}

        def IsLayerSupported(self, layer):
            try:
                mark.touch(exist_ok=False)
            except FileExistsError:
                return True
            os._exit(1)

    yield mark
    ls.unregister_backend("Fatal")


@pytest.fixture(scope="module")
def client():
    options = {"n_workers": 2, "threads_per_worker": 1, "host": "127.0.0.1", "dashboard_address": None}
    with LocalCluster(**options) as cluster, Client(cluster) as connected:
        yield connected


@pytest.fixture
def folder(tmp_path):
    for name in ls.sample_names():
        shutil.copy(ls.sample_path(name), tmp_path)
    (tmp_path / "broken.tflite").write_text("no model")
    return tmp_path


def test_dask_gives_the_tables_that_one_process_gives(client, folder):
    executor = client.get_executor()
    pd.testing.assert_frame_equal(ls.sweep(CONV, AXES, executor=executor), ls.sweep(CONV, AXES))
    checked = ls.check(folder, executor=executor)
    pd.testing.assert_frame_equal(checked, ls.check(folder))
    assert (checked.result == "bad input").sum() == 1


def test_the_commands_take_a_scheduler(client, folder, capsys):
    assert main(["check", str(folder), "--format", "csv"]) == 2
    alone = capsys.readouterr().out
    assert main(["check", str(folder), "--format", "csv", "--scheduler", client.scheduler.address]) == 2
    assert capsys.readouterr().out == alone


def test_a_client_in_place_of_its_executor_gets_a_hint(client):
    with pytest.raises(ls.LayerscopeError, match=r"client\.get_executor\(\)"):
        ls.sweep(CONV, AXES, executor=client)


def test_dask_finishes_a_sweep_though_a_worker_is_lost(client, fatal):
    table = ls.sweep(CONV, AXES, backends="Fatal", executor=client.get_executor())
    assert fatal.exists()
    assert len(table) == 3000 and table.runs.all()


def test_a_process_pool_that_loses_a_worker_says_so_and_the_sweep_resumes(fatal, tmp_path):
    options = {"backends": "Fatal", "path": tmp_path / "sweep.jsonl"}
    pool = ProcessPoolExecutor(1, multiprocessing.get_context("spawn"))
    with pool, pytest.raises(ls.LayerscopeError, match="A worker failed"):
        ls.sweep(CONV, AXES, executor=pool, **options)
    assert len(ls.sweep(CONV, AXES, **options)) == 3000


def test_timed_tasks_take_turns_on_a_device(monkeypatch):
    measure, running, most = profiler.measure, [], []

    def watched(request):
        running.append(request)
        time.sleep(0.02)
        most.append(len(running))
        try:
            return measure(request)
        finally:
            running.pop()

    monkeypatch.setattr(profiler, "measure", watched)
    with ThreadPoolExecutor(4) as pool:
        ls.sweep(ls.Softmax.sample(), batch=range(1, 5), backends="CpuRef", times=True, budget=0.01, executor=pool)
    assert most == [1] * 4
