from types import SimpleNamespace

from hypothesis import given
from hypothesis import strategies as st
from prometheus_client import generate_latest
from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily, HistogramMetricFamily

from litecanary_controller.metrics.exposition import exposition, labels

texts = st.text('a\\"\n\r{},= é😀', max_size=6)
values = st.booleans() | st.integers(0, 10**15) | st.floats().map(lambda value: value + 0.0)


def by_the_library(*families):
    return generate_latest(SimpleNamespace(collect=lambda: families))


@given(st.lists(st.tuples(texts, texts, values), max_size=5))
def test_a_scrape_is_what_the_client_library_would_write(samples):
    counter, gauge, histogram = (
        family("litecanary_x", "Meaning.", labels=["alias", "version"])
        for family in (CounterMetricFamily, GaugeMetricFamily, HistogramMetricFamily)
    )
    counts, levels, spread = [], [("leader", "", True), ("x", "", None)], []
    for alias, version, value in samples:
        counter.add_metric([alias, version], value)
        gauge.add_metric([alias, version], value)
        histogram.add_metric([alias, version], [("0.5", 1), ("+Inf", 2)], value)
        both = labels(alias=alias, version=version)
        counts.append(("x_total", both, value))
        levels.append(("x", both, value))
        spread += [
            ("x_bucket", labels(alias=alias, le="0.5", version=version), 1),
            ("x_bucket", labels(alias=alias, le="+Inf", version=version), 2),
            ("x_count", both, 2),
            ("x_sum", both, value),
        ]
    leader = GaugeMetricFamily("litecanary_leader", "Leads.", 1)

    assert exposition("counter", {"x_total": "Meaning."}, counts) == by_the_library(counter)
    assert exposition("gauge", {"x": "Meaning.", "leader": "Leads."}, levels) == by_the_library(gauge, leader)
    assert exposition("histogram", {"x": "Meaning."}, spread) == by_the_library(histogram)
