"""What earlier releases stored. `record.py` made the folders here, which are never edited."""

import json
from pathlib import Path

STORED = Path(__file__).with_name("0.1.0")


def stored_json(name):
    return json.loads((STORED / name).read_text())
