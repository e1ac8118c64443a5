"""A MkDocs hook that makes a page of each file outside docs/ that the manual links to.

So a link such as ``../examples/newton_pde.py`` works both in a checkout and in the built manual.
"""

import posixpath
import re
from pathlib import Path

from mkdocs.structure.files import File

ROOT = Path(__file__).parent.parent
RELATIVE_LINK = re.compile(r"(?<=\]\()(?!\w+:)[\w./-]+(?=[#)])")


def page_for(path: str) -> str:
    """The manual's name for a path from the repository's root."""
    if path.startswith("docs/"):
        return path.removeprefix("docs/")
    return f"repository-{re.sub(r'[./]', '-', path)}.md"


def relinked(text: str, folder: str, linked: list[str]) -> str:
    """Markdown from `folder`, with links into the manual. Their paths are added to `linked`."""

    def replace(link: re.Match[str]) -> str:
        linked.append(posixpath.normpath(posixpath.join(folder, link[0])))
        return page_for(linked[-1])

    return RELATIVE_LINK.sub(replace, text)


def markdown_for(path: str) -> str:
    source = ROOT / path
    if source.is_dir():
        names = sorted(entry.name for entry in source.glob("[!._]*"))
        return f"# {path}/\n\n" + "".join(f"- [{name}]({source.name}/{name})\n" for name in names)
    text = source.read_text(encoding="utf-8")
    return text if source.suffix == ".md" else f"# {path}\n\n````{source.suffix[1:]}\n{text}````\n"


def on_files(files, config):
    linked: list[str] = []
    for page in files.documentation_pages():
        page.content_string = relinked(page.content_string, "docs", linked)
    for path in linked:  # which grows as pages are made
        if not path.startswith("docs/") and files.get_file_from_path(page_for(path)) is None:
            text = relinked(markdown_for(path), posixpath.dirname(path), linked)
            files.append(File.generated(config, page_for(path), content=text))
