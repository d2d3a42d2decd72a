"""The reference that `rdmabench list` prints in place of the manual."""

import json
import re
import subprocess

import pytest

from rig import DEADLINE, PROGRAM, ROOT

pytestmark = pytest.mark.on("sim")


def listing(*topic):
    return subprocess.check_output([PROGRAM, "list", *topic], text=True, timeout=DEADLINE)


def entries_in(text):
    """Each name, with its text on one line."""
    return {name: " ".join(rest.split()) for name, rest in re.findall(r"(?m)^  (\S+) (.*(?:\n   .*)*)", text)}


def keys_under(*headings):
    sections = listing("profile-keys").split("\n\n")
    return entries_in("\n".join(section for section in sections if section.startswith(headings)))


def complaint_about(tmp_path, profile):
    path = tmp_path / "profile.json"
    path.write_text(json.dumps(profile))
    words = [PROGRAM, "list", "devices", "-d", f"sim:{path}"]
    return subprocess.run(words, capture_output=True, text=True, timeout=DEADLINE, check=False).stderr


TOP_LEVEL = ("The device", "Limits", "Features", "Timing", "Faults")


@pytest.mark.parametrize(
    ("headings", "profile"),
    [
        (TOP_LEVEL, {"x": 1}),
        (('Each entry of "gids"',), {"gids": [{"index": 0, "gid": "::1", "x": 1}]}),
        (('Each entry of "anomalies"',), {"anomalies": [{"x": 1}]}),
        (("The conditions",), {"anomalies": [{"when": {"x": 1}, "fails": True}]}),
    ],
)
def test_the_listed_keys_are_those_that_a_profile_takes(tmp_path, headings, profile):
    taken = re.search(r"the keys are (.*?)\. ", complaint_about(tmp_path, profile))[1]
    assert sorted(keys_under(*headings)) == taken.split(", ")


def test_a_key_is_listed_with_its_range_and_default(tmp_path):
    keys = keys_under(*TOP_LEVEL)
    assert keys["max_sge"].endswith("a whole number from 1 to 4; default 4")
    assert keys["loss"].endswith("a number from 0 to 1; default 0")
    assert "default" not in keys["fail_after"]
    defaults = {
        key: json.loads(text.split("; default ")[1]) for key, text in keys.items() if "; default " in text
    }
    assert defaults["link_layer"] == "infiniband"
    assert complaint_about(tmp_path, defaults) == ""
    assert "Parts: socket, switch." in keys_under("Each part")["holds"]


def test_the_listed_rules_include_all_that_the_tests_break():
    rules = entries_in(listing("rules"))
    tested = re.findall(r"TEST_F\(Rule, (\d+)_", (ROOT / "tests/simnic/rules_test.cpp").read_text())
    assert set(rules) >= set(tested) > {"1", "70"}
    assert rules["40"] == "Keep a UD message within the MTU. If broken: IBV_WC_LOC_LEN_ERR"


def test_an_axis_shows_its_default_with_a_unit():
    axes = entries_in(listing("axes"))
    assert axes["--catch-up"].endswith("default 50.0 ms")
    assert "--background-postlist" in axes
