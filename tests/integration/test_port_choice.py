"""Which port, GID and QPs a run takes on hosts with a choice, and on devices with habits of their own."""

import contextlib
import re

import pytest

from disturbances import changed, netem
from rig import PROGRAM, once

READ = "latency --op read -c rc -s 8"


def ports_of(run):
    return [device["name"] for host in run.result["hosts"] for device in host["devices"]]


@contextlib.contextmanager
def management_port_and_routed_rail(rig):
    """eth0 has 25 Gb/s on a subnet that the hosts share, and eth1 has 400 Gb/s on routed /31 links."""
    speed = "ethtool -s eth{} speed {} duplex full"
    with contextlib.ExitStack() as stack:
        for host, machine in enumerate(rig.machines, 1):
            change = f"""{speed.format(0, 25000)}; {speed.format(1, 400000)}
                ip addr flush dev eth1 scope global
                ip addr add 198.51.100.{2 * host - 1}/31 dev eth1; ip route add 198.51.100.0/24 dev eth1"""
            undo = f"""{speed.format(0, 1000)}; {speed.format(1, 1000)}
                ip addr flush dev eth1 scope global; ip addr add 198.51.100.{host}/24 dev eth1"""
            stack.enter_context(changed(machine, change, undo))
        yield


@pytest.mark.on("rxe-pair", "siw-pair")
def test_a_fast_routed_port_is_preferred_unless_it_is_left_out(rig):
    slow, fast = f"{rig.driver}0", f"{rig.driver}1"
    with management_port_and_routed_rail(rig):
        run = rig.run(READ)
        assert ports_of(run) == [fast, fast]
        assert "did not reach" not in run.text
        assert ports_of(rig.run(READ, device=f"^{fast}")) == [slow, slow]


# The kernel's siw does not return from a connect to a host that is silent.
@pytest.mark.on("rxe-pair")
def test_the_next_port_is_tried_if_the_best_does_not_reach_the_peer(rig):
    slow, fast = "rxe0", "rxe1"
    with management_port_and_routed_rail(rig), netem(rig.far, "loss 100%", "eth1"):
        run = rig.run(f"{READ} --timeout 4s")
    assert run.verified()
    assert ports_of(run)[0] == slow
    assert f"{fast} port 1 on host1 did not reach {fast} port 1" in " ".join(run.result["warnings"])


@pytest.mark.on("rxe-pair")
def test_a_scan_leaves_a_device_out_on_every_host(rig):
    run = rig.run(
        "fleet -s 4K", peer=["--hosts", rig.default_peer()], length=once(10), device="^rxe1", status=3
    )
    assert ports_of(run) == ["rxe0", "rxe0"]


@pytest.mark.on("sim")
def test_a_device_to_leave_out_must_be_there_and_leave_another(rig):
    def refusal(devices):
        job = rig.command("with-sim", "--", PROGRAM, "run", *READ.split(), "-d", devices)
        assert job.wait() == 2, str(job)
        return job.stderr

    assert "no device 'mlx5_9' to leave out" in refusal("^mlx5_9")
    assert "'^sim0' leaves out all that it has" in refusal("^sim0")
    assert "but not both" in refusal("sim0,^sim1")


@pytest.mark.on("rxe")
def test_each_of_two_pods_takes_its_own_gid(rig):
    """Both call their interface net1, and each sees the other's entries in the GID table."""
    pods = """for n in 1 2; do
          ip netns add pod$n; ip link add link eth0 name net1 netns pod$n type macvlan
          ip -n pod$n addr add 203.0.113.$n/24 dev net1; ip -n pod$n link set net1 up
        done
        until grep -qs cb00:7102 /sys/class/infiniband/rxe0/ports/1/gids/*; do sleep 0.1; done"""
    with changed(rig.near, pods, "ip netns del pod1; ip netns del pod2"):
        for number in (1, 2):
            job = rig.near.start(
                ["ip", "netns", "exec", f"pod{number}", PROGRAM, "run", "latency", "--dry-run"]
            )
            assert job.wait() == 0, str(job)
            assert set(re.findall(r"203\.0\.113\.\d", job.stdout + job.stderr)) == {f"203.0.113.{number}"}


@pytest.mark.on("rxe")
def test_pause_frames_are_read_from_the_ethernet_device(rig):
    """The emulated card has the counters, but never pauses."""
    add = """ip link set spare0 up; ip addr add 203.0.113.1/24 dev spare0
        rdma link add with_pauses type rxe netdev spare0
        until grep -q ACTIVE /sys/class/infiniband/with_pauses/ports/1/state; do sleep 0.1; done"""
    undo = "rdma link del with_pauses; ip addr flush dev spare0; ip link set spare0 down"
    with changed(rig.near, add, undo):
        point = rig.run(READ, device="with_pauses").point
    pauses = {name for name in point["counters"][0]["hw_counters"] if "flow_control" in name}
    assert pauses == {"rx_flow_control_xoff", "tx_flow_control_xoff"}


@pytest.mark.on("sim")
def test_a_device_that_reports_no_largest_message_and_ignores_inlining(rig):
    device = rig.profile(reports_max_msg_sz=False, ignores_inline=True)
    run = rig.run("bandwidth --op write -c rc -s 8,1M", device=device)
    assert [point["params"]["inlined"] for point in run.verified()] == [False, False]
    assert set(run.result["hosts"][0]["devices"][0]["max_inline"].values()) == {0}


@pytest.mark.on("sim")
def test_a_device_that_takes_only_relaxed_ordering_skips_just_the_points_that_watch_a_byte(rig):
    device = rig.profile(relaxed_ordering_required=True)
    assert len(rig.run("bandwidth -c rc -s 64", device=device).verified()) == 3
    run = rig.run("latency -c rc -s 64", device=device)
    assert [point["params"]["op"] for point in run.verified()] == ["read", "send"]
    assert "only with relaxed ordering" in run.having("skipped")[0]["reason"]


@pytest.mark.on("sim")
@pytest.mark.parametrize(("gigabits", "qps"), [(200, [1, 1, 1, 1]), (400, [1, 1, 1, 4])])
def test_large_reads_get_four_qps_from_400_gigabits(rig, gigabits, qps):
    run = rig.run("bandwidth --op write,read -c rc -s 64,64K", device=rig.profile(link_gbps=gigabits))
    assert [point["params"]["qps"] for point in run.verified()] == qps
    assert not any("qps" in point["name"] for point in run.points)
