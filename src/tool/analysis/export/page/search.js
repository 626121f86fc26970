// SPDX-License-Identifier: MIT
// Finds items by their names and details.

class Search {
    /** @param {Items} items @param {Layout} layout */
    constructor(items, layout) {
        this.items = items;
        this.layout = layout;
        // A character for each byte, so that a place in the text is one among the items' bytes.
        this.decoder = new TextDecoder("latin1");
        this.text = "";
        /** @type {number[]} by their starts */
        this.found = [];
    }

    /** Where the details have it, in ASCII's upper or lower case.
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

    /** @param {string} query "in quotes" for just the items of that very name */
    matcher(query) {
        const {items} = this, exact = /^"(.*)"$/s.exec(query), lower = query.toLowerCase();

        if (exact)
            return (/** @type {number} */ i) => items.nameOf(i) === exact[1];

        const named = items.names.map(name => name.toLowerCase().includes(lower));
        const {places, length} = this.placesOf(query);

        return (/** @type {number} */ i) => named[items.name[i]] ||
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

    /** The match after an item, or before it; after the last comes the first. Or -1.
     * @param {number} item or -1 @param {1|-1} step */
    beside(item, step) {
        const {found, items} = this, at = found.indexOf(item);
        const later = item < 0 ? 0 : firstPast(found, i => items.start[i] >= items.start[item]);
        const index = at >= 0 ? at + step : step > 0 ? later : later - 1;

        return found.length ? found[(index + found.length) % found.length] : -1;
    }
}
