"""The program of a worker's process. It reads pickled jobs from its input, and writes their outcomes to its output."""

import contextlib
import logging
import os
import pickle
import queue
import shutil
import signal
import sys
import threading
from pathlib import Path
from typing import BinaryIO

from vkemu.errors import Error
from vkemu.progress import show_compiling
from vkemu.tools.devices import DeviceOptions
from vkemu.tools.statuses import verdict
from vkemu.tools.sweep.cells import Cell, Row, cell_of
from vkemu.tools.sweep.inputs import Inputs
from vkemu.tools.sweep.jobs import Job, Outcome
from vkemu.tools.sweep.targets import Target


def run_job(target: Target, inputs: Inputs, job: Job, folder: Path) -> Outcome:
    def portable(value: object) -> Cell:
        """The copies' folder differs from point to point, and means nothing to the user."""
        return cell_of(value.replace(f"{folder}{os.sep}", "") if isinstance(value, str) else value)

    rows: list[tuple[Row, Row]] = []
    note = ""
    try:
        inputs.unpack(folder / "inputs")
        gpu = job.gpu.name
        if job.gpu.file is not None:
            gpu = str(folder / gpu)
            Path(gpu).write_bytes(job.gpu.file)
        options = DeviceOptions(gpu, dict(job.point.settings), job.threads, timed=job.timed)
        with contextlib.chdir(folder / "inputs" / inputs.working_folder):
            for each in target.measure(Path(os.path.relpath(folder / "inputs" / inputs.main)), options):
                counters = {name: portable(value) for name, value in each.counters.items()}
                rows.append((counters, {str(portable(name)): portable(value) for name, value in each.own.items()}))
                note = each.note
        return Outcome("PASS", note, rows, has_spoilt_worker=target.runs_users_code)
    except Exception as error:
        reason = str(error) if isinstance(error, Error) else f"{type(error).__name__}: {error}"
        if target.runs_users_code and "No such file" in reason:
            reason += ". A point runs on copies: name other files that it reads with --with."
        return Outcome(verdict(error)[1], str(portable(reason)), rows)
    finally:
        shutil.rmtree(folder, ignore_errors=True)


def _listen(requests: BinaryIO, pending: "queue.SimpleQueue[tuple[bytes, Job]]", scratch: Path) -> None:
    """The input ends when the sweep does, even by SIGKILL. No worker outlives it."""
    try:
        while True:
            pending.put(pickle.load(requests))
    finally:
        shutil.rmtree(scratch, ignore_errors=True)
        if sys.platform != "win32":
            with contextlib.suppress(OSError):
                os.killpg(os.getpid(), signal.SIGKILL)
        os._exit(0)


class _Replies(logging.Handler):
    """As a handler, it tells the sweep what is being compiled, which can take a minute."""

    def __init__(self, file: BinaryIO) -> None:
        super().__init__()
        self._file = file

    def send(self, reply: Outcome | str) -> None:
        self._file.write(pickle.dumps(reply))
        self._file.flush()

    def emit(self, record: logging.LogRecord) -> None:
        with contextlib.suppress(OSError):
            self.send(record.getMessage())


def main() -> None:
    requests, replies, scratch = open(os.dup(0), "rb"), _Replies(open(os.dup(1), "wb")), Path(sys.argv[1])  # noqa: SIM115
    nowhere = os.open(os.devnull, os.O_RDWR)
    os.dup2(nowhere, 0)  # What a script reads or prints must not be ours.
    os.dup2(nowhere, 1)
    show_compiling(replies)
    pending = queue.SimpleQueue[tuple[bytes, Job]]()
    threading.Thread(target=_listen, args=(requests, pending, scratch), daemon=True).start()
    while True:
        work, job = pending.get()
        target, inputs = pickle.loads(work)
        replies.send(run_job(target, inputs, job, scratch / "point"))


if __name__ == "__main__":
    main()
