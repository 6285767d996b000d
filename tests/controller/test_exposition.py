from types import SimpleNamespace

from hypothesis import given
from hypothesis import strategies as st
from prometheus_client import generate_latest
from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily, HistogramMetricFamily

from litecanary_controller.metrics.exposition import exposition

texts = st.text('a\\"\n\r{},= é😀', max_size=6)
values = st.booleans() | st.integers(0, 10**15) | st.floats().map(lambda value: value + 0.0)


@given(texts, st.lists(st.tuples(texts, texts, values), max_size=5))
def test_a_scrape_is_what_the_client_library_would_write(meaning, samples):
    names = ["version", "alias"]
    counter = CounterMetricFamily("requests", meaning, labels=names)
    gauge = GaugeMetricFamily("weight", meaning, labels=names)
    histogram = HistogramMetricFamily("latency_seconds", meaning, labels=names)
    for *labels, value in samples:
        counter.add_metric(labels, value)
        gauge.add_metric(labels, value)
        histogram.add_metric(labels, [("0.5", 1), ("+Inf", 2)], value)
    families = [counter, gauge, histogram, GaugeMetricFamily("leader", meaning, 1)]

    assert exposition(families) == generate_latest(SimpleNamespace(collect=lambda: families))
