"""Changes to a guest that last for a `with` block."""

import contextlib


@contextlib.contextmanager
def changed(machine, change, undo):
    machine.shell(change)
    try:
        yield
    finally:
        machine.shell(undo)


def netem(machine, setting, wire="eth0"):
    return changed(machine, f"tc qdisc add dev {wire} root netem {setting}", f"tc qdisc del dev {wire} root")


@contextlib.contextmanager
def lossy(rig, share, machines):
    """Drops that share of what the machines send on the second wire, which carries no control traffic.

    The neighbours are pinned, or set-up would fail whenever the dice fell on several ARP packets running.
    """
    with contextlib.ExitStack() as stack:
        for here, there, host in ((rig.near, rig.far, 2), (rig.far, rig.near, 1)):
            entry = f"198.51.100.{host} dev eth1"
            mac = there.shell("cat /sys/class/net/eth1/address").strip()
            pin = f"ip neigh replace {entry} lladdr {mac} nud permanent"
            stack.enter_context(changed(here, pin, f"ip neigh del {entry}"))
        for machine in machines:
            stack.enter_context(netem(machine, f"loss {share}", "eth1"))
        yield


@contextlib.contextmanager
def link_down(rig, machine, wire):
    """The wire is drained first: a packet left in a stopped virtio ring keeps its QP from being destroyed."""
    back = f"until grep -q ACTIVE /sys/class/infiniband/*{wire[-1]}/ports/1/state; do sleep 0.1; done"
    with (
        netem(rig.near, "loss 100%", wire),
        netem(rig.far, "loss 100%", wire),
        changed(machine, f"sleep 0.5; ip link set {wire} down", f"ip link set {wire} up; {back}"),
    ):
        yield


def flap_under_traffic(job):
    """The job stands still meanwhile, so its point lasts until the link is back however slow the guest is."""
    state = "/sys/class/infiniband/rxe0/ports/1/state"
    job.machine.shell(
        f"""pid=$(<{job.stem}.pid)
        until rdma res show qp | grep -q 'type RC state RTS'; do :; done
        kill -STOP $pid
        ip link set eth0 carrier off; until grep -q DOWN {state}; do :; done
        ip link set eth0 carrier on; until grep -q ACTIVE {state}; do :; done
        kill -CONT $pid"""
    )


def interface_mtu(machine, size, wire="eth1"):
    return changed(machine, f"ip link set {wire} mtu {size}", f"ip link set {wire} mtu 4200")


def as_nobody(*limits):
    """Words that start a program as a user without privileges, under those limits of prlimit."""
    return ["prlimit", *limits, "setpriv", "--reuid", "65534", "--regid", "65534", "--clear-groups"]
