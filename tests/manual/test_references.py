"""What the manual's prose points to exists: its links, and the names that it puts in code font."""

import re

import pytest
import tenon
import tvm_ffi
from markdown_it import MarkdownIt
from reader import PAGES, ROOT

# Files, placeholders, and the loaders that TVM registers.
OTHER_NAMES = r"tenon\.(h|pc|X|Name)|ffi\.Module\.load_from_bytes\..*"


def tokens(path):
    return MarkdownIt().enable("table").parse(path.read_text())


def inline(path, *kinds):
    return [
        child for token in tokens(path) for child in token.children or [] if child.type in kinds
    ]


def links(page):
    found = inline(ROOT / page, "link_open", "image")
    targets = [link.attrs.get("href") or link.attrs["src"] for link in found]
    return [target for target in targets if "://" not in target]


def anchors(path):
    """As GitHub makes them from headings."""
    found = tokens(path)
    titles = (found[i + 1].content for i, token in enumerate(found) if token.type == "heading_open")
    return {re.sub(r"[^\w -]", "", title).lower().replace(" ", "-") for title in titles}


def names(page, pattern):
    code = " ".join(span.content for span in inline(ROOT / page, "code_inline"))
    return set(re.findall(pattern, code))


@pytest.mark.parametrize("page", PAGES)
def test_links_lead_somewhere(page):
    for link in links(page):
        file, _, anchor = link.partition("#")
        target = (ROOT / page).parent / file if file else ROOT / page
        assert target.exists(), link
        assert not anchor or anchor in anchors(target), link


def test_the_readme_lists_every_page():
    assert {page for page in PAGES if page.startswith("docs/")} <= set(links("README.md"))


def test_the_packages_description_has_no_link_that_an_index_would_break():
    assert links("python/README.md") == []


@pytest.mark.parametrize("page", PAGES)
def test_c_names_are_in_the_headers(page):
    pattern = r"\b(?:k?Tenon|k?TVMFFI)[A-Z]\w+"
    headers = " ".join(header.read_text() for header in (ROOT / "include/tenon").iterdir())
    assert names(page, pattern) <= set(re.findall(pattern, headers))


@pytest.mark.parametrize("page", PAGES)
def test_dotted_names_are_globals_types_or_the_packages(page):
    known = {f"tenon.{name}" for name in dir(tenon)}
    known |= {*tvm_ffi.registry.list_global_func_names()}
    known |= {*tvm_ffi.get_global_func("ffi.GetRegisteredTypeKeys")()}
    unknown = names(page, r"(?<![\w./])(?:tenon|ffi)(?:\.\w+)+") - known
    assert [name for name in unknown if not re.fullmatch(OTHER_NAMES, name)] == []
