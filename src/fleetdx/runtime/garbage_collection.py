"""How a long-running process collects its garbage."""

import gc


def collect_seldom() -> None:
    """A batch makes many objects and few cycles. Call this once all is loaded, which is then never walked."""
    gc.freeze()
    gc.set_threshold(100_000)
