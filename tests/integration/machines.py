"""Places where a test can start commands: this machine, or guests of ci/verbs-vm."""

import itertools
import os
import secrets
import shlex
import shutil
import signal
import subprocess
import time
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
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
    cache = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "rdmabench/bin"
    program = shutil.which(name) or shutil.which(name, path=cache)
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

    def start(self, words, environment=None):
        words = [str(word) for word in words]
        stem = self.jobs / str(next(self.numbers))
        environment = {"RDMABENCH_TOKEN": TOKEN} | self.environment | (environment or {})
        settings = [f"{name}={value}" for name, value in environment.items()]
        # A background job of a shell would otherwise ignore SIGINT.
        command = shlex.join(["env", "--default-signal", "-u", "HRD_REGISTRY_IP", *settings, *words])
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
