"""Turns the fenced blocks of a page into the steps that a reader takes.

CONTRIBUTING.md lists the kinds of block. One that no step would run is an error.
"""

import re
from collections.abc import Iterator
from dataclasses import dataclass

from markdown_it import MarkdownIt


@dataclass
class File:
    """Text to save under a name."""

    line: int
    name: str
    text: str


@dataclass
class Command:
    """A shell command, and its output if the page shows that."""

    line: int
    text: str
    output: str | None
    shows_stderr: bool = True


@dataclass
class Quotation:
    """Text that a file of the repository must hold."""

    line: int
    path: str
    text: str


Step = File | Command | Quotation


class NotRun(Exception):
    """A block that nothing runs."""


def steps_of(page: str) -> list[Step]:
    steps: list[Step] = []
    python = ""  # The page's Python blocks, as one program.
    python_end = 0  # Where that program runs among the steps.
    for block in MarkdownIt().parse(page):
        if block.type not in ("fence", "code_block") or block.info == "text":
            continue
        assert block.map
        line = block.map[0] + 2
        text = block.content
        if block.info in ("sh", "console"):
            steps += commands_of(text, line, shows_output=block.info == "console")
        elif quoted := re.match(r"(?://|#) From (\S+)\n", text):
            steps.append(Quotation(line, quoted[1], text[quoted.end() :]))
        elif named := re.match(r"(?://|#) (\S+\.\w+)\n", text):
            steps.append(File(line, named[1], text))
        elif block.info == "python":
            # Blank lines keep the page's line numbers in a traceback.
            python += "\n" * (line - 1 - python.count("\n")) + text
            python_end = len(steps)
        else:
            raise NotRun(f"line {line}: start this block with a comment that names its file")
    if python:
        line = python.count("\n")
        output = "".join(re.findall(r"print\(.*\)  # (.*\n)", python))
        run = Command(line, "python3 -W error page.py", output, shows_stderr=False)
        steps[python_end:python_end] = [File(line, "page.py", python), run]
    check_files_are_used(steps)
    return steps


def commands_of(block: str, first_line: int, shows_output: bool) -> Iterator[Command]:
    """A command is one line, or several that are joined by backslashes."""
    command = r"(?P<command>(?:.*\\\n)*.+)\n"
    pattern = rf"\$ {command}(?P<output>(?:(?!\$ ).*\n)*)" if shows_output else command
    if shows_output and not block.startswith("$ "):
        raise NotRun(f"line {first_line}: a console block starts with `$ ` and a command")
    for match in re.finditer(pattern, block):
        line = first_line + block.count("\n", 0, match.start())
        text = re.sub(r" +# .*", "", match["command"])
        yield Command(line, text, match["output"] if shows_output else None)


def check_files_are_used(steps: list[Step]) -> None:
    """A later command must name each file, before another of that name replaces it."""
    unused: dict[str, File] = {}
    for step in steps:
        if isinstance(step, File):
            if step.name in unused:
                break
            unused[step.name] = step
        elif isinstance(step, Command):
            words = step.text.split()
            # Cargo finds its files without being told their names.
            builds = words[:2] in (["cargo", "build"], ["cargo", "run"])
            unused = {
                name: file
                for name, file in unused.items()
                if name not in words and not (builds and re.match(r"src/(main|lib)\.rs", name))
            }
    for file in unused.values():
        raise NotRun(f"line {file.line}: no command uses {file.name}")
