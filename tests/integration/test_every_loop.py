"""Each kind of loop, briefly and with an agent. It asserts no timing, so that the sanitizers can run it."""

import signal

import pytest

pytestmark = pytest.mark.on("sim", "mlx5")


@pytest.mark.parametrize(
    "words",
    [
        "bandwidth -s 64,8K --op write,read,send,write-imm -c rc,uc,ud",
        "bandwidth -s 8 -c rc --op fetch-add,send --threads 2 -q 2 -b --srq off,on",
        "latency -s 64 -c rc,ud --events off,on",
        "postlist-latency -c rc -s 64 --batch 4",
        "load-latency -c rc --rate 10k",
        "mix -q 2 --regions 3 --pieces 2",
        "mix -c ud,uc --sizes datagram",
        "mix --rate 10k --mix read,send -s 64",
        "sequence",
        "scatter-gather -s 1K --pieces 3",
        "mr-scaling --regions 4 --working-set 64K",
        "interference -c rc --background 1 -s 64",
        "rpc --clients 2 --window 2 --workers 2",
        "sequencer --clients 2 --window 2 --workers 2",
        "atomics --clients 2 --words 2",
        "function-shipping --input-size 64 --output-size 64 --compute 0",
        "ud-fanin --clients 2 -s 64",
        "ud-fanout --clients 2 -s 64",
        "all-to-all-steps -s 64",
        "connection-scaling --peers 4",
        "setup-cost -s 4K",
        "registration-storm -s 4K --threads 2",
        "rnr-storm -q 2 --rnr-hold 1ms",
        "latency --op read -c rc -s 8 --background 1 --background-op write,send --background-path from-peer",
    ],
)
def test_it_runs_in_one_process_and_with_an_agent(rig, words):
    agent, address = rig.serve()
    for peer in [], ["--peer", address]:
        assert rig.run(words, "--timeout", "60s", peer=peer).having()
    # Leaks are reported at a clean exit.
    agent.send(signal.SIGTERM)
    assert agent.wait() == 0, str(agent)
