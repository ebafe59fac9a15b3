"""`--scheduler`: doing a command's heavy work on a Dask cluster."""

import importlib
import logging
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from typing import Annotated, Any

from typer import Option

import melonwood
from melonwood._errors import InputError
from melonwood._wording import counted
from melonwood.cli import console

Scheduler = Annotated[
    str | None,
    Option(
        metavar="ADDRESS",
        help="Work on the Dask cluster whose scheduler is at this address, such as "
        "tcp://host:8786. The word local starts one on this machine.",
    ),
]

_SECONDS_TO_CONNECT = 10


@contextmanager
def connected(address: str | None) -> Iterator[None]:
    """Send the work inside this block to the cluster at `address`, if one is given."""
    if address is None:
        yield
        return
    try:
        importlib.import_module("melonwood.cluster")
    except ImportError as error:
        raise InputError(str(error)) from None
    import joblib
    from distributed import Client, KilledWorker

    with ExitStack() as stack:
        cluster = stack.enter_context(_local_cluster()) if address == "local" else address
        try:
            client = stack.enter_context(Client(cluster, timeout=_SECONDS_TO_CONNECT))
        except OSError:
            raise InputError(f"No Dask scheduler answers at {address}.") from None
        except ValueError as error:
            raise InputError(f"--scheduler cannot use {address!r}: {error}.") from None
        _check_workers(client)
        try:
            with joblib.parallel_config(backend="dask"):
                yield
        except KeyboardInterrupt:
            logging.getLogger("asyncio").disabled = True  # It would list each abandoned wait.
            raise
        except KilledWorker:
            raise InputError(
                "Workers kept dying on one task, most likely for want of memory. Give them more, "
                "or write the files with smaller row groups."
            ) from None


def _local_cluster() -> Any:
    from distributed import LocalCluster

    from melonwood._threads import thread_count

    return LocalCluster(
        n_workers=thread_count(None),
        threads_per_worker=1,
        host="127.0.0.1",
        dashboard_address=None,
        scheduler_kwargs={"dashboard_address": "127.0.0.1:0"},
        silence_logs=logging.CRITICAL,
    )


def _check_workers(client: Any) -> None:
    """Refuse workers that would fail, or give another result than this machine."""

    def installed() -> str:  # Nested, so that it travels whole to a worker without melonwood.
        try:
            return importlib.import_module("melonwood").__version__
        except ImportError:
            return "none"

    if not client.nthreads():
        console.note("Waiting for a worker to join the cluster.")
        client.wait_for_workers(1)
    versions = client.run(installed)
    for worker, version in versions.items():
        if version != melonwood.__version__:
            raise InputError(
                f"Every worker needs melonwood {melonwood.__version__}, but {worker} has {version}."
            )
    console.note(f"Working on a cluster of {counted(len(versions), 'worker')}.")
