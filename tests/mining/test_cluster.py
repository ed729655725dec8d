import contextlib
import os
import socket

import pytest
from albums import album, results

import vedute

distributed = pytest.importorskip("distributed")


def test_a_cluster_gives_the_local_result_though_a_worker_is_killed(mined_crowd, tmp_path):
    options = {"n_workers": 2, "threads_per_worker": 1, "host": "127.0.0.1", "dashboard_address": None}
    with distributed.LocalCluster(**options, scheduler_kwargs={"dashboard_address": "127.0.0.1:0"}) as cluster:
        victims = [cluster.workers[0].pid]

        class Saboteur(vedute.Progress):
            @contextlib.contextmanager
            def stage(self, title, total):
                yield lambda steps: title == "Describing photos" and victims and os.kill(victims.pop(), 9)

        mined = vedute.mine(
            mined_crowd.photos,
            tmp_path / "c",
            metadata=mined_crowd.metadata,
            scheduler=cluster.scheduler_address,
            progress=Saboteur(),
        )
    assert not victims and results(mined) == results(mined_crowd.collection)


def test_an_unreachable_scheduler_gets_a_message_and_leaves_nothing(command, tmp_path):
    with socket.socket() as reserved:
        reserved.bind(("127.0.0.1", 0))
        address = f"tcp://127.0.0.1:{reserved.getsockname()[1]}"
        done = command("mine", album(tmp_path / "a"), "-o", tmp_path / "c", "--scheduler", address, status=1)
    assert f"cannot reach a Dask scheduler at {address}" in done.stderr and not (tmp_path / "c").exists()
