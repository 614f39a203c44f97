"""Runs jobs on a Dask cluster. Its workers share no files with us, so all that a job needs goes with it."""

import contextlib
import logging
import queue
import threading
import time
import uuid
import warnings
from collections.abc import Callable, Iterator, Sequence
from typing import Any

from vkemu import __version__
from vkemu.errors import InputError
from vkemu.tools.sweep.jobs import CRASHED, Job, Outcome
from vkemu.tools.sweep.pool import Finished, Pool

ANSWER_SECONDS = 20.0  # For the scheduler.
WORKER_SECONDS = 600.0  # For a cluster with no worker to get one, as it may from a batch queue.
_POLL_SECONDS = 1.0
_pool = Pool()  # A Dask worker's own. Its threads cannot share a working folder, and a crash would take them all.


def _run_on_worker(work: bytes, job: Job, sweep: str, release: str) -> Outcome:
    if release != __version__:
        raise InputError(f"a worker has vkemu {__version__}, and this is {release}")
    return _pool.run(work, job, sweep)


def _end_on_worker(sweep: str) -> None:
    _pool.end(sweep)


def run_on_cluster(
    work: bytes, jobs: Sequence[Job], finished: Finished, *, address: str, tell: Callable[[str], None]
) -> None:
    with _connected(address) as client, _named_sweep(client) as sweep:
        from distributed import KilledWorker

        shared = client.submit(bytes, work, pure=False)  # Unlike scattered data, it outlives a worker.
        futures = [client.submit(_run_on_worker, shared, job, sweep, __version__, pure=False) for job in jobs]
        pending, done = dict(zip(futures, jobs, strict=True)), queue.SimpleQueue[Any]()
        for future in futures:
            future.add_done_callback(done.put)
        had_workers, has_told = time.monotonic(), False
        while pending:
            try:
                future = done.get(timeout=_POLL_SECONDS)
            except queue.Empty:
                if _workers(client, address):
                    had_workers, has_told = time.monotonic(), False
                elif time.monotonic() > had_workers + WORKER_SECONDS:
                    raise InputError(f"the scheduler at {address} has had no worker for {WORKER_SECONDS:g} s") from None
                elif not has_told:
                    tell(f"waiting for the scheduler at {address} to get a worker")
                    has_told = True
                continue
            try:
                outcome = future.result(timeout=ANSWER_SECONDS)
            except KilledWorker:
                outcome = Outcome(CRASHED, "each Dask worker that took it has died")
            except Exception as error:
                _workers(client, address)
                if isinstance(error, TimeoutError) and future.status in ("lost", "pending"):
                    future.add_done_callback(done.put)  # Its worker died with the result, so it runs again.
                    continue
                raise InputError(
                    f"the cluster at {address} cannot run the sweep: {type(error).__name__}: {error}. "
                    f"Its scheduler and its workers need vkemu {__version__}."
                ) from None
            finished(pending.pop(future), outcome)


def _workers(client: Any, address: str) -> int:
    try:
        return len(client.nthreads(callback_timeout=ANSWER_SECONDS))
    except Exception:
        raise InputError(
            f"the scheduler at {address} has stopped answering. The same command goes on from the finished points."
        ) from None


@contextlib.contextmanager
def _named_sweep(client: Any) -> Iterator[str]:
    """Dask cannot cancel a task that has begun, so the workers are told when the sweep ends."""

    def end() -> None:
        with contextlib.suppress(Exception):
            client.run(_end_on_worker, name)

    try:
        name = uuid.uuid4().hex
        yield name
    finally:
        thread = threading.Thread(target=end, daemon=True)
        thread.start()
        thread.join(ANSWER_SECONDS / 4)


@contextlib.contextmanager
def _connected(address: str) -> Iterator[Any]:
    try:
        from distributed import Client
    except ImportError:
        raise InputError('--scheduler needs Dask. Install it with: pip install "vkemu[cluster]"') from None

    with _quiet():
        try:
            client = Client(address, timeout=ANSWER_SECONDS, set_as_default=False)
        except Exception as error:
            raise InputError(f"cannot reach a Dask scheduler at {address}: {error}") from None
        try:
            yield client
        finally:
            with contextlib.suppress(Exception):
                client.close(timeout=_POLL_SECONDS)


@contextlib.contextmanager
def _quiet() -> Iterator[None]:
    """Dask logs a traceback for each try at a lost connection, which we report once."""
    before = logging.root.manager.disable
    logging.disable()
    try:
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", "Sending large graph")
            yield
    finally:
        logging.disable(before)
