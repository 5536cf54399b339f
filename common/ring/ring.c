#include "common/ring/ring.h"

#include "common/base/string_set.h"

// A set of domains. A ring has no more losses than it can have members.
struct domain_set {
    bool has[2 * RING_MAX_MEMBERS];
    size_t count;
};

static bool domain_set_add(struct domain_set *set, uint32_t domain)
{
    bool is_new = !set->has[domain];
    set->has[domain] = true;
    set->count += is_new;
    return is_new;
}

static int compare_tokens(const void *a, const void *b)
{
    const struct ring_token *left = a;
    const struct ring_token *right = b;
    return left->position != right->position ? COMPARE(left->position, right->position)
                                             : COMPARE(left->member, right->member);
}

static bool make_tokens(struct ring *ring, struct arena *arena, struct error *err)
{
    VECTOR(struct ring_token) tokens = {0};
    for (uint32_t i = 0; i < ring->roster.member_count; i++) {
        const struct ring_member *member = &ring->roster.members[i];
        for (uint32_t j = 0; j < member->token_count; j++) {
            struct ring_token token = {(uint32_t)hash64(bytes_of(member->id), j), i};
            if (!VECTOR_PUSH(arena, &tokens, token, err))
                return false;
        }
    }
    VECTOR_SORT(&tokens, compare_tokens);
    ring->tokens = tokens.items;
    ring->token_count = tokens.count;
    return true;
}

static bool number_domains(const struct roster *roster, struct ring_domains *domains,
                           struct arena *arena, struct error *err)
{
    CLEANUP(arena_release) struct arena scratch = arena_init(arena->budget);
    struct string_set names = {0};
    bool by_zone = domains->replication.is_zone_aware;
    uint32_t *next = ARENA_ARRAY(arena, uint32_t, roster->member_count + roster->loss_count, err);
    domains->numbers = next;
    bool ok = next != NULL;
    for (size_t i = 0; ok && i < roster->member_count; i++) {
        const struct ring_member *member = &roster->members[i];
        ok = string_set_add(&names, &scratch, bytes_of(by_zone ? member->zone : member->id), next++,
                            err);
    }
    for (size_t i = 0; ok && i < roster->loss_count; i++) {
        const struct ring_loss *loss = &roster->losses[i];
        ok = string_set_add(&names, &scratch, bytes_of(by_zone ? loss->zone : loss->id), next++,
                            err);
    }
    return ok;
}

bool ring_build(struct roster roster, struct replication own, struct arena *arena, struct ring *out,
                struct error *err)
{
    ASSERT(roster.member_count <= RING_MAX_MEMBERS && roster.loss_count <= RING_MAX_MEMBERS);
    *out = (struct ring){.roster = roster, .writes.replication = own, .reads.replication = own};
    struct replication *safest = &out->writes.replication;
    struct replication *weakest = &out->reads.replication;
    for (size_t i = 0; i < roster.member_count; i++) {
        struct replication theirs = roster.members[i].replication;
        *safest = (struct replication){MAX(safest->factor, theirs.factor),
                                       safest->is_zone_aware || theirs.is_zone_aware};
        *weakest = (struct replication){MIN(weakest->factor, theirs.factor),
                                        weakest->is_zone_aware && theirs.is_zone_aware};
    }
    ASSERT(weakest->factor > 0 && safest->factor <= RING_MAX_REPLICAS);
    if (!make_tokens(out, arena, err) || !number_domains(&roster, &out->writes, arena, err) ||
        !number_domains(&roster, &out->reads, arena, err))
        return false;
    struct domain_set active = {0};
    struct domain_set heard = {0};
    for (size_t i = 0; i < roster.member_count; i++) {
        if (roster.members[i].state != RING_ACTIVE)
            continue;
        domain_set_add(&active, out->writes.numbers[i]);
        if (!roster.members[i].is_silent)
            domain_set_add(&heard, out->writes.numbers[i]);
    }
    out->active_domain_count = active.count;
    out->heard_domain_count = heard.count;
    return true;
}

uint32_t ring_key(const char *tenant, struct bytes name, uint32_t shard)
{
    return (uint32_t)hash64(name, hash64(bytes_of(tenant), shard));
}

// May be one past the last token, which stands for the first.
static size_t first_token(const struct ring *ring, uint32_t key)
{
    size_t low = 0;
    size_t high = ring->token_count;
    while (low < high) {
        size_t middle = low + (high - low) / 2;
        if (ring->tokens[middle].position < key)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

bool ring_owner(const struct ring *ring, uint32_t key, const bool *is_barred, size_t *out)
{
    size_t first = first_token(ring, key);
    for (size_t i = 0; i < ring->token_count; i++) {
        *out = ring->tokens[(first + i) % ring->token_count].member;
        if (!is_barred || !is_barred[*out])
            return true;
    }
    return false;
}

static bool shares_domain(const struct ring *ring, size_t member, const size_t *others,
                          size_t count)
{
    for (size_t i = 0; i < count; i++) {
        if (ring->writes.numbers[others[i]] == ring->writes.numbers[member])
            return true;
    }
    return false;
}

size_t ring_replicas(const struct ring *ring, uint32_t key, size_t out[RING_MAX_REPLICAS])
{
    size_t factor = ring->writes.replication.factor;
    size_t first = first_token(ring, key);
    size_t count = 0;
    for (int takes_silent = 0; takes_silent <= 1; takes_silent++) {
        size_t wanted =
            MIN(factor, takes_silent ? ring->active_domain_count : ring->heard_domain_count);
        for (size_t i = 0; count < wanted && i < ring->token_count; i++) {
            size_t index = ring->tokens[(first + i) % ring->token_count].member;
            const struct ring_member *member = &ring->roster.members[index];
            if (member->state == RING_ACTIVE && (takes_silent || !member->is_silent) &&
                !shares_domain(ring, index, out, count))
                out[count++] = index;
        }
    }
    return count;
}

static void add_marked(const struct ring *ring, const bool *is_marked, struct domain_set *set)
{
    for (size_t i = 0; i < ring->roster.member_count; i++) {
        if (is_marked[i])
            domain_set_add(set, ring->reads.numbers[i]);
    }
}

size_t ring_count_domains(const struct ring *ring, const bool *is_marked)
{
    struct domain_set marked = {0};
    add_marked(ring, is_marked, &marked);
    return marked.count;
}

bool ring_is_complete(const struct ring *ring, const bool *is_away)
{
    const struct roster *roster = &ring->roster;
    struct domain_set away = {0};
    struct domain_set whole = {0};
    add_marked(ring, is_away, &away);
    for (size_t i = 0; i < roster->member_count; i++) {
        if (!away.has[ring->reads.numbers[i]])
            domain_set_add(&whole, ring->reads.numbers[i]);
    }
    for (size_t i = 0; i < roster->loss_count; i++)
        domain_set_add(&away, ring->reads.numbers[roster->member_count + i]);
    // A reader whose ring is old learns so from a member that a newcomer has greeted, and only a
    // quorum is sure to hold one.
    return away.count <= replication_slack(ring->reads.replication) &&
           whole.count >= replication_quorum(ring->reads.replication);
}
