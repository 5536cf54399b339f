// common/base/files.h: what descriptors and directories need beyond single system calls.
// Any thread may call. Calls block, and fail as error_set_errno says.
#pragma once
#include "common/base/error.h"

#include <unistd.h>

// For CLEANUP. Accepts -1, and leaves it.
static inline void descriptor_close(int *descriptor)
{
    if (*descriptor >= 0)
        close(*descriptor);
    *descriptor = -1;
}

// Makes every directory that `path` names before a '/', durably. `at` is where a relative path
// starts, as in openat.
MUST_USE bool directories_create(int at, const char *path, struct error *err);

// Syncs the directory that holds `path`.
MUST_USE bool directory_sync_parent(int at, const char *path, struct error *err);

// Opens a file in `directory` that has no name, and so ends with its descriptor.
MUST_USE bool nameless_file_open(const char *directory, int *out, struct error *err);
