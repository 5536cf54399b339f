#include "agent/scrape/groups.h"

#include "agent/scrape/draft.h"

static bool add_labels(const struct node *node, struct draft *draft)
{
    if (!node_expect(node, NODE_MAPPING, draft->err))
        return error_wrap(draft->err, "labels");
    for (size_t i = 0; i < node->entries.count; i++) {
        struct node_entry entry = node->entries.items[i];
        if (!node_expect(entry.value, NODE_SCALAR, draft->err))
            return error_wrap(draft->err, "labels: %s", entry.key);
        draft_set(draft, entry.key, entry.value->text);
    }
    return true;
}

static bool add_target(const struct node *node, struct draft *draft, candidate_list *out)
{
    if (!node_expect(node, NODE_SCALAR, draft->err))
        return error_wrap(draft->err, "targets");
    struct bytes address = bytes_trim(bytes_of(node->text));
    if (!address.size)
        return true;
    draft_put(draft, BYTES(LABEL_ADDRESS), address);
    struct labels labels;
    return draft_finish(draft, &labels) && VECTOR_PUSH(draft->arena, out, labels, draft->err);
}

static bool parse_group(const struct node *node, const char *file, struct arena *arena,
                        candidate_list *out, struct error *err)
{
    if (!node_expect(node, NODE_MAPPING, err))
        return false;
    struct draft draft = draft_init(arena, err);
    const struct node *targets = NULL;
    for (size_t i = 0; i < node->entries.count; i++) {
        struct node_entry entry = node->entries.items[i];
        if (strcmp(entry.key, "targets") == 0)
            targets = entry.value;
        else if (strcmp(entry.key, "labels") != 0)
            return error_set(err, CODE_INVALID_ARGUMENT,
                             "%s: unknown key; there are targets and labels", entry.key);
        else if (!add_labels(entry.value, &draft))
            return false;
    }
    draft_set(&draft, "__meta_filepath", file);
    if (targets && !node_expect(targets, NODE_SEQUENCE, err))
        return error_wrap(err, "targets");
    for (size_t i = 0; targets && i < targets->entries.count; i++) {
        if (!add_target(targets->entries.items[i].value, &draft, out))
            return false;
    }
    return true;
}

bool groups_parse(const struct node *node, const char *file, struct arena *arena,
                  candidate_list *out, struct error *err)
{
    if (!node_expect(node, NODE_SEQUENCE, err))
        return false;
    for (size_t i = 0; i < node->entries.count; i++) {
        if (!parse_group(node->entries.items[i].value, file, arena, out, err))
            return error_wrap(err, "group %zu", i + 1);
    }
    return true;
}
