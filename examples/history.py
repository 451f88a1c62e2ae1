"""Follows one metric through a region, and takes its history as arrays: history.py [PATTERN [CONFIG]]"""

import sys

import hwtap


@hwtap.region("work")
def work(metric: hwtap.Metric) -> None:
    for _ in range(10):
        metric.wait()


def main(pattern: str = "cpu.procs_running", config: "str | None" = None) -> None:
    with hwtap.engine(period="10ms", config=config) as reader:
        metric = reader.find(pattern)
        with hwtap.Follower(pattern) as follower:
            work(metric)
        print("now", metric.read())
        print("mean of the history", metric.history().value.mean())
        print("mean in the region", follower.summary()["regions"][0]["metrics"][0].get("mean"))


if __name__ == "__main__":
    main(*sys.argv[1:])
