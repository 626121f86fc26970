// SPDX-License-Identifier: MIT OR GPL-2.0-only
/*
 * Remembers what %pS and %ps gave. Each ring has its own cache, and a ring has one writer at a
 * time, so an NMI never meets a slot that is half written.
 *
 * Nothing tells when init text or a BPF program has been freed. So a name is kept only if it lasts
 * for ever, or until a notifier says otherwise: in the kernel's image, or in a live module's text.
 */
#include <linux/hash.h>
#include <linux/mm.h>
#include <linux/module.h>
#include <linux/rculist.h>
#include <linux/slab.h>
#include <linux/string.h>
#include <linux/version.h>

#include "internal.h"

struct module_text {
	const struct module *module;
	unsigned long start, size;
	struct list_head link;
	struct rcu_head rcu;
};

/* The text of the modules loaded after flyrec, which include all its users. */
static LIST_HEAD(live_texts);
static DEFINE_MUTEX(texts_lock);
static unsigned int modules_gone;

static bool has_lasting_name(unsigned long address)
{
	const struct module_text *text;

#ifdef CONFIG_X86_64
	if (address >= __START_KERNEL_map && address < MODULES_VADDR)
		return true;
#endif
	list_for_each_entry_rcu(text, &live_texts, link, irqs_disabled())
		if (address - text->start < text->size)
			return true;
	return false;
}

int flyrec_convert_symbol(char *out, size_t size, struct flyrec_symbol *cache, char letter,
			  unsigned long address)
{
	struct flyrec_symbol *slot = &cache[hash_long(address + letter, FLYREC_SYMBOL_BITS)];
	/* Pairs with the release in flyrec_symbols_remove(). */
	unsigned int gone = smp_load_acquire(&modules_gone);
	bool lasts;
	int length;

	if (slot->address == address && slot->letter == letter && slot->modules_gone == gone &&
	    slot->length < size) {
		memcpy(out, slot->name, slot->length + 1);
		return slot->length;
	}
	/* Check before formatting, since a module may be loaded between the two steps. */
	lasts = has_lasting_name(address);
	length = snprintf(out, size, letter == 'S' ? "%pS" : "%ps", (void *)address);
	if (lasts && length < min(size, sizeof(slot->name))) {
		slot->address = address;
		slot->modules_gone = gone;
		slot->letter = letter;
		slot->length = length;
		memcpy(slot->name, out, length + 1);
	}
	return length;
}

#ifdef CONFIG_MODULES
/* Without memory, its names are merely looked up each time. */
void flyrec_symbols_add(const struct module *module)
{
	struct module_text *text = kmalloc(sizeof(*text), GFP_KERNEL);

	if (!text)
		return;
	text->module = module;
#if LINUX_VERSION_CODE >= KERNEL_VERSION(6, 4, 0)
	text->start = (unsigned long)module->mem[MOD_TEXT].base;
	text->size = module->mem[MOD_TEXT].size;
#else
	text->start = (unsigned long)module->core_layout.base;
	text->size = module->core_layout.text_size;
#endif
	mutex_lock(&texts_lock);
	list_add_rcu(&text->link, &live_texts);
	mutex_unlock(&texts_lock);
}
#endif

void flyrec_symbols_remove(const struct module *module)
{
	struct module_text *text, *next;

	mutex_lock(&texts_lock);
	list_for_each_entry_safe(text, next, &live_texts, link) {
		if (module && text->module != module)
			continue;
		list_del_rcu(&text->link);
		kfree_rcu(text, rcu);
	}
	/* A writer that sees the new count no longer finds the text, so it keeps no name from it. */
	smp_store_release(&modules_gone, modules_gone + 1);
	mutex_unlock(&texts_lock);
}
