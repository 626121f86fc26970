"""flyrec nan on small kernels: infinities that are meant, and floats behind integers."""
import json

import pytest

import runtimes
from support import flyrec, program, record

# Oclgrind builds a kernel many times faster than the others.
RUNTIME = "oclgrind" if "oclgrind" in runtimes.names() else runtimes.names()[0]


def answer(*kernels, special=2, bound=1, from_binary=False, names="abcdef"):
    """Runs each kernel, given as the type of `out` and its body, and returns the JSON."""
    names = names[:len(kernels)]
    source = "".join(
        f"kernel void {name}(global const float *in, global const float *mask, global {out} *out,"
        f" float bound) {{ int i = get_global_id(0); {body}; }}\n"
        for name, (out, body) in zip(names, kernels))
    env = {**runtimes.environment(RUNTIME), "SOURCE": source, "KERNELS": ",".join(names),
           "SPECIAL": str(special), "BOUND": str(bound)}
    if from_binary:
        # What the source said cannot be kept in this folder.
        env["XDG_CACHE_HOME"] = "/dev/null"
    record("--nan", program("nans"), "given_source", int(from_binary), env=env)
    result = flyrec("nan", "--json", status=None)
    found = json.loads(result.stdout)
    assert found["verdict"] == ["clean", "found", "unknown"][result.returncode]
    return found


def first(found):
    origin = found["origins"][0] if found["origins"] else {}
    return (found["verdict"], *(origin.get(key) for key in ("source", "kernel", "index", "value")))


@pytest.mark.parametrize("body, special, bound, value", [
    ("out[i] = in[i] * 100 + mask[i]", -3e38, 1, "-inf"),
    ("out[i] = in[i] * 100 + mask[i]", 3e38, 1, "inf"),
    ("for (int h = 0; h < 4; h++) out[h * 64 + i] = log(in[i]) + mask[i]", 0, 1, "-inf"),
    ("out[i] = in[i] * (i * 200000) + mask[i]", 1e33, 1, "inf"),
    ("int n = bound; out[i] = in[i] * n * n + mask[i]", 1e21, 1e9, "inf"),
    ("float s = 0; for (int k = 0; k < 4096; k++) s += in[i]; out[i] = s + mask[i]", -1e35, 1,
     "-inf"),
    ("out[i] = fmin(in[i] * in[i], bound)", 3e38, "inf", "inf"),
    ("if (in[i] > bound) out[i] = -1 / in[i]", 0, "-inf", "-inf"),
])
def test_an_infinity_that_is_meant_hides_no_other(body, special, bound, value):
    found = answer(("float", body), special=special, bound=bound)
    assert first(found) == ("found", "launch", "a", 5, value)


def test_a_mask_that_was_passed_on_hides_no_overflow():
    found = answer(("float", "out[i] = mask[i]"), ("float", "out[i] -= exp(in[i])"), special=100)
    assert first(found) == ("found", "launch", "b", 5, "-inf") and found["first"]["count"] == 1


def test_without_the_source_the_places_decide():
    kernel = "float", "out[i] = in[i] * 100 + mask[i]"
    assert first(answer(kernel, from_binary=True))[:2] == ("clean", "host")
    assert first(answer(kernel, special=-3e38, from_binary=True)) == (
        "found", "launch", "a", 5, "-inf")


@pytest.mark.parametrize("body, source", [
    ("out[i] = log(in[i]) + mask[i]", "host"),
    ("out[i] = exp(in[i]) + mask[63 - i]", "host"),
    ("out[i] = in[i] * in[63 - i] - mask[i / 3]", "host"),
    ("float m = bound; for (int k = i; k < 60; k++) m = fmax(m, in[k]); out[i] = m", "host"),
    ("out[i] = i > 40 ? bound : in[i] * in[0] / sqrt(8.f)", "host"),
    ("out[i] = i > 40 ? -INFINITY : in[i] * 0.125f", "constant"),
    ("out[i] = i ? INFINITY : 0", "constant"),
    ("out[i] = in[i] * -2 * (i - 7) - mask[i / 3]", "host"),
])
def test_infinities_that_are_only_passed_on(body, source):
    assert first(answer(("float", body), bound="-inf"))[:2] == ("clean", source)


@pytest.mark.parametrize("body", ["out[i] = i > 40 ? bound : in[i] * in[0]",
                                  "out[i] = in[i] * in[0] + mask[i / 3]"])
def test_an_infinity_of_either_kind_is_not_clean(body):
    assert first(answer(("float", body), special=-3e38, bound="-inf")) == (
        "unknown", "unclear", "a", 5, "-inf")
    assert "may be an overflow" in flyrec("nan", status=2).stdout.splitlines()[0]


def test_a_literal_zero_as_divisor_may_be_meant():
    assert first(answer(("float", "out[i] = i > 40 ? -1.0f / 0.0f : in[i]"))) == (
        "unknown", "unclear", "a", 41, "-inf")
    assert first(answer(("float", "out[i] = in[i] / 0.0f")))[:2] == ("found", "launch")


def test_a_known_probe_is_clean():
    kernel = "float", "out[i] = exp(in[i])"
    assert first(answer(kernel, special=100, names=["determineNativeAccuracy"])) == (
        "clean", "launch", "determineNativeAccuracy", 5, "inf")


INTEGERS = "float", "((global int *)out)[i] = -(int)in[i]"
PACKED = "float4", "out[i] = (float4)(0, 0, in[i], as_float(i % 2 - 1))"


@pytest.mark.parametrize("kernels, expected", [
    ([INTEGERS], ("clean", "integers", "a")),
    ([INTEGERS, ("float", "out[64 + i] = out[i]")], ("unknown", "integers", "a")),
    ([PACKED], ("unknown", "integers", "a")),
    ([PACKED, ("float4", "out[i].x = i == 5 ? out[i].z * INFINITY * 0 : 0")],
     ("found", "launch", "b")),
    ([("float", "out[i] = i ? as_float(-2) : in[i] * INFINITY * 0")], ("found", "launch", "a")),
])
def test_integers_behind_floats(kernels, expected):
    assert first(answer(*kernels))[:3] == expected


ATOMIC_ADD = ("union { uint u; float f; } old, sum; do { old.u = out[5]; sum.f = old.f + "
              "sqrt(in[i]); } while (atomic_cmpxchg(out + 5, old.u, sum.u) != old.u)")


@pytest.mark.parametrize("kernel", [
    ("int", "((global float *)out)[i] = sqrt(in[i])"),
    ("uint", "out[i] = as_uint(sqrt(in[i])); out[64 + i] = i % 2 ? -1 : INT_MAX"),
    ("ulong", "out[i] = as_ulong(sqrt((double)in[i]))"),
    ("ushort", "vstore_half(sqrt(in[i]), i, (global half *)out)"),
    ("uint", ATOMIC_ADD),
], ids=["cast", "mixed", "double", "half", "atomic"])
def test_floats_behind_integers(kernel):
    assert first(answer(kernel, special=-1)) == ("found", "launch", "a", 5, "nan")
    healthy = answer(kernel)
    assert (healthy["verdict"], healthy["checked"], healthy["origins"]) == ("clean", 1, [])


def test_integers_where_floats_were():
    floats = "float", "out[i] = in[i]"
    assert first(answer(floats, ("uint", "out[i] ^= i == 5 ? 0x3fc00000 : 0"))) == (
        "found", "launch", "b", 5, "nan")
    found = answer(floats, ("int", "out[i] = i % 2 ? -1 : i == 4 ? 0x7f800000 : INT_MAX"))
    assert (found["verdict"], found["origins"]) == ("clean", [])


def test_a_later_launch_shows_that_integers_were_floats():
    writer = "uint", "out[i] = i == 5 ? as_uint(sqrt(in[i])) : 0"
    assert first(answer(writer, ("float", "out[64 + i] = out[i]"), special=-1,
                        from_binary=True)) == ("found", "launch", "a", 5, "nan")


def test_a_cached_binary_is_named_as_the_reason():
    found = answer(("uchar", "((global float *)out)[i] = in[i]"), from_binary=True)
    assert found["verdict"] == "unknown" and "cached binary" in found["unchecked"][0]["reason"]
    said = flyrec("nan", status=2).stdout
    for words in "--type 'a:out=float'", "OPENCV_OPENCL_CACHE_ENABLE=0", "PYOPENCL_NO_CACHE=1":
        assert words in said
