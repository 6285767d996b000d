"""An alias's gauges, as Prometheus's own parser reads them."""

from prometheus_client.parser import text_string_to_metric_families

from litecanary_controller.metrics.exposition import exposition
from litecanary_controller.metrics.gauges import MEANINGS, of_alias


def readings(state, name):
    """The labels and the value of each series of one gauge."""
    families = text_string_to_metric_families(exposition("gauge", MEANINGS, of_alias(state, [])).decode())
    (family,) = (family for family in families if family.name == f"litecanary_{name}")
    return [(sample.labels, sample.value) for sample in family.samples]
