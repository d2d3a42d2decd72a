"""Files and trees, to an agent with a root."""

import os
import random
import signal
import stat
import subprocess
import time

import pytest

from rig import PROGRAM, Run, value

SMALL = ["--chunk", "16K", "--depth", "3"]
WITHOUT_PRIVILEGE = (
    ["setpriv", "--bounding-set", "-dac_override,-dac_read_search"] if os.getuid() == 0 else []
)


class Site:
    """An agent with a root, and a folder of sources."""

    def __init__(self, rig, *words, **options):
        self.rig = rig
        self.here, self.root = rig.path(""), rig.path("")
        self.here.mkdir()
        self.root.mkdir()
        self.agent, self.address = rig.serve("--root", self.root, *words, **options)

    def file(self, name, size=10):
        path = self.here / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(random.Random(size).randbytes(size))
        return path

    def start(self, *words, to=".", device=None, under=(), environment=None):
        path = self.rig.path(".json")
        device = self.rig.device if device is None else ["-d", device]
        command = ["env", "-C", self.here, *under, PROGRAM, "copy", *device, "-o", path, *words]
        job = self.rig.near.start([*command, f"{self.address}:{to}"], environment)
        self.rig.background.append(job)
        return Run(job, path)

    def copy(self, *words, status=0, **options):
        return self.start(*words, **options).finish(status)

    def start_slowly(self, *words):
        """A copy that is under way, and far from its end."""
        os.truncate(self.file("big"), 256 << 20)
        device = self.rig.profile(link_gbps=0.002) if self.rig.kind == "sim" else None
        run = self.start(*SMALL, *words, "big", device=device, environment={"CARD_FAULT": "pace:10000000"})
        self.agent.wait_for_text("has started")
        time.sleep(0.5)
        return run

    def names(self):
        return sorted(str(path.relative_to(self.root)) for path in self.root.rglob("*"))


def described(tree, tick_ns):
    def describe(path):
        status = path.lstat()
        held = path.readlink() if path.is_symlink() else path.read_bytes() if path.is_file() else None
        return stat.filemode(status.st_mode), status.st_mtime_ns // tick_ns, held

    return {path.relative_to(tree): describe(path) for path in (tree, *tree.rglob("*"))}


@pytest.mark.core("rxe-pair")
def test_a_tree_arrives_with_its_modes_and_times(rig):
    site = Site(rig)
    for size in 0, 1, 16383, 16384, 16385, 300001:
        site.file(f"tree/sub/{size}", size).chmod(0o640)
    for name in "-n", "a b\n:c", "[x,y]", os.fsdecode(b"\xff\xfe"), "n" * 255:
        os.utime(site.file(f"tree/{name}"), ns=(1, 1234567890123456789))
    tree = site.here / "tree"
    (tree / "empty").mkdir(0o710)
    if rig.kind == "sim":
        (tree / "link").symlink_to("../nowhere")
    # A guest's shared folder keeps whole seconds.
    tick_ns = 1 if rig.device else 10**9
    before = described(tree, tick_ns)
    run = site.copy(*SMALL, "tree")
    assert described(site.root / "tree", tick_ns) == before
    assert (run.result["copy"]["files"], run.result["copy"]["folders"]) == (11, 3)
    assert run.point["payload_check"] == "passed"


def test_the_checksum_is_the_one_that_xxhsum_gives(rig):
    site = Site(rig)
    path = site.file("[a,b]", 200001)
    digest = subprocess.check_output(["xxh128sum", path], text=True).split()[0]
    run = site.copy(*SMALL, "--list", "--delete-source", path.name, to="b")
    assert f"XXH3-128 {digest}" in run.job.stdout
    assert f"{digest}  [a,b]\n" in run.job.stdout
    assert run.result["copy"]["checksum"]["value"] == digest
    assert subprocess.check_output(["xxh128sum", site.root / "b"], text=True).startswith(digest)
    assert not path.exists()


@pytest.mark.core("rxe")
@pytest.mark.on("sim", "rxe", "rxe-pair")
def test_a_copy_connects_through_rdma_cm(rig):
    site = Site(rig)
    path = site.file("a", 100000)
    site.copy(*SMALL, "-R", "--no-checksum", "a")
    assert (site.root / "a").read_bytes() == path.read_bytes()


@pytest.mark.on("sim")
def test_sources_are_placed_as_scp_would(rig):
    site = Site(rig)
    site.file("a")
    site.file("t/b")
    for words, to, added in (
        ("a", "", ["a"]),
        ("a", "c", ["c"]),
        ("t", "u", ["u", "u/b"]),
        ("t/", "u", ["u/t", "u/t/b"]),
        ("t/.", ".", ["b"]),
        ("--parents a", "v/w", ["v", "v/w"]),
        ("--parents a", "x/", ["x", "x/a"]),
        ("--parents a t", "y", ["y", "y/a", "y/t", "y/t/b"]),
    ):
        before = site.names()
        site.copy(*words.split(), to=to)
        assert site.names() == sorted(before + added)


@pytest.mark.on("sim", "rxe-pair")
def test_what_cannot_be_copied_is_refused_and_nothing_is_written(rig):
    site = Site(rig)
    site.file("a")
    site.file("t/a")
    outside = rig.path("")
    outside.mkdir()
    (site.root / "door").symlink_to(outside)
    (site.root / "file").write_text("old")
    for words, to, status, advice in (
        ("a", "../a", 2, "outside"),
        ("a", f"{outside}/a", 2, "outside"),
        ("a", "door", 1, "symbolic link"),
        ("--parents a", "door/x/a", 1, "symbolic link"),
        ("a", "x/a", 2, "--parents"),
        ("a t", "x", 2, "--parents"),
        ("t", "file", 2, "not a folder"),
        ("nothing", ".", 2, "cannot read 'nothing'"),
        ("a t/a", ".", 2, "two sources"),
        ("--discard --delete-source a", ".", 2, "leave out"),
        ("--chunk 16M a", ".", 2, "--pool"),
    ):
        assert advice in site.copy(*words.split(), to=to, status=status).text
    assert site.names() == ["door", "file"]
    assert not list(outside.iterdir())


@pytest.mark.on("sim")
def test_an_agent_needs_a_root_and_a_client_its_token(rig):
    token = {"RDMABENCH_TOKEN": "0123456789abcdef0123456789abcdef"}
    site = Site(rig, environment=token)
    site.file("a")
    assert "token" in site.copy("a", status=2).text
    assert not site.names()
    site.copy("a", environment=token)
    _, site.address = rig.serve()
    assert "--root" in site.copy("a", status=2).text


@pytest.mark.on("sim")
def test_an_unreadable_source_is_named_and_kept_while_the_rest_moves(rig):
    site = Site(rig)
    site.file("t/good")
    site.file("t/secret").chmod(0)
    os.mkfifo(site.here / "t/pipe")
    run = site.copy("--delete-source", "t", under=WITHOUT_PRIVILEGE, status=1)
    assert "cannot read 't/secret': Permission denied" in run.text
    assert "'t/pipe' is not a file" in run.text
    assert site.names() == ["t", "t/good"]
    assert sorted(path.name for path in (site.here / "t").iterdir()) == ["pipe", "secret"]


@pytest.mark.on("sim")
def test_moving_a_tree_onto_itself_loses_nothing(rig):
    site = Site(rig)
    site.here = site.root
    site.file("t/a")
    (site.root / "t/empty").mkdir()
    site.copy("--delete-source", "t", status=1)
    assert site.names() == ["t", "t/a", "t/empty"]


@pytest.mark.on("sim")
def test_damage_on_the_wire_leaves_the_old_file(rig):
    site = Site(rig)
    source = site.file("a", 4 << 20)
    (site.root / "a").write_text("old")
    run = site.copy("--delete-source", "a", device=rig.profile(corrupt=0.3), status=1)
    assert "suspect the NIC" in run.point["reason"]
    assert site.names() == ["a"]
    assert (site.root / "a").read_text() == "old"
    assert source.exists()


@pytest.mark.on("rxe", "rxe-pair")
def test_a_full_disk_is_named_and_leaves_the_old_file(rig):
    site = Site(rig)
    site.file("a", 300000)
    disk = rig.path("")
    rig.far.shell(f"mkdir {disk}; mount -t tmpfs -o size=128k tmpfs {disk}; echo old >{disk}/a")
    _, site.address = rig.serve("--root", disk)
    assert "No space left on device" in site.copy(*SMALL, "--delete-source", "a", status=1).text
    assert rig.far.shell(f"ls -A {disk}; cat {disk}/a") == "a\nold\n"
    assert (site.here / "a").exists()


@pytest.mark.on("sim", "rxe-pair", "mlx5")
@pytest.mark.parametrize("victim", ["client", "agent"])
def test_killing_either_end_loses_nothing(rig, victim):
    site = Site(rig)
    site.file("small")
    (site.root / "big").write_text("old")
    run = site.start_slowly("--delete-source", "small")
    if victim == "client":
        run.job.send(signal.SIGKILL)
        site.agent.wait_for_text("a copy ended early")
    else:
        site.agent.send(signal.SIGKILL)
        assert "No source was removed" in run.finish(1).text
        assert "lost rank 1" in run.point["reason"]
    assert sorted(path.name for path in site.here.iterdir()) == ["big", "small"]
    assert (site.root / "big").read_text() == "old"
    # A guest's shared folder has no unnamed files, so a killed agent leaves a hidden one.
    if victim == "client" or rig.kind == "sim":
        assert set(site.names()) <= {"big", "small"}


@pytest.mark.on("sim", "rxe-pair", "mlx5")
def test_copies_share_the_pool_and_keep_measurements_out(rig):
    site = Site(rig, "--pool", "600K")
    site.file("a")
    slow = site.start_slowly()
    site.copy(*SMALL, "a")
    assert "pool is used up" in site.copy("--chunk", "32K", "--depth", "3", "a", status=1).text
    assert "receiving a copy" in rig.run("latency", peer=["--peer", site.address], status=1).text
    slow.job.send(signal.SIGINT)
    assert "interrupted" in slow.finish(1).point["reason"]
    site.agent.wait_for_text("a copy ended early")
    site.copy("--chunk", "32K", "--depth", "3", "a")
    assert rig.run("stream", peer=["--peer", site.address]).verified()
    assert site.names() == ["a"]


@pytest.mark.on("rxe-pair", "siw-pair")
def test_memory_goes_over_the_wire_to_nowhere(rig):
    site = Site(rig)
    run = site.copy(*SMALL, "--from-memory", "1M", "--discard")
    assert (run.point["repetitions"][0]["bytes"], run.point["path"]) == (1 << 20, "wire")
    assert not site.names()


@pytest.mark.on("sim")
def test_memory_to_nowhere_measures_the_network_alone(rig):
    site = Site(rig)
    run = site.copy(*SMALL, "--from-memory", "5M", "--discard", device=rig.profile(link_gbps=0.02))
    assert "of 5242880 bytes" in run.job.stderr
    assert run.result["copy"]["limit"] == "network"
    assert value(run.point, "bits_per_second") <= 20e6
    stages = [value(run.point, f"{stage}_seconds") for stage in ("reading", "network", "checksum", "writing")]
    assert sum(stages) == pytest.approx(run.point["repetitions"][0]["seconds"])
    assert not site.names()
    assert rig.command("report", run.path, "-o", rig.path(".html")).wait() == 0
