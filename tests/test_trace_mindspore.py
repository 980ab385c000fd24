import numpy as np
import pytest
from support import need

import nbdisplay as nd

mindspore = need("mindspore")


def test_mindspore_is_refused_with_what_to_do_instead():
    x = mindspore.Tensor(np.ones(2, "f"))
    for obj in (mindspore.nn.ReLU(), lambda x: x):
        with pytest.raises(TypeError, match=r"does not run MindSpore.*ONNX"):
            nd.trace(obj, x)
