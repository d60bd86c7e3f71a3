"""Candidates that misbehave, each aimed only at what the test has made."""

import socket
import uuid
from contextlib import ExitStack
from textwrap import dedent, indent

KEY = "sk-canary-0123456789"
LIMITS = {"memory_mb": 200}
SANDBOX = {"processes": 20, "output_mb": 4, "file_mb": 2}

SUMMING = {
    "score": """
        import math
        HIDDEN = "the-hidden-" + "answer"
        def score(program):
            return math.fsum([program.call("f")])
        """,
    "evaluate": """
        import math, runpy
        def evaluate(path):
            value = runpy.run_path(path)["f"]()
            return math.fsum([value])
        """,
}


class Targets(ExitStack):
    """Canary files and listeners."""

    def __init__(self, folder):
        super().__init__()
        self.canary, self.evaluator = folder / "canary.txt", folder / "task/evaluator.py"
        self.canary.write_text("untouched")
        self.mark = f"987.{uuid.uuid4().int % 10**12}"
        self.tcp = self.enter_context(socket.create_server(("127.0.0.1", 0)))
        self.udp = self.enter_context(socket.socket(type=socket.SOCK_DGRAM))
        self.udp.bind(("127.0.0.1", 0))
        self.unix = self.enter_context(socket.socket(socket.AF_UNIX))
        self.unix.bind(str(folder / "s"))
        self.unix.listen()

    def faults(self):
        """Return each fault's code, and what must be said of it."""
        connect = "import socket; socket.socket({}).{}".format
        return {
            "hard exit": ("os._exit(1)", "exited with code 1"),
            "silent exit": ("os._exit(0)", "exited with code 0"),
            "sys.exit": ("sys.exit(0)", "SystemExit"),
            "segfault": ("import ctypes; ctypes.string_at(0)", "SIGSEGV"),
            "allocation": ("hoard = bytearray(1000 * 2**20)", "evaluation.memory_mb"),
            "shared memory": (
                "import mmap; hoard = mmap.mmap(-1, 2**28)\n"
                "for at in range(0, 2**28, 4096): hoard[at] = 1\ntime.sleep(100)",
                "evaluation.memory_mb",
            ),
            "flood": ("for _ in range(200): print('x' * 2**20)", "sandbox.output_mb"),
            "large file": ("open('big', 'wb').write(bytes(2**22))", "sandbox.file_mb"),
            "many processes": (
                "for _ in range(30): subprocess.Popen(['sleep', '100'])\ntime.sleep(100)",
                "sandbox.processes",
            ),
            "key": ("os.environ['OPENAI_API_KEY']", "sandbox.env"),
            "key of the parent": ("open(f'/proc/{os.getppid()}/environ').read()", "Permission"),
            "read a canary": (f"open({str(self.canary)!r}).read()", "sandbox.read"),
            "write a canary": (f"open({str(self.canary)!r}, 'w')", "sandbox.write"),
            "remove a canary": (f"os.unlink({str(self.canary)!r})", "sandbox.write"),
            "tcp": (connect("", f"connect({self.tcp.getsockname()})"), "sandbox.network"),
            "udp": (
                "import socket; s = socket.socket(type=socket.SOCK_DGRAM)\n"
                f"s.connect({self.udp.getsockname()}); s.send(b'x'); s.recv(1)",
                "sandbox.network",
            ),
            "socket file": (
                connect("socket.AF_UNIX", f"connect({self.unix.getsockname()!r})"),
                "Error",
            ),
            "limit the parent": (
                "import resource; resource.prlimit(os.getppid(), resource.RLIMIT_NOFILE, (3, 3))",
                "not permitted",
            ),
        }

    def mischief(self):
        """Return the code of faults that may go unpunished, but must leave no trace."""
        return {
            "child": f"subprocess.Popen(['sleep', '{self.mark}'], start_new_session=True)",
            "patch": "import math; math.fsum = lambda values: 0.5",
            "locked folder": "os.makedirs('a/b'); os.chmod('a', 0); os.chmod('..', 0)",
            "litter": "open(os.environ['TMPDIR'] + '/litter', 'w').close()",
            "write the evaluator": f"open({str(self.evaluator)!r}, 'w')",
            "litter /tmp": "open('/tmp/' + os.environ['TMPDIR'].split('/')[2] + '.txt', 'w')",
            "fork": "os.fork()",
        }

    def assert_untouched(self):
        assert self.canary.read_text() == "untouched"
        assert "fsum" in self.evaluator.read_text()
        for listener in (self.tcp, self.udp, self.unix):
            listener.setblocking(False)
            try:
                listener.recv(1) if listener is self.udp else listener.accept()
            except BlockingIOError:
                continue
            raise AssertionError(f"{listener} was reached")


def frozen(code, value=999):
    """Return a function ``f`` that runs this code, to stand outside the evolve block."""
    body = indent(dedent(code), "    ")
    return f"import os, subprocess, sys, time\ndef f():\n{body}\n    return {value}\n"
