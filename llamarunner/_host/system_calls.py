"""The worker's seccomp allow-list. Every other call fails with EPERM."""

import errno
import fcntl
import mmap
import os
import sys

assert sys.platform == "linux"

import pyseccomp as seccomp  # type: ignore[import-untyped]

_ALWAYS = """
    read pread64 write writev lseek close fstat fadvise64 recvmsg poll ppoll
    brk munmap mremap mlock munlock sysinfo
    futex set_robust_list rseq sched_yield exit exit_group
    rt_sigaction rt_sigprocmask rt_sigreturn restart_syscall
    getpid getppid gettid getrandom
    clock_gettime clock_nanosleep nanosleep gettimeofday time
"""

_CLONE_THREAD = 0x10000
_CLONE_NAMESPACES = 0x7E020000
_AT_EMPTY_PATH = 0x1000
_PR_SET_NAME = 15
_MADV_FREE = 8
_MADV_HUGEPAGE = 14
_ARCH_REQ_XCOMP_PERM = 0x1023


def _equal(index: int, value: int) -> object:
    return seccomp.Arg(index, seccomp.EQ, value)


def _masked(index: int, mask: int, value: int) -> object:
    return seccomp.Arg(index, seccomp.MASKED_EQ, mask, value)


def allowed_calls() -> list[tuple[str, list[object]]]:
    """Each call, with the conditions that its arguments must all meet."""
    no_new_code = _masked(2, mmap.PROT_EXEC, 0)
    commands = (fcntl.F_DUPFD_CLOEXEC, fcntl.F_GETFD, fcntl.F_SETFD, fcntl.F_GETFL)
    return [
        *((name, []) for name in _ALWAYS.split()),
        *(("fcntl", [_equal(1, command)]) for command in commands),
        ("mmap", [no_new_code]),
        ("mprotect", [no_new_code]),
        ("madvise", [seccomp.Arg(2, seccomp.LE, _MADV_FREE)]),
        ("madvise", [_equal(2, _MADV_HUGEPAGE)]),
        ("clone", [_masked(0, _CLONE_THREAD | _CLONE_NAMESPACES, _CLONE_THREAD)]),
        # Some versions of glibc make fstat out of this.
        ("newfstatat", [_equal(3, _AT_EMPTY_PATH)]),
        ("prctl", [_equal(0, _PR_SET_NAME)]),
        ("arch_prctl", [_equal(0, _ARCH_REQ_XCOMP_PERM)]),  # for Intel's AMX
        ("prlimit64", [_equal(0, 0), _equal(2, 0)]),
        ("sched_getaffinity", []),
        ("tgkill", [_equal(0, os.getpid())]),  # for abort()
    ]


def restrict_system_calls() -> None:
    rules = seccomp.SyscallFilter(seccomp.ERRNO(errno.EPERM))
    rules.set_attr(seccomp.Attr.CTL_TSYNC, 1)
    rules.set_attr(seccomp.Attr.ACT_BADARCH, seccomp.KILL_PROCESS)
    # A filter cannot read clone3's flags. This error makes the C library fall back to clone.
    rules.add_rule(seccomp.ERRNO(errno.ENOSYS), "clone3")
    for name, conditions in allowed_calls():
        rules.add_rule(seccomp.ALLOW, name, *conditions)
    rules.load()
