"""Takes out of gate's output all that differs from one run to the next, and splits a page into its parts."""

import json
import re
from html.parser import HTMLParser

# Each is a pattern and what stands in its place.
CHANGING = [
    (r"(?m)^  [\d,]+ of [\d,]+ trials.*\n", ""),  # progress, which only a slow machine shows
    (r'"Traceback \(most recent call last\).*"', '"[traceback]"'),  # its layout depends on the version of Python
    (r"127\.0\.0\.1:\d+", "127.0.0.1:[port]"),
    (r"\b\d{8}-\d{6}-[0-9a-f]{7}\b", "[run id]"),
    (r"\b[0-9a-f]{32}\b", "[trace id]"),
    (r'"span_id": "[0-9a-f]{16}"', '"span_id": "[span id]"'),
    (r"\d{4}-\d\d-\d\d[T ]\d\d:\d\d(:\d\d(\.\d+)?)?", "[time]"),
    (r'"(started|ended|seconds|ms|[a-z0-9_]*latency_ms|offset)": [\d.e-]+', r'"\1": "[number]"'),
    (r' time="[\d.e-]+"', ' time="[seconds]"'),
    (r"\b(\d+ min )?\d+(\.\d)? s\b", "[duration]"),
    (r"\b\d[\d,.]* ms\b", "[latency]"),
]
CHANGING_UNDER_LOAD = [
    (r"[\d,.]+ answered a second", "[rate] answered a second"),
    (r"(Answered a second\D+)[\d,.]+", r"\1[rate]"),
    (r"\d+% of a core", "[share] of a core"),
    (r" {2,}(\[latency\]|p50|p95|p99|Max)", r"  \1"),  # a column is as wide as its widest figure
]


def normalise(text, names, patterns):
    """`names` maps texts that the test knows, such as paths and commit ids, to what stands in their place."""
    for known in sorted(names, key=len, reverse=True):
        text = text.replace(known, names[known])
    for pattern, replacement in patterns:
        text = re.sub(pattern, replacement, text)
    return text


def page_markup(page):
    """The source, a tag to a line, without the bodies of styles, scripts and data."""
    page = re.sub(r"(?s)(<(style|script)\b[^>]*>).*?(</\2>)", r"\1[left out]\3", page)
    page = _without_logs(page)
    page = re.sub(r"sha256-[\w+/=]+", "sha256-[hash]", page)
    page = re.sub(r'(?s)(<svg [^>]*role="img"[^>]*>)(.*?)(?=</svg>)', _chart_without_figures, page)
    return page.replace("><", ">\n<")


def _without_logs(page):
    """A log holds process ids and tracebacks, in an order that depends on timing."""
    return re.sub(r'(?s)(<pre class="log"[^>]*>).*?(</pre>)', r"\1[log]\2", page)


def _chart_without_figures(chart):
    """One of each kind of shape, since the timings decide where they are and how many."""
    shapes = re.findall(r"(?s)<text.*?</text>|<[^>]*>", chart[2])
    shapes = [re.sub(r"\d[\d,. ]*(?<! )", "#", shape) for shape in shapes]
    return chart[1] + "".join(sorted(set(shapes)))


def page_text(page):
    """The text that shows without the page's script, a piece to a line. Indentation and escaping do not count."""
    return "".join(f"{piece}\n" for piece in _Page(_without_logs(page)).text)


def page_data(page):
    """The JSON from which the page's script shows the cases, by the id of each block."""
    return json.dumps(_Page(page).data, indent=1, ensure_ascii=False) + "\n"


class _Page(HTMLParser):
    def __init__(self, page):
        super().__init__()
        self.text, self.data = [], {}
        self._tag, self._attributes = None, {}
        self.feed(page)
        self.close()

    def handle_starttag(self, tag, attributes):
        self._tag, self._attributes = tag, dict(attributes)

    def handle_endtag(self, tag):
        self._tag, self._attributes = None, {}

    def handle_data(self, data):
        if self._attributes.get("type") == "application/json":
            self.data[self._attributes["id"]] = json.loads(data)
        elif self._tag not in ("style", "script", "text") and data.strip():  # <text> is a number on a chart's axis
            self.text.append(" ".join(data.split()))
