"""Names that are not UTF-8."""

import pickle

import hwtap

NAMES = [b"caf\xe9", b"caf\xe8", rb"caf\xe9", "café".encode()]


def test_labels_and_regions_stay_distinct_and_are_found_again(tmp_path):
    (tmp_path / "rows").write_bytes(b"".join(b"%s %d\n" % (name, number) for number, name in enumerate(NAMES)))
    (tmp_path / "hwtap.toml").write_text(f"[[file]]\nname = 'x'\npath = '{tmp_path}/rows'\nperiod = '1h'\n")
    with hwtap.engine(config=tmp_path / "hwtap.toml", sources="file") as reader:
        metrics = reader.metrics("file.x")
        assert [metric.labels["key"].encode(errors="surrogateescape") for metric in metrics] == NAMES
        for number, metric in enumerate(metrics):
            assert reader.find(metric.full_name).read() == number
            assert reader.find("file.x{key=%s}" % metric.labels["key"]).read() == number
            assert pickle.loads(pickle.dumps(metric)).read() == number
        with hwtap.Follower() as follower:
            for metric in metrics:
                with hwtap.region(metric.labels["key"]):
                    pass
        shown = {region["name"] for region in follower.summary()["regions"]}
    assert shown == {r"caf\xe9", r"caf\xe8", r"caf\x5cxe9", "café"}
