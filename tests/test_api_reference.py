import re
from operator import attrgetter
from pathlib import Path

import vestige
import vestige.methods

PAGE = Path(__file__).resolve().parents[1] / "docs" / "api.md"


def test_every_name_that_the_page_lists_exists():
    names = re.findall(r"`vestige\.([\w.]+)`", PAGE.read_text(encoding="utf-8"))
    assert "audit" in names
    assert [name for name in names if not callable(attrgetter(name)(vestige))] == []
