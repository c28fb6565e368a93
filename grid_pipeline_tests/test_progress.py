import queue

from grid_pipeline import progress


def lines_while_waiting_in(loop, monkeypatch):
    monkeypatch.setattr(progress, "LINE_EVERY_S", 0.01)
    lines = queue.Queue()
    with progress.reported_to(lines.put):
        return loop(lambda: lines.get(timeout=30))


def test_a_line_comes_while_an_item_takes_long_and_names_each_loop(monkeypatch):
    def loop(wait_for_line):
        for _ in progress.progress(["whole"], "tctss_encoder", 1):
            for epoch in progress.progress(range(4), "TC-TSS", 4, unit="epoch"):
                while epoch == 3:
                    if "3/4" in (line := wait_for_line()):
                        return line

    outer, inner = lines_while_waiting_in(loop, monkeypatch).split(" | ")
    assert outer.startswith("tctss_encoder: working for ")
    assert inner.startswith("TC-TSS:  75% 3/4 ")


def test_bytes_count_by_their_length(monkeypatch):
    def loop(wait_for_line):
        for block in progress.progress([b"x" * 3000, b""], "A month", 12_000, unit="B"):
            while not block:
                if "25%" in (line := wait_for_line()):
                    return line

    assert "3.00k/12.0k" in lines_while_waiting_in(loop, monkeypatch)
