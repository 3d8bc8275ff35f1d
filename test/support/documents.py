"""Synthetic audio as documents, and the region model's results for them."""

from dataclasses import dataclass, replace
from functools import cache

from acoustic_regions.audio.chunk import Chunk
from acoustic_regions.audio.synthetic import synthesize_walk
from acoustic_regions.regions.labels import UNKNOWN, Update
from acoustic_regions.regions.merge_history import MergeHistory
from acoustic_regions.regions.model import RegionModel
from acoustic_regions.settings.regions import RegionSettings
from acoustic_regions.words.extractor import WordExtractor
from acoustic_regions.words.vocabulary import Vocabulary

VOCABULARY = Vocabulary.load_shipped()


def extract_documents(samples, index=0):
    return WordExtractor(VOCABULARY).push(Chunk(samples, index, 0))


@cache
def get_walk(*kinds, seconds=25, seed=0):
    """Return the documents of a walk through the synthetic places `kinds`."""
    return tuple(extract_documents(synthesize_walk(kinds, seconds, seed)))


def concatenate_runs(*runs):
    """Renumber runs of documents so that each follows the one before."""
    start, joined = 0, []
    for document in (document for run in runs for document in run):
        joined.append(replace(document, start=start, end=start + document.end - document.start))
        start = joined[-1].end
    return joined


def create_model(snapshot=None, **settings):
    return RegionModel(VOCABULARY, RegionSettings(**settings), snapshot)


@dataclass
class Results:
    updates: list[Update]

    def __getattr__(self, name):
        """Return one field of `Update`, concatenated over the updates."""
        return [each for update in self.updates for each in getattr(update, name)]

    def get_final_regions(self):
        """Return the settled labels, mapped through later merges."""
        history = MergeHistory()
        history.add_merges(self.merges)
        return [history.resolve_id(each.region) for each in self.settled]


def run_model(model, documents, settle=False, positions=None):
    updates = list(map(model.step, documents, positions or [None] * len(documents)))
    return Results([*updates, model.settle_all()] if settle else updates)


def renumber_regions(regions):
    """Count ids from 0 in order of appearance, because short-lived topics use some up."""
    order = list(dict.fromkeys(region for region in regions if region != UNKNOWN))
    return [UNKNOWN if region == UNKNOWN else order.index(region) for region in regions]


def sample_visits(items, visit_count):
    """Return the item three quarters of the way through each of `visit_count` equal visits."""
    return [items[int((visit + 0.75) * len(items) / visit_count)] for visit in range(visit_count)]


def get_visit_regions(labels, visit_count):
    return [label.region for label in sample_visits(labels, visit_count)]
