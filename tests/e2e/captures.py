"""Makes, reads and alters capture folders without flyrec's help."""
import hashlib
import json
import subprocess
from pathlib import Path

from support import OCLGRIND, flyrec, program


def capture(*words, folder="cases", **options):
    return flyrec("capture", "-o", folder, *words, **options)


def scenario(name, *words):
    return [program("cases"), name, *words]


def replay(*words, folder="cases", **options):
    return json.loads(flyrec("replay", "--json", folder, *words, **options).stdout)["cases"]


def results(*words, **options):
    return [case["result"] for case in replay(*words, **options)]


def on_oclgrind():
    Path("oclgrind.icd").write_text(OCLGRIND)
    return {"OCL_ICD_VENDORS": str(Path("oclgrind.icd").resolve())}


def names(folder="cases", dataset="default"):
    return sorted(path.stem for path in Path(folder, "cases", dataset).glob("*.json"))


def manifest_path(name, folder="cases"):
    return Path(folder, "cases/default", name + ".json")


def manifest(name, folder="cases"):
    return json.loads(manifest_path(name, folder).read_text())


def edit(name, change, folder="cases"):
    case = manifest(name, folder)
    change(case)
    manifest_path(name, folder).write_text(json.dumps(case))


def blob_path(content, folder="cases"):
    return Path(folder, "blobs", content["sha256"] + ".zst")


def zstd(data, *options):
    return subprocess.run(["zstd", "-c", *options], input=data, capture_output=True,
                          check=True).stdout


def base_of(content, folder="cases"):
    """The content that a blob is a patch of, or None."""
    head = blob_path(content, folder).read_bytes()[:80]
    if head[:4] == bytes.fromhex("5f2a4d18"):
        return {"sha256": head[8:72].decode(), "bytes": int.from_bytes(head[72:76], "little")}


def blob(content, folder="cases"):
    packed, base = blob_path(content, folder).read_bytes(), base_of(content, folder)
    if base:
        Path("base").write_bytes(blob(base, folder))
    data = zstd(packed[80:], "-d", "--patch-from=base") if base else zstd(packed, "-d")
    assert (hashlib.sha256(data).hexdigest(), len(data)) == (content["sha256"], content["bytes"])
    return data


def put_blob(data, folder="cases"):
    content = {"sha256": hashlib.sha256(data).hexdigest(), "bytes": len(data)}
    blob_path(content, folder).write_bytes(zstd(data))
    return content


def change_contents(name, argument, when, change, folder="cases"):
    """`change` alters a bytearray; the case stays sound."""
    def rewrite(case):
        data = bytearray(blob(case["arguments"][argument][when], folder))
        change(data)
        case["arguments"][argument][when] = put_blob(bytes(data), folder)

    edit(name, rewrite, folder)


def disk_bytes(folder="cases"):
    return sum(path.stat().st_blocks * 512 for path in Path(folder).rglob("*") if path.is_file())
