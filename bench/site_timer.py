"""Run by site_timer: the last of 30 different functions calls the API from 100 lines."""
import ctypes
import time

DEPTH, PASSES, ROUNDS = 30, 1000, 9

scope = {"call_api": ctypes.CDLL(None).call_api}
exec("def f0(takes_site):\n" + "    call_api(takes_site)\n" * 100, scope)
for level in range(1, DEPTH - 2):
    source = f"def f{level}(takes_site): f{level - 1}(takes_site)"
    exec(compile(source, f"layer{level}.py", "exec"), scope)


def time_calls(takes_site):
    start = time.perf_counter_ns()
    for _ in range(PASSES):
        scope[f"f{DEPTH - 3}"](takes_site)
    return (time.perf_counter_ns() - start) / PASSES / 100


times = [[], []]
for turn in range(2 * ROUNDS):
    times[turn % 2].append(time_calls(turn % 2))
print(min(times[1]) - min(times[0]))
