"""An agent lets in only those who have its token."""

import json
import stat

import pytest

from rig import PROGRAM

POINT = "bandwidth -c rc --op write -s 64"


def home_without_token(rig):
    home = rig.path("-home")
    home.mkdir()
    return home, {"HOME": home, "RDMABENCH_TOKEN": ""}


@pytest.mark.on("sim")
def test_a_shared_home_takes_no_step_and_the_token_shows_nowhere(rig):
    home, environment = home_without_token(rig)
    assert rig.run(POINT, environment=environment).verified()
    assert not list(home.iterdir())

    agent, address = rig.serve(environment=environment)
    assert "scp" in agent.stderr
    kept = home / ".rdmabench/token"
    assert stat.S_IMODE(kept.stat().st_mode) == 0o600
    token = kept.read_text().strip()
    for way in environment, {"RDMABENCH_TOKEN": token}:
        run = rig.run(POINT, peer=["--peer", address], environment=way)
        assert run.verified()
        assert token not in run.text + agent.stderr + json.dumps(run.result)


@pytest.mark.on("sim", "rxe-pair", "device")
@pytest.mark.parametrize("way", ["tcp", "memcached"])
def test_another_token_is_turned_away_and_the_agent_serves_on(rig, way):
    registry = ["--registry", rig.memcached()] if way == "memcached" else []
    agent, address = rig.serve(*registry, *(["--name", "b"] if registry else []))
    peer = [*registry, "--peer", "b" if registry else address]
    stranger = rig.run(POINT, peer=peer, environment={"RDMABENCH_TOKEN": "a guess"}, status=2)
    assert "does not have this end's token, which is from RDMABENCH_TOKEN" in stranger.text
    assert "leave out --no-token" in rig.run(POINT, "--no-token", peer=peer, status=2).text
    agent.wait_for_text("turned away", 2)
    assert "a run has started" not in agent.stderr
    assert rig.run(POINT, peer=peer).verified()


@pytest.mark.on("sim")
def test_serving_without_a_token_takes_a_flag_at_both_ends(rig):
    agent, address = rig.serve("--no-token")
    assert "anyone who can reach it" in agent.stderr
    assert "--no-token too" in rig.run(POINT, peer=["--peer", address], status=2).text
    assert rig.run(POINT, "--no-token", peer=["--peer", address]).verified()


@pytest.mark.on("sim")
def test_the_token_comes_from_a_file_or_the_first_line_of_stdin(rig):
    path = rig.path(".token")
    path.write_bytes(b"correct horse battery staple\r\n")
    path.chmod(0o600)
    address = f"127.0.0.1:{rig.free_port()}"
    serve = f"{PROGRAM} serve -d sim --listen {address} --token-file -"
    rig.background.append(rig.near.start(["bash", "-c", f"exec {serve} < <(cat {path}; echo more)"]))
    assert rig.run(POINT, "--token-file", path, peer=["--peer", address]).verified()
    empty = rig.command("serve", "-d", "sim", "--token-file", "-")
    assert empty.wait() == 2
    assert "from stdin is empty" in empty.stderr


@pytest.mark.on("sim", "rxe-pair", "mlx5", "device")
def test_a_point_past_a_cap_is_skipped_and_the_rest_run(rig):
    _, address = rig.serve("--max-memory", "8M", "--max-qps", "4", "--max-threads", "2")
    for sweep, cap in (
        ("--working-set 64K,16M", "--max-memory of 8 MiB"),
        ("--op send -r 16,8000 -q 4 --working-set 2M", "--max-memory of 8 MiB"),
        ("-q 4,5", "--max-qps of 4"),
        ("--threads 2,3", "--max-threads of 2"),
    ):
        run = rig.run(
            f"bandwidth -c rc -s 64 {sweep if '--op' in sweep else sweep + ' --op write'}",
            peer=["--peer", address],
        )
        assert [point["status"] for point in run.points] == ["ok", "skipped"], run.text
        assert cap in run.points[1]["reason"]


@pytest.mark.on("sim", "rxe-pair", "device")
def test_a_run_past_the_time_cap_is_ended(rig):
    agent, address = rig.serve("--max-time", "2s")
    for count in 1, 2:
        run = rig.run(POINT, peer=["--peer", address], length=["-D", "1h"], status=1)
        assert "--max-time of 2.00 s" in run.text
        agent.wait_for_text("the run ended early", count)


def postlists(**axes):
    return {"benchmark": "postlist", "axes": axes}


@pytest.mark.on("sim")
@pytest.mark.parametrize(
    ("suite", "cause"),
    [
        (
            {
                "benchmarks": [
                    postlists(size="1..900+1", postlist="1..1000+1", op=op) for op in ("write", "read")
                ]
            },
            "over 1000000 points",
        ),
        ({"benchmarks": [postlists(size=["1..60000+1", "1..60000+1"])]}, "over 100000 values"),
        ({"benchmarks": ["latency"] * 1001}, "over 1000 entries"),
        ({"benchmarks": ["latency"], "description": "x" * 2**20}, "is over 1 MiB"),
        ({"x" * 1000: [0] * 1000}, "over 512 characters"),
    ],
)
def test_a_suite_past_a_limit_is_refused_before_it_is_planned(rig, suite, cause):
    path = rig.path(".suite")
    path.write_text(json.dumps(suite))
    job = rig.command("run", path, "-d", "sim", "--benchmark_list_tests")
    assert job.wait() == 2, str(job)
    assert cause in job.stderr
