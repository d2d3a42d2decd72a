"""What `cmake --install` and the Debian package give, away from the checkout."""

import os
import re
import subprocess

import pytest

from machines import ROOT
from rig import BRIEFLY, PROGRAM, Run, load_result, once, value


def output_of(*words, status=0, **options):
    done = subprocess.run(words, capture_output=True, text=True, timeout=900, check=False, **options)
    assert done.returncode == status, done.stdout + done.stderr
    return done.stdout + done.stderr


def install_and_move(folder):
    output_of("cmake", "--install", PROGRAM.parent, "--prefix", folder / "first")
    return (folder / "first").rename(folder / "moved prefix")


@pytest.fixture(scope="module")
def prefix(tmp_path_factory):
    return install_and_move(tmp_path_factory.mktemp("install"))


def build_example(prefix, name, folder):
    source = prefix / "share/doc/rdmabench/examples" / name
    output_of("cmake", "-S", source, "-B", folder, "-G", "Ninja", f"-DCMAKE_PREFIX_PATH={prefix}")
    output_of("cmake", "--build", folder)
    return folder / name


def commands_of(program):
    return re.findall(r"^  ([a-z-]+) ", output_of(program, "--help"), re.MULTILINE)


def test_a_moved_prefix_measures_plots_and_reports(prefix, tmp_path):
    program = prefix / "bin/rdmabench"
    output_of(program, "run", "postlist", "-d", "sim", *BRIEFLY, "-o", "a.json", cwd=tmp_path)
    output_of(program, "plot", "a.json", "-o", "figures", cwd=tmp_path)
    output_of(program, "report", "a.json", "-o", "a.html", cwd=tmp_path)
    assert list((tmp_path / "figures").glob("postlist*"))
    assert "postlist" in (tmp_path / "a.html").read_text()
    for path in prefix.rglob("*"):
        assert not path.resolve().is_relative_to(ROOT)
    assert str(ROOT) not in output_of("readelf", "-d", program, *prefix.glob("lib/**/*.so"))


def test_perftests_names_are_in_a_folder_of_their_own(prefix):
    links = sorted(prefix.rglob("ib_*"))
    assert [link.parent for link in links] == 8 * [prefix / "lib/rdmabench/perftest"]
    assert "rdmabench standing in" in output_of(links[0], "--help")


@pytest.mark.on("rxe")
def test_an_installed_program_runs_on_kernel_verbs(rig):
    folder = rig.path(".install")
    words = ["run", "latency", "-c", "rc", "-s", "8", *BRIEFLY, "-o", folder / "a.json"]
    job = rig.near.start([install_and_move(folder) / "bin/rdmabench", *words])
    assert Run(job, folder / "a.json").finish().verified()


def test_a_benchmark_outside_the_tree_gets_everything(prefix, tmp_path):
    program, result = build_example(prefix, "own-benchmark", tmp_path), tmp_path / "a.json"
    output_of(program, "run", "misaligned", "-d", "sim", "-s", "4K,64K", *BRIEFLY, "-o", result)
    points = load_result(result)["points"]
    assert len(points) == 12
    assert {(point["params"]["depth"], point["payload_check"]) for point in points} == {
        (256, "passed"),
        (16, "passed"),
    }
    output_of(program, "plot", result, "-o", tmp_path / "figures")
    assert list((tmp_path / "figures").glob("misaligned*"))


@pytest.mark.on("sim", "rxe-pair")
@pytest.mark.core("rxe-pair")
def test_the_example_kernels_run_against_an_ordinary_agent(rig):
    prefix = install_and_move(rig.path(".install"))
    peer = ["--peer", rig.default_peer()]
    rig.program = build_example(prefix, "pointer-chase", rig.path(".build"))
    points = rig.run("pointer-chase --hops 1,8", peer=peer, length=once(30)).verified()
    assert [point["repetitions"][0]["verified_bytes"] for point in points] == [30 * 64, 30 * 8 * 64]

    rig.program = build_example(prefix, "cas-lock", rig.path(".build"))
    alone, contended = rig.run("cas-lock --threads 1,2 --backoff 4000", peer=peer, length=once(30)).verified()
    assert value(alone, "retries_per_operation") == 0
    assert contended["repetitions"][0]["operations"] == 30


@pytest.mark.on("sim")
@pytest.mark.usefixtures("driven_clock")
def test_an_own_kernel_gets_true_times_a_verdict_and_a_figure(rig, prefix):
    rig.program = build_example(prefix, "pointer-chase", rig.path(".build"))
    length = ["-n", "200", "--warmup", "0", "--repetitions", "5"]
    fast, slow = (
        rig.run("pointer-chase --hops 1,4", device=rig.profile(latency_ns=latency), length=length)
        for latency in (1000, 2000)
    )
    one, four = (value(point, "latency_mean_ns") for point in fast.points)
    assert four == pytest.approx(4 * one, rel=1e-3)
    assert rig.command("compare", fast.path, fast.path).wait() == 0
    assert rig.command("compare", fast.path, slow.path).wait() == 1
    figures = rig.path(".figures")
    output_of(prefix / "bin/rdmabench", "plot", fast.path, "-o", figures)
    assert list(figures.glob("pointer-chase*"))


def test_the_example_kernels_are_short():
    for name in ("pointer-chase/pointer_chase.cpp", "cas-lock/cas_lock.cpp"):
        assert len((ROOT / "docs/examples" / name).read_text().splitlines()) <= 70


def test_the_debian_package_names_what_it_needs(tmp_path):
    output_of("cpack", "--config", PROGRAM.parent / "CPackConfig.cmake", "-B", tmp_path)
    (package,) = tmp_path.glob("*.deb")
    needs = {item.split()[0] for item in output_of("dpkg-deb", "-f", package, "Depends").split(",")}
    assert needs >= {"libibverbs1", "librdmacm1", "libnuma1", "ibverbs-providers", "python3-matplotlib"}
    output_of("dpkg-deb", "-x", package, tmp_path / "root")
    words = ["run", "latency", "-s", "8", "-d", "sim", *BRIEFLY, "-o", tmp_path / "a.json"]
    assert "0 failed" in output_of(tmp_path / "root/usr/bin/rdmabench", *words)


@pytest.mark.parametrize("has_matplotlib", [True, False])
def test_an_active_venv_draws_if_it_can(tmp_path, has_matplotlib):
    venv, mark = tmp_path / "venv", tmp_path / "used"
    output_of(
        "/usr/bin/python3", "-m", "venv", "--without-pip", venv, *["--system-site-packages"] * has_matplotlib
    )
    (site,) = venv.glob("lib/*/site-packages")
    (site / "mark.pth").write_text(
        "import atexit, sys; "
        f"atexit.register(lambda s=sys: 'rdmabench_plots' in s.modules and open({str(mark)!r}, 'w'))"
    )
    (tmp_path / "matplotlib.py").write_text("raise SystemExit('the current folder was searched')")
    active = os.environ | {"PATH": f"{venv}/bin:{os.environ['PATH']}", "RDMABENCH_PYTHON": ""}
    assert "usage" in output_of(PROGRAM, "plot", "--help", cwd=tmp_path, env=active).lower()
    assert mark.exists() == has_matplotlib


def test_a_named_python_that_cannot_draw_is_not_replaced(tmp_path):
    output_of("/usr/bin/python3", "-m", "venv", "--without-pip", tmp_path)
    named = os.environ | {"RDMABENCH_PYTHON": str(tmp_path / "bin/python3")}
    (line,) = output_of(PROGRAM, "plot", "--help", status=2, env=named).splitlines()
    assert "has no matplotlib" in line
    assert "RDMABENCH_PYTHON" in line


def test_cmake_names_a_library_that_is_too_old_and_then_takes_a_newer_one(tmp_path):
    old = tmp_path / "libibverbs.pc"
    old.write_text("Name: libibverbs\nDescription: rdma-core 22\nVersion: 1.5.22.1\n")
    words = ["cmake", "-S", ROOT, "-B", tmp_path / "build", "-G", "Ninja", "-DRDMABENCH_MPI=OFF"]
    environment = os.environ | {"PKG_CONFIG_PATH": str(tmp_path)}
    refusal = " ".join(output_of(*words, status=1, env=environment).split())
    assert "needs libibverbs 1.8 or later, but found 1.5.22.1. 'ci/install compile'" in refusal
    old.unlink()
    output_of(*words, env=environment)


def test_the_python_package_installs_with_pip(tmp_path):
    output_of("cp", "-r", ROOT / "plots", tmp_path)
    pip = ["/usr/bin/python3", "-m", "pip", "install", "--no-index", "--no-deps", "--no-build-isolation"]
    output_of(*pip, "--target", tmp_path / "site", tmp_path / "plots")
    words = ["-m", "rdmabench_plots.report", ROOT / "tests/formats/result-1.json", "-o", "a.html"]
    output_of(
        "/usr/bin/python3", *words, cwd=tmp_path, env=os.environ | {"PYTHONPATH": str(tmp_path / "site")}
    )
    assert (tmp_path / "a.html").stat().st_size > 0


def test_every_command_has_an_example_a_manual_entry_and_completion(prefix):
    program = prefix / "bin/rdmabench"
    page = (prefix / "share/man/man1/rdmabench.1").read_text().replace("\\-", "-")
    for command in commands_of(program):
        assert re.search(rf"(?i)examples?:\s+rdmabench {command}", output_of(program, command, "--help")), (
            command
        )
        assert re.search(rf"^\.BI? {command}\b", page, re.MULTILINE), command

    def completions(*words):
        script = """source "$1"; shift; COMP_WORDS=("$@") COMP_CWORD=$(($# - 1))
            _rdmabench "$1" "${COMP_WORDS[-1]}" "${COMP_WORDS[-2]}"; echo "${COMPREPLY[@]}" """
        source = prefix / "share/bash-completion/completions/rdmabench"
        return output_of("bash", "-c", script, "_", source, program, *words).split()

    assert completions("cha") == ["characterize"]
    assert completions("run", "re") == ["registration-storm", "relay", "regression"]
    assert completions("run", "latency", "--signal") == ["--signal-every"]


def test_the_agents_unit_is_sound(prefix, tmp_path):
    (tmp_path / "rdmabench").symlink_to(prefix / "bin/rdmabench")
    unit = tmp_path / "rdmabench.service"
    text = (prefix / "lib/systemd/system/rdmabench.service").read_text()
    unit.write_text(text.replace("ExecStart=", f"ExecStart={tmp_path}/"))
    assert "rdmabench" not in output_of("systemd-analyze", "verify", "--man=no", unit)
    output_of("systemd-analyze", "security", "--offline=yes", "--threshold=25", unit)
