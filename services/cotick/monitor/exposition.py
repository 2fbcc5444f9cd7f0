"""A service's metrics in the text format of Prometheus."""

import os
import threading
from collections.abc import Iterator

from prometheus_client import ProcessCollector, generate_latest
from prometheus_client.metrics_core import (
    CounterMetricFamily,
    GaugeMetricFamily,
    HistogramMetricFamily,
    Metric,
)
from prometheus_client.utils import floatToGoString

from cotick.monitor.catalogue import CATALOGUE, PREFIX
from cotick.monitor.logs import situation
from cotick.monitor.scrape import BOUNDS_S, History, Scrape, Source
from cotick.version import __version__


class Exposition:
    """A collector that reads the state machines' existing counts at each scrape."""

    def __init__(self, role: str, name: str) -> None:
        self.source: Source | None = None  # until the service has loaded its scenario
        self._role = role
        self._name = name
        self._history = History()
        self._pid = os.getpid()  # the process that is being read
        self._processes = ProcessCollector(pid=lambda: self._pid, registry=None)
        self._one_at_a_time = threading.Lock()

    def text(self) -> bytes:
        with self._one_at_a_time:
            return generate_latest(self)

    def collect(self) -> Iterator[Metric]:
        scrape, run = Scrape(self._history), situation.run or ""
        scrape.add("build_info", 1, role=self._role, version=__version__)
        if self.source:
            self.source.read(scrape)
        for role, name, pid in [(self._role, self._name, os.getpid()), *scrape.processes]:
            self._read_process(scrape, role, name, pid)
        for name, family, values in scrape.finish():
            kind = CounterMetricFamily if family.kind == "counter" else GaugeMetricFamily
            metric = kind(PREFIX + name, family.help)
            for labels, value in values.items():
                metric.add_sample(PREFIX + name, dict(labels, run=run), value)
            yield metric
        if steps := scrape.steps:
            help = "Wall time of a step, from its first grant to its last report."
            histogram = HistogramMetricFamily(f"{PREFIX}step_duration_seconds", help, labels=["run"])
            buckets = zip(map(floatToGoString, BOUNDS_S), steps.at_most, strict=True)
            histogram.add_metric([run], list(buckets), steps.sum_s)
            yield histogram

    def _read_process(self, scrape: Scrape, role: str, name: str, pid: int) -> None:
        self._pid = pid
        for metric in self._processes.collect():
            for sample in metric.samples:
                if sample.name in CATALOGUE:
                    scrape.add(sample.name, sample.value, role=role, process=name)
