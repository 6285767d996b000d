"""What a policy will do on given traffic, before any rollout starts."""

from litecanary.planning.traffic_warning import thin_traffic_warning

__all__ = ["thin_traffic_warning"]
