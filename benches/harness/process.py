"""Remote calls to an object in a child process, so that each library has a process to itself."""

import signal
import subprocess
import sys
from collections.abc import Callable, Mapping
from multiprocessing.connection import Connection, Pipe
from typing import Any

#: What `WorkerProcess.request` raises if the process has died.
WORKER_ERRORS = (EOFError, ConnectionError)


class WorkerProcess:
    """Runs `module`, which calls `serve_requests`. Its server is constructed from `arguments`.

    The process is stopped between requests, so that its idle threads cannot spin.
    """

    def __init__(
        self,
        module: str,
        environment: Mapping[str, str],
        *arguments: object,
        stdout: int | None = None,
    ) -> None:
        self.connection, child_end = Pipe()
        flags = ["-B"] if sys.dont_write_bytecode else []
        self.process = subprocess.Popen(
            [sys.executable, *flags, "-m", f"{__package__}.{module}", str(child_end.fileno())],
            pass_fds=[child_end.fileno()],
            env=environment,
            stdout=stdout,
        )
        child_end.close()
        self.connection.send(arguments)

    def request(self, method: str, *arguments: object) -> Any:
        self.process.send_signal(signal.SIGCONT)
        self.connection.send((method, *arguments))
        response = self.connection.recv()
        self.process.send_signal(signal.SIGSTOP)
        return response

    def wait_for_exit(self) -> int:
        """Lets the process exit normally, and returns its status."""
        self.connection.close()
        self.process.send_signal(signal.SIGCONT)
        return self.process.wait()

    def close(self) -> None:
        self.process.kill()
        self.process.wait()


def serve_requests(make_server: Callable[..., object]) -> None:
    """The main function of a worker. Returns when the parent closes the connection."""
    connection = Connection(int(sys.argv[1]))
    server = make_server(*connection.recv())
    while True:
        try:
            method, *arguments = connection.recv()
        except EOFError:
            return
        connection.send(getattr(server, method)(*arguments))
