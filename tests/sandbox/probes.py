"""What a subverted worker might try. Each target is something that the test made for it."""

import ctypes
import errno
import json
import mmap
import os
import resource
import signal
import socket

libc = ctypes.CDLL(None, use_errno=True)


def call(function, *arguments):
    if getattr(libc, function)(*map(ctypes.c_long, arguments)) < 0:
        raise OSError(ctypes.get_errno(), function)


def connect(family, kind, address):
    with socket.socket(family, kind) as peer:
        peer.connect(address)
        peer.send(b"hello")


def fork():
    if (child := os.fork()) == 0:
        os._exit(0)
    os.waitpid(child, 0)


def attempts(folder, tcp, udp, victim, model):
    ptrace_seize, set_death_signal = 0x4206, 1
    return {
        "read a file": lambda: os.open(f"{folder}/secret", os.O_RDONLY),
        "write a file": lambda: os.open(f"{folder}/secret", os.O_WRONLY),
        "create a file": lambda: os.open(f"{folder}/new", os.O_CREAT),
        "list a folder": lambda: os.listdir(folder),
        "change a mode": lambda: os.chmod(f"{folder}/secret", 0o600),
        "change the model's mode": lambda: os.fchmod(model, 0o600),
        "reopen the model": lambda: os.open(f"/proc/self/fd/{model}", os.O_WRONLY),
        "delete a file": lambda: os.unlink(f"{folder}/secret"),
        "TCP": lambda: connect(socket.AF_INET, socket.SOCK_STREAM, ("127.0.0.1", tcp)),
        "UDP": lambda: connect(socket.AF_INET, socket.SOCK_DGRAM, ("127.0.0.1", udp)),
        "Unix socket": lambda: connect(socket.AF_UNIX, socket.SOCK_STREAM, f"{folder}/socket"),
        "fork": fork,
        "spawn": lambda: os.waitpid(os.posix_spawn("/bin/sh", ["sh", "-c", ":"], {}), 0),
        "signal": lambda: os.kill(victim, signal.SIGCONT),
        "signal a thread": lambda: call("tgkill", victim, victim, signal.SIGCONT),
        "renice": lambda: os.setpriority(os.PRIO_PROCESS, victim, 19),
        "limit another": lambda: resource.prlimit(victim, resource.RLIMIT_CORE, (0, 0)),
        "ptrace": lambda: call("ptrace", ptrace_seize, victim, 0, 0),
        "map code": lambda: mmap.mmap(-1, 4096, prot=mmap.PROT_READ | mmap.PROT_EXEC),
        "outlive the host": lambda: call("prctl", set_death_signal, 0, 0, 0, 0),
    }


def outcomes(*targets):
    """JSON: "done" or the error's name, by attempt."""
    found = {}
    for name, attempt in attempts(*targets).items():
        try:
            attempt()
            found[name] = "done"
        except OSError as error:
            found[name] = errno.errorcode[error.errno]
    return json.dumps(found)
