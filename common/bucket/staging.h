// common/bucket/staging.h: files that appear in a directory tree whole and durable, or not at all.
//
//     <root>/~staging/<random>  -- fsync, rename, fsync the directories -->  <root>/<path>
//
// A writer holds a lock on its staged file. The lock ends with its process, so any process that
// shares the tree can tell a file that a crash left from one that is being written.
#pragma once
#include "common/base/bytes.h"
#include "common/base/error.h"

struct staged_file {
    int root; // Borrowed.
    int file; // -1 if there is none.
    char path[48];
};

// End with staged_file_release, after a failure too.
MUST_USE bool staged_file_init(struct staged_file *staged, int root, struct error *err);
MUST_USE bool staged_file_append(struct staged_file *staged, struct bytes data, struct error *err);
MUST_USE bool staged_file_publish(struct staged_file *staged, const char *path, struct error *err);
void staged_file_release(struct staged_file *staged);

// Removes the staged files whose writers have died.
MUST_USE bool staging_sweep(int root, struct error *err);
