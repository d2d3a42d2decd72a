"""What only a guest can show: real addressing, counters, huge pages, limits and a wire to disturb."""

import pytest

from disturbances import changed, lossy, netem
from rig import counted, value


@pytest.mark.on("rxe", "rxe-pair")
def test_the_routable_gid_is_chosen_and_explained(rig):
    run = rig.run("latency --op read -c rc -s 8")
    for host in run.result["hosts"]:
        (device,) = host["devices"]
        assert device["gid"].startswith("192.0.2.")
        assert (device["gid_type"], device["netdev"], device["driver"]) == ("v2", "eth0", "rdma_rxe")
    assert "not link-local" in run.job.stderr
    assert "choose from" in rig.run("latency -x 77", status=2).text


@pytest.mark.on("rxe", "rxe-pair")
def test_the_kernel_counts_what_was_sent_in_the_timed_window(rig):
    point = rig.run("bandwidth --op send -c ud -s 64", length=["-n", "100", "--repetitions", "2"]).point
    assert counted(point, "rdma_sends") == point["sent"] == 200
    assert counted(point, "rdma_recvs") == point["received"]


@pytest.mark.on("rxe-pair", "siw-pair")
def test_a_delay_on_the_wire_shows_whole_in_a_read_and_half_in_a_ping_pong(rig):
    with netem(rig.far, "delay 100ms"):
        run = rig.run("latency -c rc -s 8", length=["-n", "7", "--repetitions", "1"])
    for point in run.verified():
        expected = 100e6 if point["params"]["op"] == "read" else 50e6
        assert expected <= value(point, "latency_p50_ns") < 1.8 * expected


@pytest.mark.on("rxe-pair")
def test_loss_on_the_wire(rig):
    with lossy(rig, "30%", [rig.near]):
        words = "bandwidth --op send -c ud -s 64"
        point = rig.run(words, device="rxe1", length=["-n", "300", "--repetitions", "1"]).point
    assert point["sent"] == 300
    assert 0 < point["received"] < 280


@pytest.mark.on("rxe-pair")
def test_a_dead_data_path_fails_the_point_while_the_control_path_lives(rig):
    assert rig.run("latency --op read -c rc -s 8", device="rxe1").verified()
    with netem(rig.far, "loss 100%", "eth1"):
        run = rig.run("latency --op read,write -c rc -s 8 --timeout 4s", device="rxe1", status=1)
    assert run.result["complete"]
    assert ["ping" in point["reason"] for point in run.having("failed")] == [True, True]


@pytest.mark.on("rxe-pair", "siw-pair")
def test_two_devices_at_once_each_meet_the_peer_on_their_subnet(rig):
    names = [f"{rig.driver}1", f"{rig.driver}0"]
    for point in rig.run("bandwidth -c rc -s 64", device=",".join(names)).verified():
        assert [(flow["from"]["device"], flow["to"]["device"]) for flow in point["flows"]] == [
            (name, name) for name in names
        ]
    run = rig.run("latency --op read -c rc -s 8 --data-address 198.51.100.2")
    assert run.point["flows"][0]["from"]["device"] == names[0]


@pytest.mark.on("rxe-pair", "siw-pair")
@pytest.mark.parametrize("connect", ["", "-R"])
def test_ipv6(rig, connect):
    def address(machine, host):
        return changed(
            machine, f"ip addr add fd00::{host}/64 dev eth1 nodad", f"ip addr del fd00::{host}/64 dev eth1"
        )

    with address(rig.near, 1), address(rig.far, 2):
        run = rig.run(f"latency --op read,send -c rc,ud -s 64 --data-address fd00::2 {connect}")
    assert len(run.verified()) == (2 if rig.driver == "siw" else 3)
    assert "fd00::1" in run.job.stderr


@pytest.mark.on("rxe")
def test_huge_pages_are_obtained_or_the_point_is_skipped(rig):
    words = "bandwidth --op write -c rc -s 64K --huge-pages off,on --memory-node 1"
    assert "nr_hugepages" in rig.run(words).points[1]["reason"]
    with changed(rig.near, "echo 16 >/proc/sys/vm/nr_hugepages", "echo 0 >/proc/sys/vm/nr_hugepages"):
        points = rig.run(words).verified()
    assert [{(place["page_bytes"], place["memory_node"]) for place in p["placement"]} for p in points] == [
        {(4096, 1)},
        {(2 << 20, 1)},
    ]


@pytest.mark.on("rxe")
def test_a_port_that_is_down_is_passed_over_and_explained(rig):
    add = "ip link add unplugged type dummy; rdma link add a_dead_nic type rxe netdev unplugged"
    with changed(rig.near, add, "rdma link del a_dead_nic; ip link del unplugged"):
        assert "it is down" in rig.run("latency", device="a_dead_nic", status=2).text
        assert rig.command("list", "devices", "-d", "a_dead_nic").wait() == 1
        assert rig.run("latency --op read -c rc -s 8").point["flows"][0]["from"]["device"] == "rxe0"


@pytest.mark.on("siw")
def test_enough_qps_to_reach_the_mapping_offset_that_siw_refuses(rig):
    assert rig.run("bandwidth --op write -c rc -s 8 -q 50 -t 4").verified()


@pytest.mark.on("siw")
def test_iwarp_tries_another_port_when_a_tcp_socket_has_the_first(rig):
    ports = "/proc/sys/net/ipv4/ip_local_port_range"
    hold = "import socket, time; held = [socket.create_server(('', p)) for p in range(62000, 62400, 2)]"
    holder = rig.near.start(["/usr/bin/python3", "-uc", f"{hold}; print('holding'); time.sleep(600)"])
    rig.background.append(holder)
    holder.wait_for_text("holding")
    with changed(rig.near, f"echo 62000 62399 >{ports}", f"echo 32768 60999 >{ports}"):
        assert len(rig.run("bandwidth -c rc -s 8,16 -q 3").verified()) == 6
