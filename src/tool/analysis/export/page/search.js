// SPDX-License-Identifier: MIT
// Finds items by their names, details and frames.

class Search {
    /** @param {Items} items @param {Layout} layout */
    constructor(items, layout) {
        this.items = items;
        this.layout = layout;
        // One character for each byte, so that an offset in the text is one in `items.bytes` too.
        this.decoder = new TextDecoder("latin1");
        this.text = "";
        /** @type {number[]} the matching items, sorted by start */
        this.found = [];
    }

    /** The offsets of the query in the items' bytes, ignoring ASCII case.
     * @param {string} query */
    placesOf(query) {
        const bytes = new TextEncoder().encode(query);
        const pattern = this.decoder.decode(bytes).replace(/[\\^$.*+?()[\]{}|]/g, "\\$&");
        const expression = new RegExp(pattern, "gi"), places = [];

        this.text = this.text || this.decoder.decode(this.items.bytes);
        while (expression.test(this.text))
            places.push(expression.lastIndex - bytes.length);
        return {places, length: bytes.length};
    }

    /** @param {string} query "in quotes" matches only items with exactly that name */
    matcher(query) {
        const {items} = this, exact = /^"(.*)"$/s.exec(query), lower = query.toLowerCase();

        if (exact)
            return (/** @type {number} */ i) => items.nameOf(i) === exact[1];

        const named = items.names.map(name => name.toLowerCase().includes(lower));
        const frames = new Set(items.frames.filter(({text}) => text.toLowerCase().includes(lower)));
        const called = items.stacks.map(stack => stack.frames.some(frame => frames.has(frame)));
        const {places, length} = this.placesOf(query);

        return (/** @type {number} */ i) => named[items.name[i]] || called[items.stack[i]] ||
            places[firstPast(places, at => at >= items.textStart[i])] + length <= items.textEnd[i];
    }

    /** @param {string} query */
    run(query) {
        const {items} = this, matches = query ? this.matcher(query) : null;

        for (const lane of this.layout.lanes)
            lane.matches = lane.rows.map(row => matches ? row.filter(matches) : []);
        this.found = this.layout.lanes.flatMap(lane => lane.matches.flat())
            .sort((a, b) => items.start[a] - items.start[b] || a - b);
    }

    /** The match after or before an item, wrapping around; -1 if nothing matches.
     * @param {number} item or -1 @param {1|-1} step */
    beside(item, step) {
        const {found, items} = this, at = found.indexOf(item);
        const later = item < 0 ? 0 : firstPast(found, i => items.start[i] >= items.start[item]);
        const index = at >= 0 ? at + step : step > 0 ? later : later - 1;

        return found.length ? found[(index + found.length) % found.length] : -1;
    }
}
