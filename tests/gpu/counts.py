"""Compares flyrec's launches with a profiler's own count of the same run, kernel by kernel."""
import json
import re
from collections import Counter


def without_signature(name):
    """Profilers give a kernel's return type and parameters, and demanglers differ in spaces."""
    name = name.removeprefix("void ").replace("(anonymous namespace)", "{anonymous}")
    depth = 0
    for index, character in enumerate(name):
        depth += (character == "<") - (character == ">")
        if character == "(" and not depth:
            name = name[:index]
            break
    return name.replace(" ", "")


def regrouped(counts, key):
    result = Counter()
    for name, count in counts.items():
        result[key(name)] += count
    return result


def surpluses(ours, theirs):
    """What each has more of than the other.

    Demanglers spell lambdas and numbers differently, and flyrec cuts the longest names. So kernels
    that are left over are compared again without their templates' arguments.
    """
    for key in without_signature, lambda name: re.sub("<.*", "", name):
        ours, theirs = regrouped(ours, key), regrouped(theirs, key)
        ours, theirs = ours - theirs, theirs - ours
    return ours, theirs


def record_beside_profiler(step, name, command, env=None):
    """The command prints what work/reporting.py does. Leaves NAME.dat and NAME.profiler.json."""
    printed = step.record(name, *command, env=env).stdout
    result = json.loads(next(line for line in reversed(printed.splitlines()) if line[:1] == "{"))
    (step.folder / f"{name}.profiler.json").write_text(json.dumps(result, indent=1))
    step.expect(f"{name}: its result is right", result["correct"], True)
    if step.machine.is_rehearsal and not result["kernels"]:
        step.say(f"{name}: ran on the CPU, with no launches")
        return result

    ours, theirs = step.launches(name), result["kernels"]
    step.say(f"{name}: {sum(ours.values())} launches; its own count is {sum(theirs.values())}")
    step.expect(f"{name}: it has launches", bool(theirs), True)
    for owner, surplus in zip(("flyrec", "its own count"), surpluses(ours, theirs)):
        if surplus:
            step.fail(f"{name}: only {owner} has {dict(surplus.most_common())}")
    warnings = Counter(event["text"] for event in step.events(name)
                       if event.get("event") == "warning")
    step.expect(f"{name}: warnings", dict(warnings), {})
    return result
