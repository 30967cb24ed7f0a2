"""The suite fails for a page that is wrong, or that has a block which nothing runs."""

import pytest
from reader import matches
from steps import NotRun, steps_of


def follow(reader, page):
    for step in steps_of(page):
        reader.take(step)


@pytest.mark.parametrize(
    "page",
    [
        "```c\nint x;\n```\n",
        "```\nno language\n```\n",
        "```py\nprint(1)\n```\n",
        "    indented code\n",
        "- A list:\n\n  ```rust\n  let x = 1;\n  ```\n",
        "```console\noutput with no command\n```\n",
        "```c\n// unused.c\n```\n```sh\ntrue\n```\n",
        "```c\n// a.c\n```\n```c\n// a.c\n```\n```sh\ncat a.c\n```\n",
    ],
)
def test_a_block_that_nothing_runs_is_refused(page):
    with pytest.raises(NotRun):
        steps_of(page)


@pytest.mark.parametrize(
    ("page", "line"),
    [
        ("```sh\ntrue\nfalse && true\ntrue\n```\n", 3),
        ("```sh\nfalse | cat\n```\n", 2),
        ("```console\n$ echo 1\n2\n```\n", 2),
        ("```console\n$ echo unshown\n```\n", 2),
        ("```console\n$ echo 'tenon: error: x'\ntenon: error: x\n```\n", 2),
        ("```python\nprint(1)  # 2\n```\n", 2),
        ("```c\n// a.c\nint main(void) { int unused; }\n```\n```sh\ncc a.c\n```\n", 6),
        ("```rust\n// From Cargo.toml\nnot there\n```\n", 2),
    ],
)
def test_a_wrong_page_fails_at_its_line(reader, page, line):
    with pytest.raises(AssertionError, match=f"^line {line}: "):
        follow(reader, page)


def test_only_what_varies_may_differ():
    shown = "41207 at 0x5639fff1d340: 1.2 us,\n  4 in .../scale.so\n"
    assert matches(shown, "7 at 0x10: 31.0 ms, 4 in /opt/scale.so\n")
    assert not matches(shown, "7 at 0x10: 31.0 ms, 5 in /opt/scale.so\n")
    assert not matches("...\n", "two\nlines\n")
