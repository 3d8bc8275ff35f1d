"""Streaming mel-frequency cepstral coefficients (Kalmbach et al., Eq. 1 and 2, with the log)."""

from dataclasses import dataclass

import numpy as np
from scipy.fft import rfft

from acoustic_regions.audio.chunk import RATE
from acoustic_regions.common.arrays import Doubles, Floats, Integers
from acoustic_regions.common.jit import kernel

# Far below the quantisation noise of 16-bit audio, so that gain does not change the cepstrum.
POWER_FLOOR = 1e-14
# Frames are transformed a block at a time, so that a block stays in the processor's cache.
_BLOCK_SAMPLES = 1 << 16


@dataclass(frozen=True)
class MfccSpec:
    """The analysis parameters. The defaults are the region paper's 92 ms with half overlap.

    `Vocabulary.fingerprint` hashes this class's `repr`, so its name and fields are a file format.
    """

    window_samples: int = 1472
    hop_samples: int = 736
    fft_samples: int = 1536
    bands: int = 64
    coefficients: int = 40
    """The number of cepstral coefficients, including c0 whether or not it is kept."""
    keep_c0: bool = False
    low_hz: float = 0.0
    high_hz: float = RATE / 2

    def __post_init__(self) -> None:
        if not (
            0 < self.hop_samples <= self.window_samples <= self.fft_samples <= RATE
            and 1 < self.coefficients <= self.bands <= self.fft_samples // 2
            and 0 <= self.low_hz < self.high_hz <= RATE / 2
        ):
            raise ValueError(
                f"expected hop <= window <= fft <= {RATE} samples, 1 < coefficients <= bands <= "
                f"fft / 2 and 0 <= low_hz < high_hz <= {RATE // 2}, got {self}"
            )


class Mfcc:
    """Converts samples to one row per whole frame, bit-identically for any chunking.

    Frame n covers the samples from n * hop_samples, counted from the last `reset`. `filters` is a
    (bands, bins) filterbank, by default `compute_mel_filters(spec)`. With `remove_offset`, each
    frame's mean is subtracted before the window is applied.
    """

    def __init__(
        self, spec: MfccSpec, filters: Floats | None = None, *, remove_offset: bool = False
    ) -> None:
        self.spec = spec
        self._remove_offset = remove_offset
        self._window = np.hanning(spec.window_samples + 1)[:-1].astype(np.float32)
        self._filters = compute_mel_filters(spec) if filters is None else filters
        in_passband = self._filters > 0
        self._first_bins = in_passband.argmax(axis=1)
        self._end_bins = self._first_bins + in_passband.sum(axis=1)
        self._basis = _compute_cosine_basis(spec)
        self._block = np.zeros((_BLOCK_SAMPLES // spec.fft_samples, spec.fft_samples), np.float32)
        self.reset()

    def __eq__(self, other: object) -> bool:
        """Equal front ends give bit-identical mel power."""
        return (
            isinstance(other, Mfcc)
            and (self.spec, self._remove_offset) == (other.spec, other._remove_offset)
            and np.array_equal(self._filters, other._filters)
        )

    def reset(self) -> None:
        """Discard the samples of the incomplete frame."""
        self._pending: Floats = np.empty(0, np.float32)

    def push(self, samples: Floats) -> Floats:
        """Return the (frames, coefficients) that these samples complete."""
        return self.compute_cepstra(power_to_decibels(self.compute_mel_power(samples)))

    def compute_mel_power(self, samples: Floats) -> Floats:
        """Return the (frames, bands) of power that these samples complete."""
        hop = self.spec.hop_samples
        samples = np.ascontiguousarray(samples, np.float32)
        if len(self._pending):
            samples = np.concatenate((self._pending, samples))
        frames = max(0, (len(samples) - self.spec.window_samples) // hop + 1)
        power = np.empty((frames, self.spec.bands), np.float32)
        for first in range(0, frames, len(self._block)):
            block = self._block[: frames - first]
            _cut_frames(samples[first * hop :], hop, self._window, self._remove_offset, block)
            spectra = rfft(block).view(np.float32)
            _sum_bands(spectra, self._filters, self._first_bins, self._end_bins, power[first:])
        self._pending = samples[frames * hop :].copy()
        return power

    def compute_cepstra(self, levels: Floats) -> Floats:
        """Return the (frames, coefficients) of (frames, bands) in decibels."""
        out = np.zeros((len(levels), self._basis.shape[1]), np.float32)
        multiply_matrices(levels, self._basis, out)
        return out


def power_to_decibels(power: Floats) -> Floats:
    """Return power on a log scale, finite even for silence."""
    levels: Floats = np.log(np.maximum(power, np.float32(POWER_FLOOR)))
    levels *= np.float32(10 / np.log(10))
    return levels


def compute_band_edges_hz(spec: MfccSpec) -> Doubles:
    """Return bands + 2 frequencies, evenly spaced in mels. Band b peaks at edge b + 1."""
    low, high = np.log1p(np.array([spec.low_hz, spec.high_hz]) / 700)
    edges: Doubles = 700 * np.expm1(np.linspace(low, high, spec.bands + 2))
    return edges


def compute_mel_filters(spec: MfccSpec) -> Floats:
    """Return (bands, bins) of overlapping triangles, each of unit area."""
    edges, bins_hz = compute_band_edges_hz(spec), np.fft.rfftfreq(spec.fft_samples, 1 / RATE)
    triangles = [
        np.interp(bins_hz, edges[band : band + 3], [0, 2 / (edges[band + 2] - edges[band]), 0])
        for band in range(spec.bands)
    ]
    return np.array(triangles, np.float32)


def _compute_cosine_basis(spec: MfccSpec) -> Floats:
    orders = np.arange(0 if spec.keep_c0 else 1, spec.coefficients)
    cosines = np.cos(np.outer(np.arange(spec.bands) + 0.5, orders) * np.pi / spec.bands)
    return np.array(cosines * np.sqrt(np.where(orders, 2, 1) / spec.bands), np.float32)


@kernel
def _cut_frames(
    samples: Floats, hop: int, window: Floats, remove_offset: bool, out: Floats
) -> None:
    for frame in range(len(out)):
        source, target, offset = samples[frame * hop :], out[frame], np.float32(0)
        if remove_offset:
            for i in range(len(window)):
                offset += source[i]
            offset /= np.float32(len(window))
        for i in range(len(window)):
            target[i] = (source[i] - offset) * window[i]


@kernel
def _sum_bands(
    spectra: Floats, filters: Floats, first_bins: Integers, end_bins: Integers, out: Floats
) -> None:
    """`spectra` holds each bin's real and imaginary parts side by side."""
    power = np.empty(filters.shape[1], np.float32)
    for frame in range(len(spectra)):
        parts = spectra[frame]
        for i in range(len(power)):
            power[i] = parts[2 * i] * parts[2 * i] + parts[2 * i + 1] * parts[2 * i + 1]
        for band in range(len(filters)):
            total = np.float32(0)
            # Unsigned, or numba's check for negative indices stops the loop from vectorising.
            for j in range(np.uint64(first_bins[band]), np.uint64(end_bins[band])):
                total += filters[band, j] * power[j]
            out[frame, band] = total


@kernel
def multiply_matrices(rows: Floats, basis: Floats, out: Floats) -> None:
    """Add `rows @ basis` to `out`. BLAS would round differently for different row counts."""
    for frame in range(len(rows)):
        target = out[frame]
        for band in range(len(basis)):
            level = rows[frame, band]
            for order in range(len(target)):
                target[order] += level * basis[band, order]
