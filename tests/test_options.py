import numpy as np
import pytest

import nbdisplay as nd

THIRDS = np.array([1 / 3, 2 / 3])


def digits(**options):
    return nd.to_text(THIRDS, **options).partition("[0.")[2].index(",")


def test_the_nearest_setting_wins():
    assert digits() == 4
    with np.printoptions(precision=7):
        assert digits() == 7
        nd.set_options(precision=2)
        assert digits() == 2
        with nd.options(precision=3):
            assert (digits(), digits(precision=5)) == (3, 5)
        assert digits() == 2


def test_an_infinite_threshold_shows_every_value():
    assert "..." not in nd.to_text(np.arange(5000), threshold=np.inf)


def test_a_block_restores_options_after_an_error():
    with pytest.raises(KeyError), nd.options(precision=1):
        raise KeyError
    assert digits() == 4


@pytest.mark.parametrize(
    ("option", "message"),
    [
        ({"presicion": 3}, "unknown option 'presicion'; the options are precision, threshold"),
        ({"precision": -1}, "precision must be a whole number"),
        ({"threshold": True}, "threshold must be a whole number"),
        ({"stats": "yes"}, "True, False or 'auto'"),
        ({"syntax": "mlir"}, "'compact' or 'paddle'"),
        ({"auto": ["tensor"]}, "'tensors', 'programs', 'containers', 'modules'"),
        ({"skip_op_callstack": 1}, "True or False"),
    ],
)
def test_a_bad_option_raises_at_once_and_sets_nothing(option, message):
    for call in (nd.set_options, lambda **given: nd.options(**given).__enter__(), digits):
        with pytest.raises(ValueError, match=message):
            call(**{"precision": 1, **option})
    assert digits() == 4
