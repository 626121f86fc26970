"""Runs flyrec with a terminal for its standard output."""
import fcntl
import os
import pty
import struct
import subprocess
import termios

import pytest

from support import FLYREC, TIMEOUT


def on_terminal(*words, width=None, **env):
    """Returns the bytes that it printed. Without a width, the terminal has no size."""
    ours, theirs = pty.openpty()
    if width is not None:
        fcntl.ioctl(theirs, termios.TIOCSWINSZ, struct.pack("4H", 24, width, 0, 0))
    process = subprocess.Popen([FLYREC, *words], stdout=theirs,
                               env={**os.environ, "TERM": "xterm", "NO_COLOR": "", **env})
    os.close(theirs)
    output = b""
    with pytest.raises(OSError):
        while True:
            output += os.read(ours, 4096)
    os.close(ours)
    assert process.wait(TIMEOUT) == 0
    return output
