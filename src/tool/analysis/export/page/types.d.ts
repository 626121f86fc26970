// SPDX-License-Identifier: MIT
// What html.c and totals.c write, and the scripts' own types. Times count from `base_ns`.

interface Total {
    name: string;
    detail: string;
    item: number; // or -1
    count: number;
    timed: number;
    ns: number;
    most_ns: number;
    bytes: number;
    timed_bytes: number;
}

interface Topic {
    rows: Total[];
    kinds: number; // there may be fewer rows
    count: number;
    ns: number;
    bytes: number;
}

interface StoredLane {
    name: string;
    group: number;
    kind: number;
    bucket_ns?: number;
    buckets?: (number | null)[];
}

interface Overview {
    version: number;
    items: number;
    left_out: number;
    base_ns: string;
    first_ns: number;
    last_ns: number;
    summarised_ns: number;
    groups: {name: string, pid: number, rank: number, busy_ns: number}[];
    lanes: StoredLane[];
    file: string;
    damage: string;
    host: string | null;
    rank: string | null;
    exit_status: string | null;
    signal: string | null;
    stopped: string | null;
    command: string[];
    devices: string[];
    inputs: number;
    uncertainty_ns: number;
    by_real_time: boolean;
    events: number;
    peak_bytes: number;
    kernels: Topic;
    transfers: Topic;
    calls: Topic;
    errors: Topic;
    unfinished: Topic;
    warnings: Topic;
    leaks: Topic;
    losses: Topic;
}

interface Frame {
    text: string;
    path: string;
}

interface Stack {
    depth: number; // of the site, which is the user's line
    frames: Frame[]; // the innermost first
}

// Items in their order, none of which overlaps the next.
type Row = number[];

interface Lane extends StoredLane {
    items: number[]; // by their starts
    rows: Row[];
    troubles: Row[]; // the parts of each row that stay in sight however small they are
    matches: Row[];
    least: number; // of a counter's values, and 0
    most: number;
    top: number;
    height: number;
}

interface View {
    from: number;
    to: number;
    selected: number; // or -1
    isSearching: boolean;
}

declare class DecompressionStream extends TransformStream<Uint8Array, Uint8Array> {
    constructor(format: string);
}
