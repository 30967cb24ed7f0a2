"""Seeded values get the same answers from Tenon and the stock library, in separate processes.

TENON_SEED and TENON_SEEDS choose the first seed and how many follow it.
"""

import os

import pytest

FIRST_SEED = int(os.environ.get("TENON_SEED", "0"))
SEEDS = int(os.environ.get("TENON_SEEDS", "500"))
TOPICS = [
    "compare",
    "deep copy",
    "dtype parse",
    "dtype text",
    "graph",
    "graph tree",
    "json parse",
    "json text",
    "mismatch path",
    "recursive hash",
    "repr",
    "structural equal",
    "structural hash",
]


@pytest.fixture(scope="module")
def stock(on_stock):
    return on_stock("observe.py", "answers", FIRST_SEED, SEEDS)


@pytest.fixture(scope="module")
def tenon(on_tenon):
    return on_tenon("observe.py", "answers", FIRST_SEED, SEEDS)


def test_every_topic_is_compared_and_has_varied_answers(stock):
    assert sorted(stock) == TOPICS
    for topic in TOPICS:
        assert len({str(case["answer"]) for case in stock[topic]}) >= 2, topic


@pytest.mark.parametrize("topic", TOPICS, ids=lambda topic: topic.replace(" ", "_"))
def test_same_answers(stock, tenon, topic):
    different = [
        pair for pair in zip(tenon[topic], stock[topic], strict=True) if pair[0] != pair[1]
    ]
    shortest = sorted(different, key=lambda pair: len(str(pair)))[:5]
    report = "\n".join(f"tenon: {ours}\nstock: {theirs}" for ours, theirs in shortest)
    if different:
        pytest.fail(f"{len(different)} of {len(stock[topic])} differ:\n{report}", pytrace=False)


def check_graphs_load(written, reader):
    texts = [case["answer"] for case in written["graph"] if case["answer"].startswith("{")]
    assert len(texts) >= SEEDS
    for text, again in zip(texts, reader("observe.py", "load", stdin=texts), strict=True):
        assert again == [text, text]


def test_graphs_written_by_stock_load_in_tenon(stock, on_tenon):
    check_graphs_load(stock, on_tenon)


def test_graphs_written_by_tenon_load_in_stock(tenon, on_stock):
    check_graphs_load(tenon, on_stock)
