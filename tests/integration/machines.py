"""Places where a test can start commands: this machine, with or without an emulated card, or guests."""

import itertools
import os
import re
import secrets
import shlex
import shutil
import signal
import subprocess
import time
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
CACHE = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "rdmabench"
NEWEST_RDMA_CORE = CACHE / "rdma-core-newest"
DEADLINE = 240
# With this no command looks for a token in the home folder, or makes one there.
TOKEN = os.environ["RDMABENCH_TOKEN"] = secrets.token_hex(16)


def wait_until(condition, what, seconds=DEADLINE):
    deadline = time.monotonic() + seconds
    while not (value := condition()):
        assert time.monotonic() < deadline, f"waited {seconds} s for {what() if callable(what) else what}"
        time.sleep(0.02)
    return value


def read(path):
    return path.read_text(errors="replace") if path.exists() else ""


def unpacked_program(name):
    program = shutil.which(name) or shutil.which(name, path=CACHE / "bin")
    assert program, f"{name} is missing; 'ci/install test' fetches it"
    return program


class Job:
    """A command whose output and exit status appear in files."""

    def __init__(self, machine, stem, words):
        self.machine = machine
        self.stem = stem
        self.command = shlex.join(words)

    @property
    def stdout(self):
        return read(self.stem.with_suffix(".out"))

    @property
    def stderr(self):
        return read(self.stem.with_suffix(".err"))

    def has_ended(self):
        self.machine.check_alive()
        return read(self.stem.with_suffix(".status")).endswith("\n")

    def wait(self):
        wait_until(self.has_ended, lambda: f"the end of {self}")
        return int(read(self.stem.with_suffix(".status")))

    def wait_for_text(self, text, count=1):
        def has_said():
            ended = self.has_ended()
            said = (self.stdout + self.stderr).count(text) >= count
            assert said or not ended, f"ended without saying {text!r}: {self}"
            return said

        wait_until(has_said, lambda: f"{text!r} from {self}")

    def send(self, number):
        pid = wait_until(lambda: read(self.stem.with_suffix(".pid")).strip(), "a process id")
        self.machine.start(["bash", "-c", f"kill -{number.name[3:]} {pid}"]).wait()

    def stop(self):
        if not self.has_ended():
            self.send(signal.SIGKILL)
            self.wait()

    def __str__(self):
        return f"{self.command}\n--- stdout\n{self.stdout}\n--- stderr\n{self.stderr}"


class Machine:
    def __init__(self, folder, name, address):
        self.folder = folder
        self.address = address
        self.jobs = folder / f"jobs-{name}"
        self.jobs.mkdir()
        self.numbers = itertools.count()
        self.environment = {}
        self.runs = []
        self.prefix = []

    def start(self, words, environment=None):
        words = [str(word) for word in words]
        stem = self.jobs / str(next(self.numbers))
        environment = {"RDMABENCH_TOKEN": TOKEN} | self.environment | (environment or {})
        settings = [f"{name}={value}" for name, value in environment.items()]
        # A background job of a shell would otherwise ignore SIGINT.
        command = shlex.join(
            ["env", "--default-signal", "-u", "HRD_REGISTRY_IP", *settings, *self.prefix, *words]
        )
        files = shlex.quote(str(stem))
        script = (
            f"cd {shlex.quote(str(self.folder))}\n"
            f"{command} </dev/null >{files}.out 2>{files}.err &\n"
            f"echo $! >{files}.pid; wait $! 2>/dev/null; echo $? >{files}.status\n"
        )
        self.launch(stem, script)
        return Job(self, stem, words)

    def shell(self, script):
        job = self.start(["bash", "-ec", script])
        assert job.wait() == 0, str(job)
        return job.stdout

    def take_broken_rules(self):
        """Only an emulated card reports the rules that a program broke."""
        return []


class ThisMachine(Machine):
    def __init__(self, folder):
        super().__init__(folder, "here", "127.0.0.1")
        self.shells = []

    def launch(self, stem, script):
        self.shells = [shell for shell in self.shells if shell.poll() is None]
        self.shells.append(subprocess.Popen(["bash", "-c", script], start_new_session=True))

    def check_alive(self):
        pass

    def close(self):
        for shell in self.shells:
            if shell.poll() is None:
                os.killpg(shell.pid, signal.SIGKILL)
                shell.wait()


class CardHost(ThisMachine):
    """Every command sees an emulated card, and all of them share one fabric."""

    def __init__(self, folder, on_card, card, is_newest):
        super().__init__(folder)
        assert on_card.exists(), f"{on_card} is missing; 'ci/build -DRDMABENCH_TESTS=ON' builds it on x86-64"
        fabric = folder / "fabric"
        fabric.mkdir()
        self.prefix = [str(on_card), card, "--fabric", str(fabric), "--"]
        if is_newest:
            assert NEWEST_RDMA_CORE.exists(), f"{NEWEST_RDMA_CORE} is missing; 'ci/install cards' fetches it"
            # The programs of one rdma-core do not load with the libraries of another.
            self.prefix.insert(0, f"PATH={NEWEST_RDMA_CORE}/bin:{os.environ['PATH']}")
        self.is_newest = is_newest
        self.rules_taken = {}

    def start(self, words, environment=None):
        environment = self.environment | (environment or {})
        if self.is_newest:
            folders = [f"{NEWEST_RDMA_CORE}/lib", environment.get("LD_LIBRARY_PATH")]
            environment["LD_LIBRARY_PATH"] = ":".join(str(folder) for folder in folders if folder)
        job = super().start(words, environment)
        self.rules_taken[job] = 0
        return job

    def take_broken_rules(self):
        """The card's complaints since the last call. An agent may outlive several tests."""
        complaints = []
        for job, taken in list(self.rules_taken.items()):
            has_ended = job.has_ended()
            lines = re.findall(r"(?:emulated card|stand-in GPU): broken rule:.*", job.stderr)
            complaints += [f"{job.command}: {line}" for line in lines[taken:]]
            self.rules_taken[job] = len(lines)
            if has_ended:
                del self.rules_taken[job]
        return complaints


class Guest(Machine):
    """Runs the scripts that appear in its folder. It sleeps in `read`, since starting a program is slow."""

    def __init__(self, folder, index):
        super().__init__(folder, f"host{index}", f"192.0.2.{index}")
        self.boot = None
        self.command = (
            # Else what a running command has written would reach this machine only after half a minute.
            "for knob in expire writeback; do echo 10 >/proc/sys/vm/dirty_${knob}_centisecs; done; "
            f"cd {self.jobs.name}; mkfifo /dev/shm/never; exec 9<>/dev/shm/never; : >up; n=0; "
            "until [[ -e stop ]]; do "
            "if [[ -e $n.sh ]]; then (. ./$n.sh) & n=$((n + 1)); else read -t 0.1 -u 9; fi; done; true"
        )

    def launch(self, stem, script):
        stem.with_suffix(".new").write_text(script)
        stem.with_suffix(".new").rename(stem.with_suffix(".sh"))

    def check_alive(self):
        assert self.boot.poll() is None, f"the guest is gone:\n{read(self.folder / 'vm.log')}"

    def is_up(self):
        self.check_alive()
        return (self.jobs / "up").exists()

    def close(self):
        (self.jobs / "stop").touch()


def boot_guests(folder, driver, count):
    guests = [Guest(folder, index + 1) for index in range(count)]
    # Two guests of two CPUs each would take turns on a small machine.
    settings = {"VM_DRIVER": driver, "VM_CPUS": "2" if count == 1 else "1", "VM_TIMEOUT": "3600"}
    with (folder / "vm.log").open("w") as log:
        boot = subprocess.Popen(
            [ROOT / "ci/verbs-vm", *(guest.command for guest in guests)],
            cwd=folder,
            env=os.environ | settings,
            stdout=log,
            stderr=log,
        )
    for guest in guests:
        guest.boot = boot
    for guest in guests:
        # The first boot downloads a kernel, and for iWARP compiles the driver.
        wait_until(guest.is_up, "a guest to come up", 1200)
    return guests


def shut_down(machines):
    for machine in machines:
        machine.close()
    if boot := getattr(machines[0], "boot", None):
        try:
            boot.wait(60)
        except subprocess.TimeoutExpired:
            boot.terminate()
            boot.wait()
