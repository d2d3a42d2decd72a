"""Reads perftest's output as public health checks do. Each gives the figure that it would judge."""

import re

DECIMAL = r"\s+(\d+\.\d+)"


def five_fields(text):
    """SuperBench's loopback test: the first row of each size, in a stream that both ends write to."""
    figures = {}
    for fields in map(str.split, text.splitlines()):
        if len(fields) == 5 and fields[0].isdigit():
            figures.setdefault(int(fields[0]), float(fields[3]))
    return figures[max(figures)]


def by_the_letters_bw(text):
    """SuperBench's validation."""
    if "BW" in text:
        return max(float(found[1]) for found in re.findall(r"\d+\s+\d+" + DECIMAL * 3, text))
    return float(re.search(r"\d+\s+\d+" + DECIMAL * 7, text)[4])


def first_line_with(size):
    """Azure's node checks."""
    return lambda text: float(next(line for line in text.splitlines() if str(size) in line).split()[3])


def peak_by_its_spacing(text):
    """OCI's bandwidth check."""
    (line,) = (line for line in text.splitlines() if "65536      10000" in line)
    return float(line.split()[2])


def mean_after_one_space(text):
    """OCI's latency check."""
    (line,) = re.findall(r"(?m)^ 8\s+10000.*", text)
    return float(line.split()[5])


def json_line(key):
    """NVIDIA's ngc_multinode_perf, with awk."""
    return lambda text: float(next(re.split("[:,]", line)[1] for line in text.splitlines() if key in line))


def gpu_log(text):
    """ROCm's CVS."""
    assert "bytes of GPU buffer" in text
    assert not re.search("error|fail", text, re.IGNORECASE)
    return float(re.search(r"65536\s+\d+" + DECIMAL * 3, text)[2])


def one_line(text):
    """LNST."""
    (line,) = (line for line in text.splitlines() if line.strip() and "WARNING:" not in line)
    return float(line)


def line_of_size(text):
    """sichek."""
    (line,) = (line for line in text.splitlines() if line.split()[:1] == ["65536"])
    return float(line.split()[3])


def last_but_one(text):
    """host-bench and Imbue, and so whoever reads the table's last row."""
    *_, row, rule = text.splitlines()
    assert set(rule) == {"-"}
    assert "-" not in row
    fields = row.split()
    return float(fields[3 if len(fields) == 5 else 5])
