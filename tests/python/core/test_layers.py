"""The lint step that enforces the layers."""

import subprocess
import sys
from pathlib import Path

import pytest

SCRIPT = Path(__file__).parents[3] / "scripts" / "check_layers.py"


@pytest.mark.parametrize(
    ("source", "header", "expected"),
    [
        ("src/planning/a.cpp", "kinema/primitives/promp.hpp", None),
        ("src/primitives/a.cpp", "kinema/primitives/preparation.hpp", None),
        ("cli/a.cpp", "kinema/report/report.hpp", None),
        ("src/io/a.cpp", "preprocessing/trim.hpp", "io must not include"),
        ("src/primitives/a.cpp", "kinema/primitives/player.hpp", "which is in control"),
        ("include/kinema/io/read.hpp", "kinema/io/promp_file.hpp", "which is in serialization"),
        ("include/kinema/paths/a.hpp", "core/statistics.hpp", "private"),
        ("python/bindings/a.cpp", "io/text.hpp", "private"),
        ("cli/a.cpp", "../src/io/text.hpp", "relative path"),
    ],
)
def test_only_includes_against_the_layers_are_rejected(tmp_path, source, header, expected):
    path = tmp_path / source
    path.parent.mkdir(parents=True)
    path.write_text(f'#include <vector>\n#include "{header}"\n')
    result = subprocess.run(
        [sys.executable, SCRIPT, tmp_path], capture_output=True, text=True, check=False
    )
    assert result.returncode == (1 if expected else 0)
    if expected:
        assert result.stderr.startswith(f"{source}:2: ")
        assert expected in result.stderr
