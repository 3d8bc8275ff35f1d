from dataclasses import replace

import pytest

from acoustic_regions.common.errors import ModelError
from acoustic_regions.speech.model import SpeechModel, load_shipped_model


@pytest.mark.parametrize("change", [{"patch_stride": 100}, {"dilation": -1}, {"input_size": 500}])
def test_layer_that_would_read_out_of_bounds_is_refused(tmp_path, change):
    model, path = load_shipped_model(), tmp_path / "speech.npz"
    replace(model, layers=(model.layers[0]._replace(**change), *model.layers[1:])).save(path)
    with pytest.raises(ModelError, match=r"speech\.npz.*expected a layer that fits"):
        SpeechModel.load(path)
