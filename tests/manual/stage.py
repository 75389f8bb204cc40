"""A page's surroundings: a scratch folder that looks like a clone, a shell in it, and the test's own servers."""

import json
import os
import re
import shlex
import shutil
import sys
from contextlib import ExitStack
from pathlib import Path

from benchmarks.control_plane import control_plane
from placement_worker.devbroker import free_port
from tests.kubernetes.cluster import Cluster
from tests.manual.calls import calls
from tests.manual.shell import Shell
from tests.support.brokers import unique_prefix
from tests.support.kubernetes import require_programs
from tests.support.workers import ROOT, Worker

_BIN = Path(sys.executable).parent


class Stage(ExitStack):
    """The keys of `exits`, `typed` and `cues` are how a command starts."""

    def __init__(self, root, kafka):
        super().__init__()
        self.root, self.folder, self.kafka, self.prefix = root, root / "clone", kafka, unique_prefix()
        self.exits = {}  # other than 0
        self.typed = {}  # the answer to its question; the block after it shows its output
        self.cues = {}  # what must happen just before it
        self.replacements = {}  # by regular expression
        self._unused, self._addresses, self._cluster = None, set(), None
        self.http = self.new_address()
        self.env = {name: value for name, value in os.environ.items() if not name.startswith(("PLACEMENT_", "OTEL_"))}
        self.env |= {
            "PATH": os.pathsep.join([str(root / "bin"), str(_BIN), os.environ["PATH"]]),
            "PLACEMENT_PREFIX": self.prefix,
            "PLACEMENT_HTTP": self.http,
            "KUBECONFIG": str(root / "kubeconfig"),
            "KUBECACHEDIR": str(root / "cache"),
            "COLUMNS": "200",
        }
        self._make_clone()

    def open_shell(self):
        self.env["PLACEMENT_BOOTSTRAP_SERVERS"] = self.kafka
        self._unused = {*self.exits, *self.typed, *self.cues}
        (logs := self.root / "logs").mkdir()
        self.shell = self.enter_context(Shell(self.folder, logs, self.env))

    def new_address(self):
        return self.own(f"127.0.0.1:{free_port()}")

    def own(self, address):
        self._addresses.add(address)
        return address

    def start_worker(self, *flags, prefix=None):
        """The first serves the page's address."""
        http, self.env["PLACEMENT_HTTP"] = self.env["PLACEMENT_HTTP"], "127.0.0.1:0"
        log = self.root / f"worker-{free_port()}.log"
        worker = self.enter_context(Worker(self.kafka, prefix or self.prefix, log, "--http", http, *flags))
        worker.wait_until_serving()

    def start_kubernetes(self):
        programs = require_programs("kube-apiserver", "etcd", "kubectl", "helm")
        (folder := self.root / "kubernetes").mkdir()
        server = self.enter_context(control_plane(programs, folder))
        server.write_kubeconfig(self.root / "kubeconfig").chmod(0o600)
        self._cluster = Cluster(server)
        return self._cluster

    def write(self, name, text):
        (path := self.folder / name).parent.mkdir(parents=True, exist_ok=True)
        path.write_text(text)
        return path

    def write_program(self, path, script):
        self.write(path, f"#!/bin/sh\n{script}\n").chmod(0o755)

    def run(self, text):
        code, printed = self.shell.run(text)
        assert code == 0, f"{text}\n{printed}"
        return printed

    def send(self, *events, cell="default", wait=False):
        lines = shlex.quote("\n".join(map(json.dumps, events)))
        self.run(f"echo {lines} | placement-worker submit --cell {cell} {'--wait' * wait} -")

    def lookup(self, table, command):
        start = next((start for start in table if command.text.startswith(start)), None)
        self._unused.discard(start)
        return table.get(start)

    def before(self, command):
        if cue := self.lookup(self.cues, command):
            cue()

    def unused(self):
        """What the scene says of commands that the page doesn't have."""
        return self._unused

    def redirect(self, text):
        """Puts the test's servers in the place of the manual's."""
        usual = {
            r"(127\.0\.0\.1|localhost):9092": self.kafka,
            r"(127\.0\.0\.1|localhost):8080": self.http,
            r"\bplacement\.(?=nodes|tasks|decisions|rejected|state)": f"{self.prefix}.",
        }
        for pattern, replacement in (self.replacements | usual).items():
            text = re.sub(pattern, replacement, text)
        return text

    def check_addresses(self, text):
        """Refuses a command that would reach a server which is not the test's."""
        for call in calls(text):
            line = " ".join(call)
            if call[0] in ("kubectl", "helm") or call[:2] == ["placement-worker", "kube"]:
                assert self._cluster, f"its scene must call start_kubernetes(): {text}"
            if call[:2] == ["make", "run"] or call[:2] == ["placement-worker", "dev-broker"]:
                ports = {f"127.0.0.1:{port}" for port in re.findall(r"-port (\d+)", line)}
                assert ports and ports <= self._addresses, f"its scene must move its ports: {text}"
        if not text.startswith("helm "):  # a chart's values are only stored, as no kubelet runs
            named = re.findall(r"(?<=://)[\w.:-]+|(?<![\w.:/-])(?:[a-z][\w.-]*|[\d.]{7,}):\d{2,5}\b", text)
            strangers = set(named) - self._addresses - set(self.kafka.split(","))
            assert not strangers, f"its scene must replace {strangers}: {text}"

    def _make_clone(self):
        for name in ("examples", "deploy"):
            shutil.copytree(ROOT / name, self.folder / name)
        for name in ("Makefile", "pyproject.toml", "constraints.txt"):
            shutil.copy(ROOT / name, self.folder)
        # `make` finds its virtual environment made, and so installs nothing.
        self.write_program(".venv/bin/python", f'exec {shlex.quote(sys.executable)} "$@"')
        self.write(".venv/bin/activate", f". {shlex.quote(str(_BIN / 'activate'))}")
        self.write(".venv/.runnable", "")
