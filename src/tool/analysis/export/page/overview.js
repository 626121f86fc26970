// SPDX-License-Identifier: MIT
// The top of the page: the program, the tiles, the findings and the totals.

const FIRST_ROWS = 5;

/** @typedef {{reveal: (item: number) => void, find: (name: string) => void}} Actions */

/** @param {string} word */
function shellWord(word) {
    return /^[\w+=/.,:@%-]+$/.test(word) ? word : `'${word.replace(/'/g, "'\\''")}'`;
}

/** @param {Overview} overview */
function showHeading(overview) {
    const command = overview.command.map(shellWord).join(" ") || overview.file;
    const ending = overview.signal ? element("span", "error", `killed by signal ${overview.signal}`)
        : overview.exit_status && element("span", overview.exit_status === "0" ? "" : "error",
            `exit status ${overview.exit_status}`);
    const facts = [
        overview.inputs > 1 ? `${overview.inputs} traces` : overview.host,
        overview.rank && `rank ${overview.rank}`,
        ...new Set(overview.devices),
        durationText(overview.last_ns - overview.first_ns),
        counted(overview.events, "event"),
        overview.peak_bytes && `${sizeText(overview.peak_bytes)} of device memory at most`,
        ending,
    ];

    document.title = `flyrec: ${command}`;
    byId("command").textContent = byId("command").title = command;
    for (const fact of facts)
        if (fact)
            byId("facts").append(byId("facts").firstChild ? " · " : "", fact);
}

/** @param {string} text */
function showNotice(text) {
    byId("notices").append(element("p", "notice", text));
}

/** @param {Overview} overview */
function showNotices(overview) {
    if (overview.damage)
        showNotice(`${overview.damage}. This page has the events that are whole.`);
    if (overview.stopped)
        showNotice(`The recording stopped before the program did, at ${overview.stopped}.`);
    if (overview.losses.count)
        showNotice("Events were lost, so the totals are too low, and leaks and device memory " +
            "may be wrong.");
    if (overview.by_real_time)
        showNotice(`The traces are aligned to within ${durationText(overview.uncertainty_ns)}, ` +
            "plus what the real times of their hosts differ by.");
    if (overview.left_out)
        showNotice(`This trace is too large for a page. Its first ${countText(overview.items)} ` +
            `items are on the timeline, and the other ${countText(overview.left_out)} are ` +
            "summarised there. The totals are of all.");
    if (!overview.items)
        showNotice("There is nothing to show: the trace, or the selection from it, is empty. " +
            "flyrec doctor says why a trace is.");
}

/** @param {number} share */
function meter(share) {
    const bar = element("div", "");

    bar.style.width = `${100 * Math.min(share, 1)}%`;
    return element("div", "meter", bar);
}

/** @param {string} title @param {string} figure @param {string} tone
 * @param {...(Node|string)} remark */
function tile(title, figure, tone, ...remark) {
    return element("div", "card tile", element("h2", "", title), element("strong", tone, figure),
        element("p", "quiet", ...remark));
}

/** @param {Overview} overview */
function showTiles(overview) {
    const {kernels, transfers, errors, unfinished, leaks, losses} = overview;
    const users = overview.groups.filter(group => group.busy_ns >= 0);
    const busy = users.reduce((sum, group) => sum + group.busy_ns, 0) / (users.length || 1);
    const whole = Math.max(overview.last_ns - overview.first_ns, busy, 1);
    const isCut = leaks.count && (overview.signal || overview.stopped || overview.damage);
    const trouble = (/** @type {string} */ title, /** @type {Topic} */ topic, tone = "",
        why = "") => tile(title, countText(topic.count), topic.count ? tone : "good", why);

    if (users.length) {
        byId("tiles").append(
            tile(users.length > 1 ? "Device busy, mean" : "Device busy", durationText(busy), "",
                `${percentText(busy / whole)} of the time`, meter(busy / whole)),
            tile(users.length > 1 ? "Device idle, mean" : "Device idle", durationText(whole - busy),
                "", `${percentText(1 - busy / whole)} of the time`, meter(1 - busy / whole)));
    } else if (kernels.count || transfers.count) {
        byId("tiles").append(tile("Device busy", "unknown", "quiet", "no command has a time"));
    }
    if (overview.calls.count || users.length) {
        byId("tiles").append(
            tile("Launches", countText(kernels.count), "",
                `of ${counted(kernels.kinds, "kernel")}`),
            tile("Transferred", sizeText(transfers.bytes), "",
                `in ${counted(transfers.count, "transfer")}`));
    }
    byId("tiles").append(
        trouble("Errors", errors, "error", "on host and device"),
        trouble("Unfinished", unfinished, "warning", "launches and calls"),
        trouble("Leaks", leaks, "warning",
            isCut ? "held where the trace ends" : `${sizeText(leaks.bytes)} of memory`),
        trouble("Lost events", losses, "warning", `${countText(overview.events)} were kept`));
}

/**
 * The first few rows, and a button for the rest.
 * @param {string[]} headings @param {(Node|string)[][]} rows @param {number} count all rows
 */
function totalsTable(headings, rows, count) {
    const lines = rows.map(row => element("tr", "", ...row.map(cell => element("td", "", cell))));
    const table = element("table", "",
        element("tr", "", ...headings.map(heading => element("th", "", heading))), ...lines);
    const more = link("more", () => fold(!lines[FIRST_ROWS].hidden));
    const fold = (/** @type {boolean} */ isFolded) => {
        lines.slice(FIRST_ROWS).forEach(line => line.hidden = isFolded);
        more.textContent = !isFolded ? "Show fewer" : count > rows.length ?
            `Show the first ${rows.length} of ${countText(count)}` : `Show all ${count}`;
    };

    fold(true);
    return rows.length > FIRST_ROWS ? [table, more] : [table];
}

/** @param {Overview} overview @param {Actions} actions */
function showFindings(overview, actions) {
    /** @type {[string, string, Topic][]} */
    const topics = [
        ["error", "error", overview.errors], ["unfinished", "warning", overview.unfinished],
        ["lost", "warning", overview.losses], ["warning", "warning", overview.warnings],
        ["leak", "warning", overview.leaks]];
    const rows = topics.flatMap(([label, tone, topic]) => topic.rows.map((total, place) => {
        const words = [element("span", `label ${tone}`, label), element("span", "name", total.name),
            " ", element("span", "quiet", total.detail)];
        const what = total.item < 0 ? element("span", "", ...words)
            : link("", () => actions.reveal(total.item), ...words);

        what.title = total.detail;
        return {place, cells: [what, total.bytes ? sizeText(total.bytes) : "",
            countText(total.count)]};
    }));

    // Each topic's first row goes on top, so that a long topic cannot hide the others.
    rows.sort((a, b) => Math.sign(a.place) - Math.sign(b.place));
    byId("findings").hidden = !rows.length;
    byId("findings").append(...totalsTable(["Findings", "", "count"], rows.map(row => row.cells),
        topics.reduce((sum, [, , topic]) => sum + topic.kinds, 0)));
}

/** @param {Overview} overview @param {Actions} actions */
function showTotals(overview, actions) {
    const {kernels, transfers, calls} = overview;
    const named = (/** @type {Total} */ total, /** @type {string} */ colour) => {
        const swatch = element("span", "swatch");
        const button = link("name", () => actions.find(total.name), swatch, total.name);

        swatch.style.background = colour;
        button.title = total.name;
        return button;
    };
    const time = (/** @type {Total} */ total, /** @type {Topic} */ topic) => total.timed ?
        element("span", "", durationText(total.ns), meter(total.ns / (topic.ns || 1))) : "–";
    const mean = (/** @type {Total} */ total) =>
        total.timed ? durationText(total.ns / total.timed) : "–";
    const add = (/** @type {string[]} */ headings, /** @type {(Node|string)[][]} */ rows,
        count = rows.length) => rows.length &&
        byId("totals").append(element("div", "card", ...totalsTable(headings, rows, count)));
    const users = overview.groups.filter(group => group.busy_ns >= 0);
    const whole = Math.max(overview.last_ns - overview.first_ns, 1);

    add(["Top kernels", "launches", "mean", "device time"], kernels.rows.map(total => [
        named(total, `hsl(${kernelHue(overview, total.name)} var(--kernel-tone))`),
        countText(total.count), mean(total), time(total, kernels)]), kernels.kinds);
    add(["Transfers", "count", "bytes", "rate", "device time"], transfers.rows.map(total => [
        named(total, "var(--transfer)"), countText(total.count), sizeText(total.bytes),
        total.ns && !total.name.endsWith("map") ?
            `${sizeText(total.timed_bytes / total.ns * 1e9)}/s` : "–",
        time(total, transfers)]));
    add(["Top calls", "count", "host time"], calls.rows.map(total => [
        named(total, "var(--call)"), countText(total.count), time(total, calls)]), calls.kinds);
    if (users.length > 1) {
        add(["Processes", "pid", "device idle", "device busy"],
            users.sort((a, b) => b.busy_ns - a.busy_ns).map(group => [
                group.name, String(group.pid), durationText(Math.max(whole - group.busy_ns, 0)),
                element("span", "", durationText(group.busy_ns), meter(group.busy_ns / whole))]));
    }
}
