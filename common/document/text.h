// common/document/text.h: the text of a file of settings, before it is parsed.
#pragma once
#include "common/base/arena.h"

// Reads a whole file, which may be a pipe or belong to the kernel. A NUL follows the text.
MUST_USE bool text_read(const char *path, struct arena *arena, struct bytes *out,
                        struct error *err);

// The same, without the byte order mark that an editor may have put first.
MUST_USE bool text_read_without_bom(const char *path, struct arena *arena, struct bytes *out,
                                    struct error *err);

// Replaces ${NAME} and ${NAME:-default} from the environment, and $$ by $. The message of a fault
// starts with `path` and the line.
MUST_USE bool text_expand(const char *path, struct bytes *text, struct arena *arena,
                          struct error *err);

// Reads a file that holds one password or token, without the byte order mark and the blanks around
// it that editors leave. An empty one is refused.
MUST_USE bool text_read_secret(const char *path, struct arena *arena, struct bytes *out,
                               struct error *err);
