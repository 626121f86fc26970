// SPDX-License-Identifier: MIT
#include "tool/analysis/diff/collectives.h"

#include "shared/events/collectives.h"
#include "tool/reader/lookup.h"
#include "util/alloc.h"

#include <inttypes.h>
#include <stdlib.h>

#define UNKNOWN_PLACE (-2)

/* A rank of the job, as one of a communicator. */
struct comm_member {
    const struct rank *rank;
    uint32_t process;
    int64_t place;        /* its rank in the communicator */
    struct map sequences; /* by sequence_key() */
};

struct communicator {
    uint64_t id;
    struct comm_member *members;
    size_t count;
    bool has_places; /* a member's is known, so all ranks that belong to it are likely to say so */
    bool is_shared;  /* a member stands for several of its ranks */
};

static bool is_point(const struct message *message, const char *name)
{
    const char *format = message->point->format;

    return strcmp(message->point->channel, NVTX_CHANNEL) == 0 &&
           point_name_length(format) == strlen(name) && strncmp(format, name, strlen(name)) == 0;
}

static int64_t rank_in(const struct event *event, const char *field)
{
    return format_field(event->format, field) ? (int32_t)named_number(event, field) : NO_RANK;
}

struct collective *collective_read(struct ranks *job, const struct message *message)
{
    const struct event *event = &message->event;
    bool sends = is_point(message, POINT_SEND), receives = is_point(message, POINT_RECEIVE);

    /* A redacted trace has no strings, and no numbers to compare either. */
    if (!(sends || receives || is_point(message, POINT_COLLECTIVE)) ||
        strcmp(named_string(event, "domain"), COLLECTIVES_DOMAIN) != 0)
        return NULL;

    struct collective *collective = xzalloc(sizeof *collective);
    const char *op = named_string(event, "op");

    *collective = (struct collective){.kind = sends      ? COLLECTIVE_SEND
                                              : receives ? COLLECTIVE_RECEIVE
                                                         : COLLECTIVE_OF_ALL,
                                      .function = ranks_intern(job, named_string(event, "name")),
                                      .op = *op ? ranks_intern(job, op) : NULL,
                                      .comm = named_number(event, "comm"),
                                      .number = named_number(event, "number"),
                                      .bytes = named_number(event, "bytes"),
                                      .root = rank_in(event, "root"),
                                      .peer = rank_in(event, "peer"),
                                      .process = event->owner.process};
    return collective;
}

bool span_has_peer(const struct message *message)
{
    return is_point(message, POINT_SEND) || is_point(message, POINT_RECEIVE);
}

void collective_add_step_name(struct text *out, const struct collective *collective)
{
    text_printf(out, "%s\n%" PRIu64 "\n%s\n%" PRId64,
                collective->kind == COLLECTIVE_OF_ALL ? collective->function : "",
                collective->bytes, collective->op ? collective->op : "", collective->root);
}

bool membership_read(const struct message *message, struct membership *membership)
{
    if (!is_point(message, POINT_COMMUNICATOR))
        return false;
    *membership = (struct membership){.comm = named_number(&message->event, "comm"),
                                      .place = rank_in(&message->event, "rank"),
                                      .process = message->event.owner.process};
    return membership->comm != 0;
}

/* Views */

/* Appends a copy of the rank that has no steps yet. */
static struct rank *view_add(struct ranks *view, const struct rank *rank)
{
    struct rank *copy = *APPEND(view->ranks, view->count) = xzalloc(sizeof *copy);

    *copy = *rank;
    copy->sequences = NULL;
    copy->sequence_count = 0;
    return copy;
}

static struct sequence *add_sequence(struct rank *rank, bool is_main)
{
    struct sequence *sequence = xzalloc(sizeof *sequence);

    sequence->is_main = is_main;
    return *APPEND(rank->sequences, rank->sequence_count) = sequence;
}

static void free_sequence(void *sequence)
{
    free(((struct sequence *)sequence)->steps);
    free(sequence);
}

void ranks_view_free(struct ranks *view)
{
    for (size_t i = 0; i < view->count; i++) {
        for (size_t j = 0; j < view->ranks[i]->sequence_count; j++)
            free_sequence(view->ranks[i]->sequences[j]);
        free(view->ranks[i]->sequences);
        free(view->ranks[i]);
    }
    free(view->ranks);
    *view = (struct ranks){0};
}

/* Of NCCL's steps, it keeps the collectives of `*comm`; with NULL, those that were not compared. */
static void view_add_threads(struct ranks *view, const struct rank *rank, const uint64_t *comm)
{
    struct rank *copy = view_add(view, rank);

    for (size_t i = 0; i < rank->sequence_count; i++) {
        const struct sequence *all = rank->sequences[i];
        struct sequence *kept = NULL;

        for (const struct rank_step *step = all->steps; step < all->steps + all->count; step++) {
            const struct collective *call = step->collective;

            if (call ? call->kind != COLLECTIVE_OF_ALL ||
                           (comm ? call->comm != *comm : call->is_compared)
                     : step->is_in_library)
                continue;
            kept = kept ? kept : add_sequence(copy, all->is_main);
            *APPEND(kept->steps, kept->count) = *step;
        }
    }
}

struct ranks ranks_without_library(const struct ranks *job)
{
    struct ranks view = {0};

    for (size_t i = 0; i < job->count; i++)
        view_add_threads(&view, job->ranks[i], NULL);
    return view;
}

/* Communicators */

static uint64_t sequence_key(enum collective_kind kind, int64_t peer)
{
    return (uint64_t)kind << 32 | (uint32_t)peer;
}

/* Ranks are added in their order, so this one can only be the last. */
static struct comm_member *member_of(struct communicator *comm, const struct rank *rank,
                                     uint32_t process)
{
    if (!comm->count || comm->members[comm->count - 1].rank != rank)
        *APPEND(comm->members, comm->count) =
            (struct comm_member){.rank = rank, .process = process, .place = UNKNOWN_PLACE};
    comm->is_shared |= comm->members[comm->count - 1].process != process;
    return &comm->members[comm->count - 1];
}

static struct communicator *communicator_of(struct map *all, uint64_t id)
{
    struct communicator *comm = map_get(all, id);

    if (!comm) {
        map_set(all, id, comm = xzalloc(sizeof *comm));
        comm->id = id;
    }
    return comm;
}

static void add_call(struct communicator *comm, const struct rank *rank,
                     const struct rank_step *step)
{
    struct comm_member *member = member_of(comm, rank, step->collective->process);
    uint64_t key = sequence_key(step->collective->kind, step->collective->peer);
    struct sequence *sequence = map_get(&member->sequences, key);

    if (!sequence)
        map_set(&member->sequences, key, sequence = xzalloc(sizeof *sequence));
    *APPEND(sequence->steps, sequence->count) = *step;
}

/* Returns whether the rank has anything to do with a communicator. */
static bool add_rank(struct map *all, const struct rank *rank)
{
    bool communicates = rank->membership_count;

    for (size_t i = 0; i < rank->membership_count; i++) {
        const struct membership *given = &rank->memberships[i];
        struct communicator *comm = communicator_of(all, given->comm);
        struct comm_member *member = member_of(comm, rank, given->process);

        comm->has_places = true;
        comm->is_shared |= given->place == ALL_RANKS ||
                           (member->place != UNKNOWN_PLACE && member->place != given->place);
        member->place = given->place;
    }
    for (size_t i = 0; i < rank->sequence_count; i++) {
        for (size_t j = 0; j < rank->sequences[i]->count; j++) {
            const struct rank_step *step = &rank->sequences[i]->steps[j];

            if (step->collective)
                add_call(communicator_of(all, step->collective->comm), rank, step);
            communicates |= step->collective != NULL;
        }
    }
    return communicates;
}

static void free_communicator(void *data)
{
    struct communicator *comm = data;

    for (size_t i = 0; i < comm->count; i++)
        map_free(&comm->members[i].sequences, free_sequence);
    free(comm->members);
    free(comm);
}

/* Comparing */

static int by_call_number(const void *first, const void *second)
{
    uint64_t a = ((const struct rank_step *)first)->collective->number,
             b = ((const struct rank_step *)second)->collective->number;

    return (a > b) - (a < b);
}

/* Adds the member with one of its sequences, unless that may have been overwritten whole. */
static void view_add_calls(struct ranks *view, const struct comm_member *member, uint64_t key)
{
    const struct sequence *calls = map_get(&member->sequences, key);

    if (!calls && member->rank->lacks_start)
        return;

    struct rank *copy = view_add(view, member->rank);
    struct sequence *sequence = add_sequence(copy, true);

    /* The calls have their own numbers, by which start_together() aligns them. */
    copy->lacks_start = false;
    for (size_t i = 0; calls && i < calls->count; i++) {
        *APPEND(sequence->steps, sequence->count) = calls->steps[i];
        calls->steps[i].collective->is_compared = true;
    }
    if (sequence->count)
        qsort(sequence->steps, sequence->count, sizeof *sequence->steps, by_call_number);
}

static void start_together(const struct ranks *view)
{
    uint64_t first = 0;

    for (size_t i = 0; i < view->count; i++)
        if (view->ranks[i]->is_incomplete && view->ranks[i]->sequences[0]->count)
            first = max_u64(first, view->ranks[i]->sequences[0]->steps->collective->number);
    for (size_t i = 0; i < view->count; i++)
        for (struct sequence *calls = view->ranks[i]->sequences[0];
             calls->start < calls->count && calls->steps[calls->start].collective->number < first;)
            calls->start++;
}

static bool has_both_calls(const struct divergence *divergence)
{
    return divergence->usual->step && divergence->odd->step;
}

/*
 * Whether `a` is the likelier cause. A rank that has stopped calling may only be stuck behind a
 * mismatch elsewhere. Otherwise the earlier is, by one rank's clock if both have a call of it.
 */
static bool comes_first(const struct collectives_outcome *a, const struct collectives_outcome *b)
{
    const struct rank_branch *ours = a->divergence.branches, *theirs = b->divergence.branches;

    if (has_both_calls(&a->divergence) != has_both_calls(&b->divergence))
        return has_both_calls(&a->divergence);
    for (size_t i = 0; i < a->view.count; i++)
        for (size_t j = 0; ours[i].step && j < b->view.count; j++)
            if (theirs[j].step && a->view.ranks[i]->label == b->view.ranks[j]->label)
                return ours[i].step->time < theirs[j].step->time;
    return divergence_subject(&a->divergence)->time < divergence_subject(&b->divergence)->time;
}

/* Keeps one of the two outcomes in `best`, and frees the other. */
static void choose(struct collectives_outcome *best, struct collectives_outcome other,
                   bool takes_other)
{
    struct collectives_outcome dropped = takes_other ? *best : other;

    if (takes_other) {
        best->view = other.view;
        best->divergence = other.divergence;
    }
    ranks_view_free(&dropped.view);
    free(dropped.divergence.branches);
}

static bool has_extra_calls(const struct divergence *divergence)
{
    return divergence->added || !divergence->usual->step;
}

/* Whether that rank is the odd one. Without a majority, the two sides change places if need be. */
static bool takes_as_odd(struct divergence *divergence, ptrdiff_t rank)
{
    struct divergence old = *divergence;

    if (!old.has_majority && old.usual == &old.branches[rank]) {
        divergence->usual = old.odd;
        divergence->odd = old.usual;
        divergence->skipped = old.added;
        divergence->added = old.skipped;
        divergence->could_skip = old.could_add;
        divergence->could_add = old.could_skip;
    }
    return divergence->odd == &old.branches[rank];
}

/* Takes over the view. */
static void compare_calls(struct collectives_outcome *best, struct ranks view)
{
    struct collectives_outcome outcome = {.view = view};

    if (view.count > 1) {
        start_together(&view);
        outcome.divergence = divergence_find(&view);
        outcome.divergence.is_of_calls = true;
        best->matched += outcome.divergence.matched;
    }
    /* In a tie, the side that lacks a call is the one that keeps the other waiting. */
    if (outcome.divergence.branches && has_extra_calls(&outcome.divergence))
        takes_as_odd(&outcome.divergence, outcome.divergence.usual - outcome.divergence.branches);
    choose(best, outcome,
           outcome.divergence.branches && (!best->view.count || comes_first(&outcome, best)));
}

static void compare_messages(struct collectives_outcome *best, const struct communicator *comm)
{
    for (const struct comm_member *from = comm->members; from < comm->members + comm->count;
         from++) {
        for (const struct comm_member *to = comm->members;
             from->place >= 0 && to < comm->members + comm->count; to++) {
            uint64_t sent = sequence_key(COLLECTIVE_SEND, to->place),
                     received = sequence_key(COLLECTIVE_RECEIVE, from->place);
            struct ranks view = {0};

            if (to->place < 0 ||
                (!map_get(&from->sequences, sent) && !map_get(&to->sequences, received)))
                continue;
            view_add_calls(&view, from, sent);
            view_add_calls(&view, to, received);
            compare_calls(best, view);
        }
    }
}

/* `silent` has the ranks that show no sign of any communicator. */
static void compare_communicator(struct collectives_outcome *best, const struct communicator *comm,
                                 const struct ranks *job, const bool *silent)
{
    struct ranks view = {0};

    for (size_t i = 0, next = 0; i < job->count; i++) {
        uint64_t key = sequence_key(COLLECTIVE_OF_ALL, NO_RANK);

        if (next < comm->count && comm->members[next].rank == job->ranks[i])
            view_add_calls(&view, &comm->members[next++], key);
        else if (silent[i] && !comm->has_places)
            view_add_calls(&view, &(struct comm_member){.rank = job->ranks[i]}, key);
    }
    compare_calls(best, view);
    compare_messages(best, comm);
}

/*
 * Among equal collectives, one that was skipped shows only as the last being missing. The launches
 * and ranges around them may tell which it was.
 */
static void locate_among_steps(struct collectives_outcome *best, const struct ranks *job)
{
    const struct divergence *found = &best->divergence;
    const struct collective *call = divergence_subject(found)->collective;
    struct collectives_outcome among = {0};

    if (call->kind != COLLECTIVE_OF_ALL)
        return;
    for (size_t i = 0; i < job->count && among.view.count < best->view.count; i++)
        if (job->ranks[i]->label == best->view.ranks[among.view.count]->label)
            view_add_threads(&among.view, job->ranks[i], &call->comm);
    among.divergence = divergence_find(&among.view);
    among.divergence.is_of_calls = true;

    struct divergence *other = &among.divergence;
    bool has_same_odd = other->branches && takes_as_odd(other, found->odd - found->branches);

    /* The calls have settled whether the rank made too few or too many. */
    other->skipped = has_same_odd && (found->skipped || !found->odd->step) ? other->could_skip : 0;
    other->added = has_same_odd && has_extra_calls(found) ? other->could_add : 0;

    const struct collective *earlier =
        other->skipped || other->added ? divergence_subject(other)->collective : NULL;

    choose(best, among, earlier && earlier->number <= call->number);
}

struct collectives_outcome collectives_compare(const struct ranks *job)
{
    struct collectives_outcome best = {0};
    bool *silent = xzalloc(job->count * sizeof *silent);
    struct map all = {0};

    for (size_t i = 0; i < job->count; i++)
        silent[i] = !add_rank(&all, job->ranks[i]);
    map_for_each (slot, &all)
        if (!((const struct communicator *)slot->value)->is_shared)
            compare_communicator(&best, slot->value, job, silent);
    for (size_t i = 0; i < job->collective_count; i++)
        best.unpaired +=
            job->collectives[i]->kind != COLLECTIVE_OF_ALL && !job->collectives[i]->is_compared;
    if (best.view.count)
        locate_among_steps(&best, job);
    map_free(&all, free_communicator);
    free(silent);
    return best;
}
