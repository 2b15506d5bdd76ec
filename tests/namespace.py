"""Runs a command where there is no network but loopback, and sees that it leaves no process.

Ray listens on every interface, and looks for cloud metadata when it starts. So it only runs here.
"""

import ctypes
import os
import secrets
import signal
import socket
import struct
import subprocess
import sys
import tempfile
from contextlib import suppress
from pathlib import Path

import psutil

_SET_FLAGS, _UP = 0x8914, 1  # SIOCSIFFLAGS and IFF_UP, from netdevice(7).
_SET_PARENT_DEATH_SIGNAL = 1  # PR_SET_PDEATHSIG, from prctl(2).
_SECONDS_TO_END = 60


def launcher():
    """The words to put before a command. Raises OSError, with the reason, if there are none."""
    # Without privileges, a network namespace can only be made within a user namespace.
    for options in (["--net"], ["--map-root-user", "--net"]):
        words = ["unshare", *options, sys.executable, __file__]
        tried = subprocess.run([*words, "true"], capture_output=True, text=True)
        if tried.returncode == 0:
            return words
    raise OSError(tried.stderr.strip().rpartition("\n")[2])


def interfaces_up():
    return {name for name, state in psutil.net_if_stats().items() if state.isup}


def _neighbours():
    """The other processes in this namespace, all of which the command started."""
    found = []
    for process in psutil.process_iter():
        with suppress(OSError):
            if Path(f"/proc/{process.pid}/ns/net").samefile("/proc/self/ns/net"):
                found.append(process)
    return [process for process in found if process.pid != os.getpid()]


def _end_neighbours():
    """Kills until none is left, since Ray starts workers meanwhile. Says whether there were any."""
    ended = {}
    while left := _neighbours():
        for process in left:
            with suppress(psutil.NoSuchProcess):
                ended.setdefault(process.pid, process.name())
                process.kill()
    if ended:
        print("Left running:", ", ".join(ended.values()), file=sys.stderr)
    return bool(ended)


def _main(command):
    import fcntl

    if interfaces_up():
        sys.exit("This is not a new network namespace.")
    with socket.socket() as control:
        fcntl.ioctl(control, _SET_FLAGS, struct.pack("16sH22x", b"lo", _UP))
    # To reach the clean-up below when told to stop, and when the caller dies.
    signal.signal(signal.SIGTERM, lambda number, _: sys.exit(128 + number))
    ctypes.CDLL(None).prctl(_SET_PARENT_DEATH_SIGNAL, signal.SIGTERM)
    # A short path, since Ray keeps sockets there. With a token given, it leaves ~/.ray alone.
    with tempfile.TemporaryDirectory(dir="/tmp") as folder:
        environment = {key: text for key, text in os.environ.items() if not key.startswith("RAY_")}
        environment |= {
            "RAY_TMPDIR": folder,
            "RAY_AUTH_TOKEN": secrets.token_hex(),
            "RAY_USAGE_STATS_ENABLED": "0",
        }
        try:
            status = subprocess.call(command, env=environment)
            if status == 0:
                psutil.wait_procs(_neighbours(), _SECONDS_TO_END)
        finally:
            for number in signal.SIGINT, signal.SIGTERM:
                signal.signal(number, signal.SIG_IGN)
            any_left = _end_neighbours()
    sys.exit(status or any_left)


if __name__ == "__main__":
    _main(sys.argv[1:])
