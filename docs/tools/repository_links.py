"""A MkDocs hook that brings into the site the repository's files that a page links to.

A link such as `../examples/own_member.py` works in the repository, but leaves `docs/`. The site gets a copy of that
file under `repository/`, and the link is pointed at the copy.
"""

import os
import re
from pathlib import Path

from mkdocs.config.defaults import MkDocsConfig
from mkdocs.structure.files import File, Files, InclusionLevel
from mkdocs.structure.pages import Page

DOCS = Path(__file__).resolve().parents[1]
ROOT = DOCS.parent
COPIES = DOCS / "repository"
LINK = re.compile(r"(?<=\]\()[^)#:\s]+(?=[)#])")
LANGUAGES = {".py": "python", ".toml": "toml", ".txt": "text", ".sh": "bash", "": "text"}

_originals: dict[str, Path] = {}


def on_files(files: Files, config: MkDocsConfig) -> Files:
    """Add each linked file, and those that it links to in turn."""
    _originals.clear()
    waiting = [DOCS / file.src_uri for file in files.documentation_pages()]
    while waiting:
        page = waiting.pop()
        for link in LINK.findall(page.read_text(encoding="utf-8")):
            target = (page.parent / link).resolve()
            if not _is_copied(target) or target in _originals.values():
                continue
            address = _place(target).relative_to(DOCS).as_posix()
            _originals[address] = target
            files.append(File.generated(config, address, content=_content(target), inclusion=InclusionLevel.NOT_IN_NAV))
            if target.suffix == ".md":
                waiting.append(target)
    return files


def on_page_markdown(markdown: str, page: Page, **_: object) -> str:
    """Point each link at its target's place in the site. A broken link stays, for MkDocs to report."""
    original = _originals.get(page.file.src_uri, DOCS / page.file.src_uri)
    if original.suffix != ".md":
        return markdown

    def pointed(link: re.Match[str]) -> str:
        target = (original.parent / link[0]).resolve()
        if not target.exists():
            return link[0]
        return Path(os.path.relpath(_place(target), _place(original).parent)).as_posix()

    return LINK.sub(pointed, markdown)


def _is_copied(target: Path) -> bool:
    is_in_site = target.is_relative_to(DOCS) and not target.is_relative_to(DOCS / "tools")
    return target.exists() and target.is_relative_to(ROOT) and not is_in_site


def _place(target: Path) -> Path:
    """Source files and folders become pages. MkDocs would hide a name that starts with a dot."""
    if not _is_copied(target):
        return target
    copy = COPIES.joinpath(*(part.lstrip(".") for part in target.relative_to(ROOT).parts))
    return copy.with_name(f"{copy.name}.md") if target.suffix in LANGUAGES else copy


def _content(target: Path) -> str | bytes:
    title = f"# `{target.relative_to(ROOT).as_posix()}`"
    if target.is_dir():
        names = sorted(path.name for path in target.iterdir() if path.name != "__pycache__")
        return f"{title}\n\nThis folder of the repository holds:\n\n" + "".join(f"- `{name}`\n" for name in names)
    if target.suffix in LANGUAGES:
        return f"{title}\n\n`````{LANGUAGES[target.suffix]}\n{target.read_text(encoding='utf-8')}`````\n"
    return target.read_bytes()
