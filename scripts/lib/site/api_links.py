"""A Sphinx extension that links each name in code font to its entry in the API reference."""

import re
from typing import Any

from docutils import nodes  # type: ignore[import-untyped]
from sphinx.addnodes import pending_xref  # type: ignore[import-not-found]

# A pattern of names, and the domain and role that find them.
NAMES = [
    (r"(Tenon|TVMFFI|DL)[A-Z]\w+|tenon(::\w+)+", "cpp", "any"),
    (r"TENON_\w+", "c", "macro"),
    (r"tenon(\.\w+)+", "py", "obj"),
]


def link_names(_app: Any, document: Any) -> None:
    """A name with no entry stays as it is."""
    for code in list(document.findall(nodes.literal)):
        if isinstance(code.parent, (nodes.reference, nodes.title, pending_xref)):
            continue
        name = code.astext()
        for pattern, domain, role in NAMES:
            if re.fullmatch(pattern, name):
                link = pending_xref("", refdomain=domain, reftype=role, reftarget=name)
                code.parent.replace(code, link)
                link.append(code)


def setup(app: Any) -> dict[str, bool]:
    app.connect("doctree-read", link_names)
    return {"parallel_read_safe": True}
