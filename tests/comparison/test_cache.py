import os
import time

import numba
import numpy as np
import pytest

from shapeyard.comparison import measuring
from shapeyard.comparison.cache import Cache, key_of
from shapeyard.comparison.measuring import Clock, TimedFeatureCache, peak_memory
from shapeyard.comparison.packets import Packet
from shapeyard.comparison.versions import Code, named_files
from shapeyard.component import Component, Parameters
from shapeyard.registry import installed

PACKET = Packet({"a": 1}, {"file": np.arange(1000.0)})


def test_the_least_recently_used_entries_go_and_nothing_else(tmp_path):
    cache = Cache(tmp_path, 3.5 * len(PACKET.to_bytes()) / 1e9)
    (tmp_path / "comparisons").mkdir()
    (tmp_path / "comparisons" / "notes.txt").write_text("mine" * 100_000)
    for number in range(3):
        cache.put(key_of(number), PACKET)
        os.utime(tmp_path / "comparisons" / f"{key_of(number)}.entry", (number, number))
    cache.get(key_of(0))
    cache.put(key_of(3), PACKET)
    assert [cache.get(key_of(number)) is not None for number in range(4)] == [1, 0, 1, 1]
    assert (tmp_path / "comparisons" / "notes.txt").exists()


def test_a_damaged_entry_is_a_miss_or_unharmed(tmp_path):
    cache, key = Cache(tmp_path), key_of()
    cache.put(key, Packet({"a": 1}, {"x": np.arange(3)}))
    (path,) = tmp_path.rglob("*.entry")
    content = path.read_bytes()
    for place in range(0, len(content), 23):
        flipped = content[:place] + bytes([content[place] ^ 0x5A]) + content[place + 1 :]
        for damaged in (content[:place], flipped):
            path.write_bytes(damaged)
            found = cache.get(key)
            assert found is None or (found.header, found.arrays["x"].tolist()) == (
                {"a": 1},
                [0, 1, 2],
            )


def test_a_cache_that_cannot_be_written_still_answers(tmp_path):
    (tmp_path / "file").touch()
    cache = Cache(tmp_path / "file")
    assert cache.remember(key_of(), lambda: PACKET) is PACKET
    cache.trim()


@pytest.fixture
def ticks(monkeypatch):
    """A wall clock that moves only when told to."""
    now = [0.0]
    monkeypatch.setattr(time, "perf_counter", lambda: now[0])
    return now


class Described(Component):
    class Params(Parameters):
        size: int = 1


def test_a_hit_is_charged_the_time_of_a_warm_extraction(tmp_path, ticks):
    clock, durations = Clock(), iter([60, 2, 3, 4])
    features = TimedFeatureCache(Cache(tmp_path), clock, lambda kind: "code")
    pixels = np.zeros((4, 4), np.uint8)

    def extract():
        ticks[0] += next(durations)
        return {"x": np.ones(2)}

    def charge(descriptor):
        start = clock.now()
        assert features.fetch(descriptor, pixels, extract)["x"].tolist() == [1, 1]
        return clock.now() - start

    fitted = Described()
    fitted.arrays["shape"] = np.ones(1)
    descriptors = [Described(), Described(), Described(size=2), fitted]
    assert list(map(charge, descriptors)) == [2, 2, 3, 4]
    assert (features.extracted, features.reused) == (3, 1)


def test_the_clock_stands_still_while_numba_compiles(ticks):
    clock = Clock()

    def slow_to_compile():
        pass

    @numba.extending.overload(slow_to_compile)
    def implement():
        ticks[0] += 50
        return lambda: 1

    assert numba.njit(lambda: slow_to_compile())() == 1
    assert ticks[0] >= 50
    assert clock.now() == 0


def test_memory_is_sampled_where_the_system_keeps_no_peak(monkeypatch):
    monkeypatch.setattr(measuring, "_reset_high_water_mark", lambda: False)
    with peak_memory() as peak:
        block = np.ones(8_000_000)
        for _ in range(1000):
            time.sleep(0.01 * (peak.bytes < 0.9 * block.nbytes))
    assert peak.bytes >= 0.9 * block.nbytes


def test_the_code_version_covers_what_a_plugin_imports(probe, monkeypatch):
    (probe.folder / "elsewhere").mkdir()
    helper = probe.folder / "elsewhere" / "far_helper.py"
    helper.write_text("A = 1")
    monkeypatch.syspath_prepend(helper.parent)
    probe.plugin.write_text(probe.plugin.read_text() + "\nimport os, far_helper as h\n")
    own, built_in = installed().entry("learner", "means"), installed().entry("learner", "nn")
    before = Code().version([own]), Code().version([built_in])
    helper.write_text("A = 22")
    assert Code().version([own]) != before[0]
    assert Code().version([built_in]) == before[1]


def test_a_file_that_a_parameter_names_is_part_of_the_key(tmp_path):
    config = {"descriptor": {"weights": str(tmp_path / "w.bin"), "name": "x"}}
    (tmp_path / "w.bin").write_text("1")
    before = named_files(config)
    (tmp_path / "w.bin").write_text("22")
    assert named_files(config) != before
