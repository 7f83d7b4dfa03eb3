"""Watching a child's standard error on its way to ours, so that a failure can be explained."""

import os
import select
import subprocess
import sys
import threading
from contextlib import suppress

if sys.platform != "win32":
    import fcntl
    import termios
    import tty

KEPT_BYTES = 1 << 18
_CHUNK = 1 << 16
_STDOUT, _STDERR = 1, 2


class ErrorTap:
    """Copies a child's standard error to ours and keeps its tail. If ours is a terminal, the child gets a pty."""

    def __init__(self, *, enabled: bool) -> None:
        self.streams: dict[str, int] = {}  # for Popen
        self._kept = bytearray()
        self._child_ended = threading.Event()
        self._thread = threading.Thread(target=self._copy)
        self._terminal = enabled and os.isatty(_STDERR)
        if not enabled:
            return
        self._read_end, self._child_end = os.openpty() if self._terminal else os.pipe()
        self.streams["stderr"] = self._child_end
        if self._terminal:
            tty.setraw(self._child_end)
            self.resize()
        elif os.path.sameopenfile(_STDOUT, _STDERR):
            self.streams["stdout"] = self._child_end  # After 2>&1 the two must stay in order.

    def __enter__(self) -> "ErrorTap":
        return self

    def __exit__(self, *_: object) -> None:
        self._child_ended.set()
        if self._thread.ident:
            self._thread.join()
        elif self.streams:
            os.close(self._read_end)
            os.close(self._child_end)

    @property
    def text(self) -> str:
        return self._kept.decode(errors="replace")

    def start(self) -> None:
        """Begin to copy, once the child has its streams."""
        if self.streams:
            os.close(self._child_end)
            self._thread.start()

    def resize(self) -> None:
        if self._terminal:
            with suppress(OSError):
                fcntl.ioctl(self._read_end, termios.TIOCSWINSZ, fcntl.ioctl(_STDERR, termios.TIOCGWINSZ, bytes(8)))

    def _copy(self) -> None:
        # An OSError means that the pty has closed or our reader has gone. Closing our end passes that to the child.
        with os.fdopen(self._read_end, "rb", buffering=0) as source, suppress(OSError):
            left = KEPT_BYTES  # The most that the child can have left in the pipe when it ended.
            while left > 0:
                ended = self._child_ended.is_set()
                if select.select([source], [], [], 0.05)[0]:
                    if not (data := source.read(_CHUNK)):
                        return
                    self._pass_on(data)
                    left -= len(data) if ended else 0
                elif ended:
                    break
            # A descendant still has the pipe, and would die of SIGPIPE if nobody read it.
            subprocess.Popen(["cat"], stdin=source, stdout=_STDERR, stderr=subprocess.DEVNULL)

    def _pass_on(self, data: bytes) -> None:
        self._kept += data
        del self._kept[:-KEPT_BYTES]
        while data:
            try:
                data = data[os.write(_STDERR, data) :]
            except BlockingIOError:
                select.select([], [_STDERR], [])
