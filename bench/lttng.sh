#!/usr/bin/env bash
# SPDX-License-Identifier: MIT
# lttng.sh none|snapshot|stream FOLDER PROGRAM...: runs the program in such an LTTng session, whose
# trace goes to FOLDER. With a session, it then prints the nanoseconds until tracing had stopped.
set -euo pipefail

kind=$1 folder=$2
shift 2
[[ $kind != none ]] || exec "$@"

LTTNG_HOME=$(mktemp -d)
export LTTNG_HOME LTTNG_UST_ALLOW_BLOCKING=1
session=flyrec-bench-$$
daemon=

control() {
    lttng --no-sessiond "$@" >/dev/null
}

clean_up() {
    control destroy "$session" || true
    [[ -z $daemon ]] || { kill "$daemon" && wait "$daemon"; } || true
    rm -r "$LTTNG_HOME"
}
trap clean_up EXIT

if ! control list 2>/dev/null; then
    lttng-sessiond --no-kernel --quiet &
    daemon=$!
    until control list 2>/dev/null; do
        kill -0 "$daemon"
        sleep 0.05
    done
fi

if [[ $kind == snapshot ]]; then
    control create "$session" --snapshot --output "$folder"
    control enable-channel --userspace bench
else
    control create "$session" --output "$folder"
    # With its default buffers it drops events.
    control enable-channel --userspace --subbuf-size 4M --num-subbuf 8 --blocking-timeout inf bench
fi
control enable-event --userspace --channel bench 'bench:*'
control start

start=$(date +%s%N)
"$@"
# Its last buffers are not timed: to wait for them, it sleeps in steps of 200 ms.
control stop --no-wait
echo $(($(date +%s%N) - start))
control stop 2>/dev/null || true
