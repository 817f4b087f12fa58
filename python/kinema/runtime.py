"""Thread count and instruction set selection."""

from kinema import _kinema


def num_threads() -> int:
    """The maximum number of threads that one call uses.

    It starts as `OMP_NUM_THREADS` where that is set, and otherwise as the number of cores that this
    process may run on, within its cgroup's CPU quota.
    """
    return _kinema.num_threads()


def set_num_threads(count: int) -> None:
    """Limit each call to `count` threads, for the whole process."""
    _kinema.set_num_threads(count)


def supported_instruction_sets() -> list[str]:
    """Those of "baseline", "avx2" and "avx512" that this CPU can run, the widest last."""
    return _kinema.supported_instruction_sets()


def instruction_set() -> str:
    """The instruction set in use: the widest, unless `set_instruction_set` chose another."""
    return _kinema.instruction_set()


def set_instruction_set(name: str) -> None:
    """Run the kernels built for one of `supported_instruction_sets`, to test or time them."""
    _kinema.set_instruction_set(name)
