import os
import shutil
import signal
import subprocess
import sysconfig
from pathlib import Path

import pytest
from hypothesis import settings

import kinema

settings.register_profile("seeded", derandomize=True, deadline=None, database=None, max_examples=40)
settings.load_profile("seeded")
# A background job starts with SIGINT ignored, and the tests of Ctrl-C would then never end.
signal.signal(signal.SIGINT, signal.default_int_handler)


@pytest.fixture(autouse=True)
def restore_runtime():
    threads, instructions = kinema.num_threads(), kinema.instruction_set()
    yield
    kinema.set_num_threads(threads)
    kinema.set_instruction_set(instructions)


@pytest.fixture(params=kinema.supported_instruction_sets())
def instruction_set(request):
    """Runs a test once with each build of the kernels."""
    kinema.set_instruction_set(request.param)
    return request.param


@pytest.fixture(scope="session")
def examples():
    """The folder of simulated recordings."""
    return Path(__file__).parents[2] / "examples" / "data"


@pytest.fixture(scope="session")
def real_data():
    if not os.environ.get("KINEMA_DATA"):
        pytest.skip("KINEMA_DATA is not set")
    return Path(os.environ["KINEMA_DATA"])


@pytest.fixture(scope="session")
def program():
    """The command line that was built or installed with the package."""
    build = Path(kinema.__file__).parents[2]
    found = shutil.which("kinema", path=f"{build}{os.pathsep}{sysconfig.get_path('scripts')}")
    return found or pytest.skip("the command line is not built")


@pytest.fixture(scope="session")
def command(program):
    """Runs the command line, which must succeed unless `check` is False."""

    def run(*arguments, check=True, **options):
        words = [program, *map(str, arguments)]
        result = subprocess.run(words, capture_output=True, check=False, timeout=60, **options)
        assert not check or result.returncode == 0, result.stderr
        return result

    return run
