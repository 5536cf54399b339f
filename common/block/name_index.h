// common/block/name_index.h: the index of a partition's function names, which takes no page of its
// own. The dictionary page begins with its strings, and they can be unpacked without the rest. The
// footer says how many bytes that takes, and has their checksum.
#pragma once
#include "common/block/file.h"
#include "common/block/footer.h"

// Whether the strings of these stacks' dictionary would hold every frame's name. One that has only
// an address is named when it is read. `stack_ids` is as dictionary_encode leaves it.
bool name_index_is_complete(const struct dictionary *dictionary, const uint32_t *stack_ids);

// As `struct partition_ops.names`. `*out` lives as long as `user`.
MUST_USE bool name_index_load(const struct block_file *file, const struct footer_entry *entry,
                              uint32_t partition, struct arena *user, struct bytes *out,
                              struct error *err);
