"""Prints a trace's spans, one a line and indented as they nest, and checks that they do nest."""

import json
import sys
from collections import defaultdict
from pathlib import Path

events = json.loads(Path(sys.argv[1]).read_text(encoding="utf-8"))
# A span is written when it ends, so of two that start together, the later one is the outer.
spans = [event for event in reversed(events) if event["ph"] == "X"]
spans.sort(key=lambda span: span["ts"])

ends = defaultdict(list)
for span in spans:
    outer = ends[span["pid"], span["tid"]]
    end = span["ts"] + span["dur"]
    while outer and outer[-1] <= span["ts"]:
        outer.pop()
    assert not outer or end <= outer[-1], span
    details = [text for text in span.get("args", {}).values() if isinstance(text, str)]
    line = ": ".join([span["name"], *details])
    print("  " * len(outer) + line.encode("unicode_escape").decode())
    outer.append(end)
