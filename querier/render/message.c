#include "querier/render/message.h"

Api__LabelPair **message_labels(struct arena *arena, struct labels labels, struct error *err)
{
    Api__LabelPair **pairs = MESSAGE_ARRAY(arena, api__label_pair, labels.count, err);
    for (size_t i = 0; pairs && i < labels.count; i++) {
        pairs[i]->name = arena_string(arena, labels.items[i].name, err);
        pairs[i]->value = arena_string(arena, labels.items[i].value, err);
        if (!pairs[i]->name || !pairs[i]->value)
            return NULL;
    }
    return pairs;
}
