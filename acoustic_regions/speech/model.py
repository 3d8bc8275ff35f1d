"""The speech model's file: the mel filterbank, and the network's layers and weights."""

from dataclasses import asdict, dataclass
from functools import cache
from pathlib import Path

import numpy as np

from acoustic_regions.audio.mfcc import Mfcc, MfccSpec
from acoustic_regions.common.arrays import Floats
from acoustic_regions.common.storage import Snapshot, load_snapshot, save_snapshot
from acoustic_regions.speech.network import Layer

SHIPPED_PATH = Path(__file__).parent.parent / "data" / "speech.npz"
_KIND = "a speech model"


@dataclass(frozen=True)
class SpeechModel:
    """A trained network, with the front end that it was trained on."""

    spec: MfccSpec
    filters: Floats
    layers: tuple[Layer, ...]
    weights: tuple[Floats, ...]

    def create_mfcc(self) -> Mfcc:
        """Return a new front end for one stream."""
        return Mfcc(self.spec, self.filters, remove_offset=True)

    def save(self, path: Path) -> None:
        """Write the model to `path` atomically."""
        fields = {"spec": asdict(self.spec), "layers": [layer._asdict() for layer in self.layers]}
        weights = {f"weights_{index}": matrix for index, matrix in enumerate(self.weights)}
        save_snapshot(path, _KIND, Snapshot(fields, {"filters": self.filters, **weights}))

    @classmethod
    def load(cls, path: Path) -> "SpeechModel":
        """Read the model at `path`. Raises `ModelError` if it is missing or damaged."""
        with load_snapshot(path, _KIND) as snapshot:
            spec = MfccSpec(**snapshot.fields["spec"])
            filters = snapshot.get_array(
                "filters", np.float32, spec.bands, spec.fft_samples // 2 + 1
            )
            layers = tuple(Layer(**fields) for fields in snapshot.fields["layers"])
            _validate_layers(layers, spec.bands)
            weights = tuple(
                snapshot.get_array(f"weights_{index}", np.float32, *layer.weight_shape)
                for index, layer in enumerate(layers)
            )
            return cls(spec, filters, layers, weights)


@cache
def load_shipped_model() -> SpeechModel:
    """Return the model that is installed with the package."""
    return SpeechModel.load(SHIPPED_PATH)


def _validate_layers(layers: tuple[Layer, ...], band_count: int) -> None:
    """Raise `ValueError` unless every patch is in bounds, which the kernel does not check."""
    size = min(band_count, layers[0].input_size)
    for layer in layers:
        patch_end = (layer.position_count - 1) * layer.patch_stride + layer.patch_size
        if min(layer) < 1 or layer.input_size != size or patch_end > size:
            raise ValueError(f"expected a layer that fits an input of size {size}, got {layer}")
        size = layer.output_size
    if size != 1:
        raise ValueError(f"expected an output size of 1, got {size}")
