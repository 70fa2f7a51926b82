"""A trial parse in a child process, for source that could keep clang busy without end.

Macros and templates can grow exponentially, and a call into clang cannot be interrupted.
This file is also the child's program.
"""

import faulthandler
import json
import os
import subprocess
import sys
import threading
from functools import cache

MAX_SECONDS = 20
MAX_BYTES = 2 * 2**30

_lock = threading.Lock()


@cache
def _child(parent: int) -> "subprocess.Popen[str]":
    """One child for each process. It ends when its parent closes the pipe."""
    # -P keeps this folder, with its own types.py, off the child's import path.
    command = [sys.executable, "-P", __file__]
    pipe = subprocess.PIPE
    return subprocess.Popen(command, stdin=pipe, stdout=pipe, stderr=subprocess.DEVNULL, text=True)


def parse_ends(main: str, flags: list[str], files: dict[str, str]) -> bool:
    """Whether clang gets through the source within the limits."""
    with _lock:
        child = _child(os.getpid())
        assert child.stdin and child.stdout
        answer = ""
        try:
            print(json.dumps([main, flags, files, MAX_SECONDS]), file=child.stdin, flush=True)
            answer = child.stdout.readline()
        finally:
            if not answer:
                child.kill()
                child.communicate()
                _child.cache_clear()
        return bool(answer)


def _serve() -> None:
    from clang import cindex

    if sys.platform == "linux":
        import resource

        hard = resource.getrlimit(resource.RLIMIT_DATA)[1]
        resource.setrlimit(
            resource.RLIMIT_DATA, (MAX_BYTES if hard < 0 else min(MAX_BYTES, hard), hard)
        )
    index = cindex.Index.create()
    for request in sys.stdin:
        main, flags, files, seconds = json.loads(request)
        faulthandler.dump_traceback_later(seconds, exit=True)
        index.parse(main, flags, list(files.items()))
        faulthandler.cancel_dump_traceback_later()
        print("done", flush=True)


if __name__ == "__main__":
    _serve()
