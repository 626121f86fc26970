"""The incidents that a run has left."""
import json
from pathlib import Path


def incidents(folder="."):
    """The oldest first."""
    paths = sorted(Path(folder).glob("flyrec.incident.*[0-9]"), key=lambda p: int(p.suffix[1:]))
    return [{**json.loads((path / "incident.json").read_text()), "path": path} for path in paths]


def functions(site):
    return [frame.split()[0] for frame in site.split(" < ")]
