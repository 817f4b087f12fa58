"""The manual's Python and commands run, its links lead somewhere, and its lists are whole."""

import re
import subprocess
from pathlib import Path

import pytest

import kinema

ROOT = Path(__file__).parents[3]
DOCS = sorted(ROOT.glob("docs/*.md"))
PAGES = [ROOT / "README.md", ROOT / "CHANGELOG.md", *DOCS]


def text(page):
    return page.read_text(encoding="utf-8")


def blocks(page, language):
    return re.findall(rf"^```{language}\n(.*?)^```", text(page), re.DOTALL | re.MULTILINE)


def prose(page):
    return re.sub(r"^```.*?^```", "", text(page), flags=re.DOTALL | re.MULTILINE)


def anchors(page):
    headings = re.findall(r"^#+ (.*)", prose(page), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings}


@pytest.fixture(autouse=True)
def scratch_clone(tmp_path, monkeypatch):
    """Where a page's code finds the examples, and may write files."""
    (tmp_path / "examples").symlink_to(ROOT / "examples")
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("MPLBACKEND", "agg")


def run(page):
    names = {"__name__": "__main__"}
    for block in blocks(page, "python"):
        for extra in re.findall(r"\b(torch|jax|sklearn|dask|panda)\b", block):
            pytest.importorskip("mujoco" if extra == "panda" else extra)
        exec(block, names)
    return names


def commands(page):
    return [block for block in blocks(page, "sh") if re.search(r"^(build/)?kinema ", block, re.M)]


def pages_with(find):
    return pytest.mark.parametrize("page", [*filter(find, PAGES)], ids=lambda page: page.stem)


@pages_with(lambda page: blocks(page, "python"))
def test_python_blocks_run(page):
    run(page)


@pages_with(commands)
def test_commands_run(page, program):
    Path("build").symlink_to(Path(program).parent)
    script = "\n".join(["PATH=$PWD/build:$PATH", *commands(page)])
    done = subprocess.run(["bash", "-e", "-c", script], capture_output=True, text=True)
    assert done.returncode == 0, done.stderr


def test_no_block_escapes_the_tests():
    languages = {name for page in PAGES for name in re.findall(r"^```(.+)", text(page), re.M)}
    assert languages == {"python", "sh", "cpp"}


def test_the_readmes_motion_meets_its_goal():
    assert run(ROOT / "README.md")["motion"][-1] == pytest.approx([0.55, 0.15, 0.12], abs=1e-8)


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.stem)
def test_relative_links_resolve(page):
    for link in re.findall(r"\]\((?!https?:)([^)\s]+)\)", prose(page)):
        path, _, anchor = link.partition("#")
        target = page.parent / path if path else page
        assert target.exists(), link
        assert not anchor or anchor in anchors(target), link


def test_the_readme_lists_every_page():
    readme = text(ROOT / "README.md")
    assert [page.name for page in DOCS if f"](docs/{page.name})" not in readme] == []


def test_the_api_page_has_every_public_name_and_real_headers():
    quoted = set(re.findall(r"`([^`]+)`", text(ROOT / "docs/api.md")))
    assert set(kinema.__all__) - quoted == set()
    headers = [name for name in quoted if name.endswith(".hpp")]
    assert headers
    assert [name for name in headers if not (ROOT / "include/kinema" / name).exists()] == []
    pytest.importorskip("torch")
    assert set(kinema.torch.__all__) - quoted == set()
