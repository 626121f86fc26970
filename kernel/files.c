// SPDX-License-Identifier: MIT OR GPL-2.0-only
/* A trace's folder in debugfs, and the small files in it. */
#include <linux/debugfs.h>
#include <linux/module.h>
#include <linux/seq_file.h>
#include <linux/slab.h>
#include <linux/uaccess.h>

#include "internal.h"

static struct dentry *root;

/* debugfs keeps the file from being removed while it is opened. */
struct flyrec_state *flyrec_state_get(struct inode *inode)
{
	struct flyrec_state *state = inode->i_private;

	kref_get(&state->references);
	return state;
}

int flyrec_cpu_of_file(const struct file *file, unsigned int *cpu)
{
	const char *name = file->f_path.dentry->d_name.name;

	return kstrtouint(name + strcspn(name, "0123456789"), 10, cpu);
}

static const struct kernel_trace_label *label_of(const struct seq_file *out)
{
	return ((const struct flyrec_state *)out->private)->label;
}

static int level_show(struct seq_file *out, void *unused)
{
	seq_printf(out, "%d\n", READ_ONCE(label_of(out)->level));
	return 0;
}

static int level_open(struct inode *inode, struct file *file)
{
	int error = single_open(file, level_show, inode->i_private);

	if (!error)
		flyrec_state_get(inode);
	return error;
}

/* A write cannot remove its own file, since debugfs would wait for that write to end. */
static int level_release(struct inode *inode, struct file *file)
{
	struct flyrec_state *state = inode->i_private;

	if (READ_ONCE(state->is_doomed))
		flyrec_remains_destroy(state);
	flyrec_state_put(state);
	return single_release(inode, file);
}

static ssize_t level_write(struct file *file, const char __user *buffer, size_t size,
			   loff_t *offset)
{
	struct flyrec_state *state = file_inode(file)->i_private;
	char text[16] = "";
	int level;

	if (size >= sizeof(text))
		return -EINVAL;
	if (copy_from_user(text, buffer, size))
		return -EFAULT;
	if (sysfs_streq(text, "destroy")) {
		if (state->handle)
			return -EBUSY;
		WRITE_ONCE(state->is_doomed, true);
		return size;
	}
	return flyrec_parse_level(text, &level) ?: flyrec_set_level(state->handle, level) ?: size;
}

static const struct file_operations level_fops = {
	.owner = THIS_MODULE,
	.open = level_open,
	.read = seq_read,
	.write = level_write,
	.llseek = seq_lseek,
	.release = level_release,
};

static int state_show(struct seq_file *out, void *unused)
{
	seq_printf(out, "%s\n", kernel_state_name(READ_ONCE(label_of(out)->state)));
	return 0;
}
DEFINE_SHOW_ATTRIBUTE(state);

static int sub_buffer_size_show(struct seq_file *out, void *unused)
{
	seq_printf(out, "%u\n", label_of(out)->sub_buffer_pages * PAGE_BYTES);
	return 0;
}
DEFINE_SHOW_ATTRIBUTE(sub_buffer_size);

static int sub_buffer_count_show(struct seq_file *out, void *unused)
{
	seq_printf(out, "%u\n", label_of(out)->sub_buffer_count);
	return 0;
}
DEFINE_SHOW_ATTRIBUTE(sub_buffer_count);

/* Prints a row for each CPU, or only the sum of what was lost. */
static int show_counts(struct seq_file *out, bool has_rows)
{
	struct page *copy = kmalloc(PAGE_BYTES, GFP_KERNEL);
	struct flyrec_state *state = out->private;
	unsigned int cpu, depth;
	u64 lost = 0;

	if (!copy)
		return -ENOMEM;
	mutex_lock(&state->read_lock);
	for_each_possible_cpu(cpu) {
		struct flyrec_ring *rings = flyrec_ring_of(state, cpu * KERNEL_RINGS_PER_CPU);
		struct flyrec_counts counts = {};

		for (depth = 0; rings && depth < KERNEL_RINGS_PER_CPU; depth++)
			flyrec_count(&rings[depth], &counts, copy);
		lost += counts.lost;
		if (rings && has_rows)
			seq_printf(out, "%3u %12llu %12llu %12llu %12llu\n", cpu, counts.written,
				   counts.read, counts.unread, counts.lost);
	}
	mutex_unlock(&state->read_lock);
	kfree(copy);
	if (!has_rows)
		seq_printf(out, "%llu\n", lost);
	return 0;
}

static int stats_show(struct seq_file *out, void *unused)
{
	seq_printf(out, "cpu %12s %12s %12s %12s\n", "written", "read", "unread", "lost");
	return show_counts(out, true);
}
DEFINE_SHOW_ATTRIBUTE(stats);

static int lost_show(struct seq_file *out, void *unused)
{
	return show_counts(out, false);
}
DEFINE_SHOW_ATTRIBUTE(lost);

static int dropped_show(struct seq_file *out, void *unused)
{
	seq_printf(out, "%llu\n", READ_ONCE(label_of(out)->dropped));
	return 0;
}
DEFINE_SHOW_ATTRIBUTE(dropped);

void flyrec_files_add(struct flyrec_state *state)
{
	struct dentry *folder;
	unsigned int cpu;
	char name[16];

	if (!root)
		return;
	folder = debugfs_create_dir(state->label->name, root);
	state->folder = folder;
	debugfs_create_file("level", 0600, folder, state, &level_fops);
	debugfs_create_file("state", 0400, folder, state, &state_fops);
	debugfs_create_file("sub_buffer_size", 0400, folder, state, &sub_buffer_size_fops);
	debugfs_create_file("sub_buffer_count", 0400, folder, state, &sub_buffer_count_fops);
	debugfs_create_file("stats", 0400, folder, state, &stats_fops);
	debugfs_create_file("lost", 0400, folder, state, &lost_fops);
	debugfs_create_file("dropped", 0400, folder, state, &dropped_fops);

	/* These hold a reference, so a reader gets the last events of a trace that has gone. */
	debugfs_create_file_unsafe("merged", 0400, folder, state, &flyrec_merged_operations);
	debugfs_create_file_unsafe("pages", 0400, folder, state, &flyrec_pages_operations);
	debugfs_create_file_unsafe("formats", 0400, folder, state, &flyrec_formats_operations);
	for_each_possible_cpu(cpu) {
		snprintf(name, sizeof(name), "data%u", cpu);
		debugfs_create_file_unsafe(name, 0400, folder, state, &flyrec_data_operations);
		snprintf(name, sizeof(name), "trace%u", cpu);
		debugfs_create_file_unsafe(name, 0400, folder, state, &flyrec_dti_operations);
	}
	/* The lock pairs with that around a reader's copy: who sees the count sees the files. */
	mutex_lock(&flyrec_load_lock);
	flyrec_load->folders_made++;
	mutex_unlock(&flyrec_load_lock);
}

void flyrec_files_remove(struct flyrec_state *state)
{
	debugfs_remove(state->folder);
	state->folder = NULL;
}

void flyrec_files_start(void)
{
	root = debugfs_create_dir("flyrec", NULL);
}

void flyrec_files_stop(void)
{
	debugfs_remove(root);
}
