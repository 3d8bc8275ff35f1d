from collections import defaultdict

import pytest
from hypothesis import example, given
from hypothesis import strategies as st

from acoustic_regions.audio.chunk import RATE
from acoustic_regions.common.status import Status
from acoustic_regions.export.text_files import write_topic_weights
from acoustic_regions.export.timeline import build_timeline
from acoustic_regions.regions.labels import (
    Anomaly,
    AnomalyKind,
    Event,
    Label,
    Merge,
    Settled,
    TopicWeight,
    Update,
)
from acoustic_regions.regions.merge_history import MergeHistory
from support.command import read_rows


def build_updates(regions, topic_weights=()):
    return [
        Update(
            (Label(start * RATE, (start + 1) * RATE, start, Status.OK, region),),
            (Settled(start * RATE, (start + 1) * RATE, region, 0.5, topic_weights),),
        )
        for start, region in enumerate(regions)
    ]


def build_history(*pairs):
    history = MergeHistory()
    history.add_merges(Merge(*pair) for pair in pairs)
    return history


def test_merges_change_settled_labels_and_events_but_not_live_labels():
    reports = [Anomaly(7, kind, 0, 1, 0, 0, 2, 9.0, -20.0) for kind in AnomalyKind]
    updates = [
        *build_updates([0, 1, 2, 3]),
        Update(events=(Event(0, 1, 0, 2, 9.0),), anomalies=(reports[0],)),
        Update(anomalies=(reports[1],)),
    ]
    timeline = build_timeline(updates).apply_merges(build_history((2, 1), (1, 0)))
    assert timeline.regions.tolist() == [0, 0, 0, 3]
    assert timeline.live_regions.tolist() == [0, 1, 2, 3]
    assert [(each.onset.region, each.anomaly) for each in timeline.events] == [(0, reports[1])]


def test_unknown_documents_end_a_visit_and_belong_to_none():
    visits = build_timeline(build_updates([-1, 4, 4, -1, 4, 7])).list_visits()
    rows = [(visit.start / RATE, visit.end / RATE, visit.region, visit.number) for visit in visits]
    assert rows == [(1, 3, 4, 1), (4, 5, 4, 2), (5, 6, 7, 1)]


@given(counts=st.lists(st.sampled_from([1, 2, 3, 30_000, 30_001]), min_size=5, max_size=5))
@example(counts=[1, 3, 2, 2, 1])  # the merged regions outweigh the earlier label
@example(counts=[1, 2, 1, 1, 2])  # a three-way tie
def test_written_weights_sum_merged_ids_and_peak_at_the_label(tmp_path_factory, counts):
    weights = dict(zip([-2, 0, 1, 2, 3], [count / sum(counts) for count in counts], strict=True))
    topics = tuple(TopicWeight(*pair) for pair in sorted(weights.items(), key=lambda p: -p[1]))
    label = next(topic.region for topic in topics if topic.region >= 0)
    timeline = build_timeline(build_updates([label, -1], topics)).apply_merges(
        build_history((2, 1))
    )
    path = tmp_path_factory.getbasetemp() / "topics.csv"
    write_topic_weights(path, timeline, stamped=False)

    documents = defaultdict(lambda: defaultdict(float))
    for row in read_rows(path):
        documents[row["start"]][int(row["region"])] += float(row["weight"])
    known, unknown = documents.values()
    weights[1] += weights.pop(2)
    assert {region: known[region] for region in weights} == pytest.approx(weights, abs=5e-4)
    assert sum(known.values()) == pytest.approx(1) == sum(unknown.values())
    settled = timeline.regions[0]
    assert all(known[settled] > known[other] for other in {0, 1, 3} - {settled})
    assert max(unknown) == timeline.regions[1] == -1
