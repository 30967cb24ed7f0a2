"""Writes the site's sources into a folder: the manual as it is, and the pages that only a site has.

The folder has the repository's layout, so that a relative link means the same in both. A link to a
file or a folder of code finds a page of that name, which shows the code.
"""

import re
import shutil
import sys
from pathlib import Path
from xml.etree import ElementTree

import python_reference

ROOT = Path(__file__).resolve().parents[3]
LINK = r"\]\(([^)#:\s]+)[^)\s]*\)"
DOXYGEN_XML = ROOT / "build/docs/xml"
# The sections of the C++ reference, by header, in the order in which a newcomer needs them.
CPP_SECTIONS = {
    "function": "Modules and functions",
    "values": "Objects, values and errors",
    "tensor": "Tensors",
    "dtype": "Element types",
    "containers": "Arrays and maps",
    "device": "Devices",
    "stream": "Streams, events and graphs",
    "launch": "Launching device code",
    "weights": "Weights",
}
LANGUAGES = {
    ".c": "c",
    ".h": "c",
    ".cc": "cpp",
    ".hpp": "cpp",
    ".cu": "cuda",
    ".go": "go",
    ".java": "java",
    ".lua": "lua",
    ".py": "python",
    ".rs": "rust",
    ".toml": "toml",
}


def directive(name: str, argument: str, *lines: str) -> str:
    return "\n".join([f"```{{{name}}} {argument}", *lines, "```", "", ""])


def navigation(readme: str) -> str:
    """The sidebar, which follows the README's tables of pages."""
    manual = readme.partition("\n## Manual\n")[2]
    trees = []
    for section in manual.split("\n### ")[1:]:
        title = section.partition("\n")[0]
        rows = re.findall(r"^\| \[(.+?)\]\((.+?)\.md\)", section, re.MULTILINE)
        entries = [f"{name} <{page}>" for name, page in rows]
        if title == "Reference":
            entries += ["api/c", "api/cpp", "api/python", "api/rust"]
        trees.append(directive("toctree", "", ":hidden:", f":caption: {title}", "", *entries))
    return "\n" + "".join(trees)


def is_text(path: Path) -> bool:
    """An example's folder may also hold what a reader has built there."""
    return path.is_file() and b"\0" not in path.read_bytes()


def code_pages(target: Path) -> dict[str, str]:
    """A page that shows a file, or each source file of a folder."""
    name = str(target.relative_to(ROOT))
    text = f"---\norphan: true\nnosearch: true\n---\n# `{name}`\n\n"
    files = [target] if target.is_file() else sorted(filter(is_text, target.iterdir()))
    for file in files:
        if file != target:
            text += f"## `{file.name}`\n\n"
        language = LANGUAGES.get(file.suffix, "text")
        text += f"````{{code-block}} {language}\n:force:\n\n{file.read_text()}````\n\n"
    return {name: text}


def first_sentence(header: Path) -> str:
    """The start of a header's opening comment."""
    comment = header.read_text().partition("\n#")[0].replace("// ", "")
    lines = [line for line in comment.splitlines() if not line.startswith("Generated from")]
    return " ".join(lines).partition(". ")[0].removesuffix(".")


def cpp_entries(header: Path) -> str:
    """The classes that a header defines, and then its functions and aliases."""
    text = ""
    for inner in ElementTree.parse(DOXYGEN_XML / f"{header.stem}_8hpp.xml").iter("innerclass"):
        is_specialisation = "<" in str(inner.text)
        if inner.get("prot") == "public" and not is_specialisation:
            kind = "class" if inner.attrib["refid"].startswith("class") else "struct"
            text += rst(f"doxygen{kind}:: {inner.text}")
    for member in ElementTree.parse(DOXYGEN_XML / "namespacetenon.xml").iter("memberdef"):
        if member.find(f"location[@file='{header.relative_to(ROOT)}']") is not None:
            text += rst(f"doxygen{member.get('kind')}:: tenon::{member.findtext('name')}")
    return text


def cpp_page() -> str:
    sections = dict.fromkeys(CPP_SECTIONS.values(), "")
    for header in (ROOT / "include/tenon").glob("*.hpp"):
        if entries := cpp_entries(header):
            sections[CPP_SECTIONS[header.stem]] = entries
    page = "# C++ API\n\n`<tenon/tenon.hpp>` is header-only C++17, over the [C API](c.md).\n\n"
    page += "## Exporting a kernel\n\n" + rst("doxygendefine:: TENON_EXPORT")
    for title, entries in sections.items():
        page += f"## {title}\n\n{entries}"
    return page


def api_pages() -> dict[str, str]:
    headers = sorted((ROOT / "include/tenon").glob("*.h"))
    c = "# C API\n\n`<tenon/tenon.h>` includes each of these headers.\n\n"
    c += "| Header | What it has |\n| --- | --- |\n"
    for header in headers:
        c += f"| [`{header.name}`](c/{header.stem}.md) | {first_sentence(header)} |\n"
    c += "\n" + directive("toctree", "", ":hidden:", ":glob:", "", "c/*")
    rust = "# Rust API\n\n"
    rust += 'The <a href="rustdoc/tenon/index.html">crate reference</a> has its own search.\n'
    pages = {"api/c": c, "api/cpp": cpp_page(), "api/rust": rust}
    pages["api/python"] = python_reference.page(ROOT / "python")
    for header in headers:
        title = f"# `{header.name}`\n\n"
        pages[f"api/c/{header.stem}"] = title + rst(f"doxygenfile:: {header.name}")
    return pages


def rst(head: str) -> str:
    """Breathe's directives work only in reStructuredText."""
    return directive("eval-rst", "", f".. {head}")


def main(out: Path) -> None:
    manual = [*ROOT.glob("*.md"), *ROOT.glob("docs/**/*.md")]
    pages = api_pages()
    shutil.copytree(ROOT / "docs", out / "docs")
    for page in manual:
        text = page.read_text()
        for link in re.findall(LINK, text):
            target = (page.parent / link).resolve()
            is_code = target not in manual and not target.is_relative_to(ROOT / "docs")
            if is_code and target.exists():
                pages |= code_pages(target)
        # The README is the site's index.
        text = re.sub(r"\]\(((?:\.\./)*)README\.md", r"](\1index.md", text)
        pages[str(page.relative_to(ROOT).with_suffix(""))] = text
    readme = pages.pop("README")
    pages["index"] = readme + navigation(readme)

    for name, text in pages.items():
        file = out / f"{name}.md"
        file.parent.mkdir(parents=True, exist_ok=True)
        file.write_text(text)


if __name__ == "__main__":
    main(Path(sys.argv[1]))
