"""run_docs.py PAGE...: runs each page's `python` blocks as one script, in an empty folder."""

import re
import subprocess
import sys
import tempfile
from pathlib import Path

BLOCK = re.compile(r"^```python\n(.*?)^```", re.MULTILINE | re.DOTALL)


def runs(page: Path) -> bool:
    blocks = BLOCK.findall(page.read_text(encoding="utf-8"))
    if not blocks:
        return True
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "page.py").write_text("\n".join(blocks), encoding="utf-8")
        done = subprocess.run(
            [sys.executable, "page.py"], cwd=folder, stdout=subprocess.DEVNULL, timeout=300
        )
    print(f"{page}: {len(blocks)} blocks {'failed' if done.returncode else 'ran'}")
    return done.returncode == 0


if __name__ == "__main__":
    results = [runs(Path(name)) for name in sys.argv[1:]]
    sys.exit(not results or not all(results))
