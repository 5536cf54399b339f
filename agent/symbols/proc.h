// agent/symbols/proc.h: the files of /proc.
#pragma once
#include "common/base/arena.h"

// Reads to the end of such a file, which has no size. Fails with CODE_NOT_FOUND if it or its
// process is gone, and with CODE_PERMISSION_DENIED if we may not look.
MUST_USE bool proc_read(int folder, const char *path, struct arena *arena, struct bytes *out,
                        struct error *err);
