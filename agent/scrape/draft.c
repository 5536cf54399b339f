#include "agent/scrape/draft.h"

void draft_put(struct draft *draft, struct bytes name, struct bytes value)
{
    if (draft->failed || !value.size)
        return;
    uint32_t id;
    draft->failed = !VECTOR_RESERVE(draft->arena, &draft->values, 1, draft->err) ||
                    !string_set_add(&draft->names, draft->arena, name, &id, draft->err);
    if (draft->failed)
        return;
    draft->values.items[id] = value;
    draft->values.count = draft->names.strings.count;
}

void draft_put_all(struct draft *draft, struct labels labels)
{
    for (size_t i = 0; i < labels.count; i++)
        draft_put(draft, labels.items[i].name, labels.items[i].value);
}

bool draft_finish(const struct draft *draft, struct labels *out)
{
    size_t count = draft->values.count;
    struct label *items =
        draft->failed ? NULL : ARENA_ARRAY(draft->arena, struct label, count, draft->err);
    if (!items)
        return false;
    for (size_t i = 0; i < count; i++)
        items[i] = (struct label){draft->names.strings.items[i], draft->values.items[i]};
    SORT(items, count, label_compare);
    *out = (struct labels){items, count};
    return true;
}
