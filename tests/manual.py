"""The manual's examples. `python tests/manual.py PAGE...` runs each page word for word, in a new folder."""

import re
import subprocess
import sys
import tempfile
from contextlib import chdir
from pathlib import Path

BLOCK = re.compile(r"(<!-- not run: .*? -->\n)?^```(\w*)\n(.*?)^```$", re.DOTALL | re.MULTILINE)


def examples(page):
    blocks = BLOCK.findall(page.read_text(encoding="utf-8"))
    return [(language, code) for skip, language, code in blocks if not skip and language in ("python", "sh")]


if __name__ == "__main__":
    for page in sys.argv[1:]:
        blocks, namespace = examples(Path(page)), {"__name__": "manual"}
        with tempfile.TemporaryDirectory() as folder, chdir(folder):
            for language, code in blocks:
                if language == "python":
                    exec(code, namespace)
                else:
                    subprocess.run(["sh", "-ec", code], check=True)
