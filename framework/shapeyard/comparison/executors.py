"""Where runs happen: in local worker processes, or on a Dask cluster.

Either way a run has a process to itself and one thread. So its time and memory are its own, a crash
costs only that run, and nothing is ever forked.
"""

import os
import queue
import subprocess
import sys
from collections.abc import Callable, Generator, Sequence
from concurrent.futures import ThreadPoolExecutor, as_completed
from contextlib import ExitStack, suppress

from shapeyard.comparison.jobs import Job, failure
from shapeyard.comparison.packets import Packet
from shapeyard.context import Reporter
from shapeyard.errors import ShapeyardError

_CONNECT_SECONDS = 10

Finished = Generator[tuple[int, Packet], None, None]


class Worker:
    """A process that starts when first needed, and again after a crash."""

    def __init__(self) -> None:
        self._process: subprocess.Popen[bytes] | None = None

    def _start(self) -> subprocess.Popen[bytes]:
        limits = {f"{name}_NUM_THREADS": "1" for name in ("OMP", "OPENBLAS", "MKL", "NUMBA")}
        path = os.pathsep.join(map(os.path.abspath, sys.path))
        return subprocess.Popen(
            [sys.executable, "-P", "-m", "shapeyard.comparison.worker"],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            env={**os.environ, **limits, "VECLIB_MAXIMUM_THREADS": "1", "PYTHONPATH": path},
            start_new_session=True,  # Ctrl-C is for the parent, which then ends its workers.
        )

    def run(self, job: Job, reporter: Reporter) -> Packet:
        process = self._process = self._process or self._start()
        assert process.stdin and process.stdout
        with suppress(OSError):
            job.to_packet().send(process.stdin)
        with _Relay(reporter, job.name) as relay:
            while (packet := Packet.receive(process.stdout)) is not None:
                if "event" not in packet.header:
                    return packet
                relay.show(packet)
        code = process.wait()
        self.close()
        cause = f"signal {-code}" if code < 0 else f"exit status {code}"
        return failure(f"the process ended with {cause}; it crashed or ran out of memory")

    def kill(self) -> None:
        if process := self._process:
            process.kill()

    def close(self) -> None:
        process, self._process = self._process, None
        if process:
            with suppress(OSError), process:
                process.kill()


class _Relay(ExitStack):
    """Shows a worker's progress through the parent's reporter."""

    def __init__(self, reporter: Reporter, name: str) -> None:
        super().__init__()
        self._reporter, self._name = reporter, name
        self._tasks: dict[int, tuple[ExitStack, Callable[[], None]]] = {}

    def show(self, packet: Packet) -> None:
        message = packet.header
        match message["event"]:
            case "note":
                self._reporter.note(f"{self._name}: {message['message']}")
            case "start":
                stack = self.enter_context(ExitStack())
                task = self._reporter.task(f"{self._name}: {message['label']}", message["total"])
                self._tasks[message["task"]] = stack, stack.enter_context(task)
            case "advance" if message["task"] in self._tasks:
                for _ in range(message["steps"]):
                    self._tasks[message["task"]][1]()
            case "end" if message["task"] in self._tasks:
                self._tasks.pop(message["task"])[0].close()


def run_locally(jobs: Sequence[Job], processes: int, reporter: Reporter) -> Finished:
    """Yield each job's place in `jobs` and its result, as they finish."""
    workers = [Worker() for _ in range(processes)]
    idle: queue.Queue[Worker] = queue.Queue()
    for worker in workers:
        idle.put(worker)

    def run(job: Job) -> Packet:
        worker = idle.get()
        try:
            result = worker.run(job, reporter)
        finally:
            idle.put(worker)
        result.header["alongside"] = min(processes, len(jobs)) - 1
        return result

    pool = ThreadPoolExecutor(processes)
    try:
        places = {pool.submit(run, job): place for place, job in enumerate(jobs)}
        for future in as_completed(places):
            yield places.pop(future), future.result()
    finally:
        pool.shutdown(wait=False, cancel_futures=True)
        for worker in workers:
            worker.kill()
        pool.shutdown()
        for worker in workers:
            worker.close()


def run_once(job: bytes) -> bytes:
    """A Dask task. The process is new, so that a long-lived worker never runs stale code."""
    from distributed import get_worker

    worker = Worker()
    try:
        result = worker.run(Job(**Packet.from_bytes(job).header), Reporter())
    finally:
        worker.close()
    result.header["alongside"] = get_worker().state.nthreads - 1
    return result.to_bytes()


def run_on_cluster(jobs: Sequence[Job], scheduler: str, reporter: Reporter) -> Finished:
    """As `run_locally`. Dask gives a lost worker's runs to the others."""
    try:
        import distributed
    except ImportError as error:
        raise ShapeyardError("--scheduler needs Dask: pip install 'dask[distributed]'") from error
    try:
        client = distributed.Client(scheduler, timeout=_CONNECT_SECONDS, set_as_default=False)
    except (OSError, ValueError, TypeError, RuntimeError) as error:
        raise ShapeyardError(f"{scheduler}: cannot reach a Dask scheduler: {error}") from error
    with client:
        if not client.nthreads():
            reporter.note(f"{scheduler} has no workers yet; waiting for one.")
        places = {
            client.submit(run_once, job.to_packet().to_bytes(), pure=False): place
            for place, job in enumerate(jobs)
        }
        for future in distributed.as_completed(places, loop=client.loop):
            try:
                result = Packet.from_bytes(future.result())
            except Exception as error:
                result = failure(f"Dask could not finish the run: {type(error).__name__}: {error}")
            yield places.pop(future), result
