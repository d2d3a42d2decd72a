"""Makes reports of synthetic results, and reads them back without a browser."""

import json
from html.parser import HTMLParser

from rdmabench_plots.report.cli import main
from synthetic_results import rate_point, result, write

HOSTILE = """</script></title></template><img src=x onerror="window.attacked=1">'"&amp;{{7*7}}<!--"""


def finding(title, value, unit, **fields):
    blank = {"low": None, "high": None, "reason": None, "points": [], "text": "", "details": {}}
    return {"title": title, "value": value, "unit": unit} | blank | fields


def batching(rates, **fields):
    """A result whose rate at each postlist is given."""
    return result([rate_point("postlist", {"postlist": at}, rate) for at, rate in rates.items()], **fields)


def make_report(folder, *flags, **documents):
    """Documents are given as file name=document."""
    paths = []
    for name, document in documents.items():
        paths.append(folder / f"{name}.json")
        if document["format"] == "rdmabench-result" and len(document["points"]) < 200:
            write(paths[-1], document)
        else:
            paths[-1].write_text(json.dumps(document))
    page = folder / "report.html"
    assert main([*map(str, paths), *flags, "-o", str(page)]) == 0
    return page


class Element:
    def __init__(self, tag, attributes):
        self.tag, self.attributes, self.children = tag, attributes, []

    def all(self, tag=None, style=None):
        found = []
        for child in (child for child in self.children if isinstance(child, Element)):
            if tag in (None, child.tag) and style in (None, *child.attributes.get("class", "").split()):
                found.append(child)
            found += child.all(tag, style)
        return found

    def part(self, anchor):
        return next((one for one in self.all() if one.attributes.get("id") == anchor), None)

    @property
    def text(self):
        return " ".join("".join(self._pieces()).split())

    @property
    def rows(self):
        """The body of the first table, each row by column title."""
        heading, *rows = [
            [cell.text for cell in row.children if isinstance(cell, Element)]
            for row in self.all("table")[0].all("tr")
        ]
        assert all(len(row) == len(heading) for row in rows)
        return [dict(zip(heading, row)) for row in rows]

    def _pieces(self):
        for child in self.children:
            yield from child._pieces() if isinstance(child, Element) else [child]


def parse(page):
    open_elements = [Element("", {})]

    class Builder(HTMLParser):
        def handle_starttag(self, tag, attributes):
            element = Element(tag, dict(attributes))
            open_elements[-1].children.append(element)
            if tag not in ("meta", "link", "img", "input", "br"):
                open_elements.append(element)

        def handle_endtag(self, tag):
            assert open_elements.pop().tag == tag

        def handle_data(self, data):
            open_elements[-1].children.append(data)

    Builder().feed(page.read_text(encoding="utf-8"))
    (root,) = open_elements
    return root
