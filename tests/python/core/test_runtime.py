import pytest

import kinema


def test_the_number_of_threads_is_set_and_checked():
    kinema.set_num_threads(3)
    assert kinema.num_threads() == 3
    with pytest.raises(kinema.InvalidInput, match="thread"):
        kinema.set_num_threads(0)


def test_each_instruction_set_can_be_chosen(instruction_set):
    assert kinema.instruction_set() == instruction_set


def test_an_unknown_instruction_set_is_refused_with_the_choices():
    with pytest.raises(ValueError, match=f"{kinema.supported_instruction_sets()[0]}.*not 'mmx'"):
        kinema.set_instruction_set("mmx")
