"""The shape of the source: which way dependencies point, and that a name has one meaning."""
import re
from collections import Counter

from support import SOURCE

SRC = SOURCE / "src"
FILES = sorted(path for pattern in ("*.c", "*.h", "*.def") for path in SRC.rglob(pattern))
# The table of folders in docs/architecture.md, from the top. NAME stands for any folder.
LAYERS = re.findall(r"^\| `([\w/]+)/` \|", (SOURCE / "docs/architecture.md").read_text(), re.M)


def layer_of(path):
    """The row of the table that the file belongs to: the longest that leads to it."""
    folders = path.split("/")[:-1]
    for depth in range(len(folders), 0, -1):
        for name in "/".join(folders[:depth]), "/".join([*folders[:depth - 1], "NAME"]):
            if name in LAYERS:
                return name
    return None


def includes():
    for path in FILES:
        for used in re.findall(r'^#\s*include "(?!flyrec/)(\w+/[^"]+)"', path.read_text(), re.M):
            yield str(path.relative_to(SRC)), used


def test_src_has_few_folders_and_each_file_is_in_the_table():
    assert len([path for path in SRC.iterdir() if path.is_dir()]) <= 6
    assert [path for path in FILES if not layer_of(str(path.relative_to(SRC)))] == []
    assert [name for name in LAYERS if "NAME" not in name and not (SRC / name).is_dir()] == []


def test_dependencies_point_down_the_table():
    assert [(user, used) for user, used in includes()
            if LAYERS.index(layer_of(used)) < LAYERS.index(layer_of(user))] == []


def test_the_tool_does_not_use_what_runs_in_the_program():
    assert [(user, used) for user, used in includes()
            if used.startswith("inproc/") and not user.startswith("inproc/")] == []


def test_the_folders_of_one_row_do_not_use_each_other_in_a_circle():
    uses = {("/".join(user.split("/")[:3]), "/".join(used.split("/")[:3]))
            for user, used in includes() if "NAME" in layer_of(user) and "NAME" in layer_of(used)}
    uses = {(user, used) for user, used in uses if user != used}
    assert uses
    while ends := {pair for pair in uses if pair[1] not in {user for user, _ in uses}}:
        uses -= ends
    assert uses == set()


def test_a_struct_tag_has_one_meaning():
    # A prelude is the text of a generated program.
    tags = Counter(tag for path in FILES if path.name != "prelude.h" for tag in
                   re.findall(r"\b(?:struct|union|enum) ([a-z]\w*) \{", path.read_text()))
    assert [tag for tag, count in tags.items() if count > 1] == []
