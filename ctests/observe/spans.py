"""Prints a trace's spans, one a line and indented as they nest, and checks that they do nest."""

import json
import math
import sys
from collections import defaultdict
from pathlib import Path

events = json.loads(Path(sys.argv[1]).read_text(encoding="utf-8"))
spans, unfinished = [], defaultdict(list)
for event in events:
    row = event["pid"], event.get("tid")
    if event["ph"] == "E":
        begun = unfinished[row].pop()
        begun["end"] = event["ts"]
        begun.setdefault("args", {}).update(event.get("args", {}))
    elif event["ph"] != "M":
        spans.append(event)
        event["end"] = round(event["ts"] + event.get("dur", math.inf), 3)
        if event["ph"] == "B":
            unfinished[row].append(event)

ends = defaultdict(list)
for span in spans:
    outer = ends[span["pid"], span["tid"]]
    while outer and outer[-1] <= span["ts"]:
        outer.pop()
    assert not outer or span["end"] <= outer[-1], span
    name = span["name"] + (" (unfinished)" if span["end"] == math.inf else "")
    line = ": ".join([name, *span.get("args", {}).values()])
    print("  " * len(outer) + line.encode("unicode_escape").decode())
    outer.append(span["end"])
