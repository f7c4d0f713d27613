"""Run the tutorial in an empty folder, and put its output and pictures back into docs/. It needs Chromium.

    python docs/tools/make_tutorial.py

A `text` block is filled with what the block before it printed, or with the file that a comment above it names.
"""

import os
import re
import shlex
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

from playwright.sync_api import sync_playwright

DOCS = Path(__file__).resolve().parents[1]
BLOCK = re.compile(r"(?:<!-- file: (?P<file>\S+) -->\n)?```(?P<language>\w+)\n(?P<code>.*?)```", re.DOTALL)
PICTURES = {"meeting": ("header", "#meeting table"), "sites": ("#sites", "#sites article")}  # from and to an element
MARGIN = 8  # pixels


def printed(arguments: list[str], folder: Path) -> str:
    environment = os.environ | {"PYTHONPATH": str(DOCS.parent), "COLUMNS": "120"}
    done = subprocess.run(
        [sys.executable, "-u", *arguments],
        cwd=folder,
        env=environment,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        encoding="utf-8",
    )
    if done.returncode not in (0, 3):  # 3 is an alert
        sys.exit(done.stdout)
    return done.stdout


def filled(page: str, folder: Path) -> str:
    output = ""

    def run(block: re.Match[str]) -> str:
        nonlocal output
        language, code = block["language"], block["code"]
        if language == "text":
            text = (folder / block["file"]).read_text(encoding="utf-8") if block["file"] else output
            lines = "".join(f"{line.rstrip()}\n" for line in text.strip("\n").splitlines())
            return page[block.start() : block.start("code")] + lines + "```"
        if language == "python":
            output = printed(["-c", code], folder)
        elif language == "sh":
            output = "".join(printed(["-m", *shlex.split(line)], folder) for line in code.splitlines())
        elif language == "toml":
            (folder / code.splitlines()[0].removeprefix("# ")).write_text(code, encoding="utf-8")
        return block[0]

    return BLOCK.sub(run, page)


def photograph(report: Path) -> None:
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"))
        page = browser.new_page(viewport={"width": 1100, "height": 800})
        page.goto(report.as_uri())
        for name, selectors in PICTURES.items():
            first, last = (page.locator(selector).first.bounding_box() for selector in selectors)
            top, bottom = first["y"] - MARGIN, last["y"] + last["height"] + MARGIN
            clip = {"x": 0, "y": top, "width": 1100, "height": bottom - top}
            page.screenshot(path=DOCS / "pictures" / f"{name}.png", clip=clip, full_page=True)


if __name__ == "__main__":
    tutorial = DOCS / "tutorial.md"
    with tempfile.TemporaryDirectory() as scratch:
        tutorial.write_text(filled(tutorial.read_text(encoding="utf-8"), Path(scratch)), encoding="utf-8")
        photograph(Path(scratch) / "report.html")
